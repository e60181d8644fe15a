#include "launcher/display/tables.hpp"

#include <algorithm>
#include <cmath>

#include "base/format.hpp"
#include "base/table.hpp"
#include "base/text.hpp"
#include "launcher/config/hosts.hpp"

namespace drover::launcher {
namespace {

// Up to this many hosts or processes, each has its own row.
constexpr size_t most_hosts = 12;
constexpr size_t most_processes = 32;
/// The limit on groups of one role that differ only in their detail.
constexpr size_t most_details = 6;

using Group = std::vector<size_t>;

/// The numbers up to `count`, grouped by their keys, in the order of each group's first.
template <class KeyOf>
std::vector<Group> group_by(size_t count, KeyOf key_of) {
  std::vector<Group> groups;
  std::map<decltype(key_of(0)), size_t> places;
  for (size_t number = 0; number < count; ++number) {
    const auto [place, fresh] = places.try_emplace(key_of(number), groups.size());
    if (fresh) groups.emplace_back();
    groups[place->second].push_back(number);
  }
  return groups;
}

/// "3 GiB to 5 GiB", of the members that have a value.
template <class ValueOf>
std::string span_of(const Group& group, ValueOf value_of, std::string (*spell)(uint64_t)) {
  std::vector<uint64_t> values;
  for (const size_t member : group) {
    if (const std::optional<uint64_t> value = value_of(member)) values.push_back(*value);
  }
  if (values.empty()) return "-";
  const auto [least, most] = std::ranges::minmax(values);
  return spell(least) == spell(most) ? spell(most) : strf("{} to {}", spell(least), spell(most));
}

std::optional<uint64_t> when(bool known, uint64_t value) {
  return known ? std::optional(value) : std::nullopt;
}

std::string spell_number(uint64_t number) {
  return std::to_string(number);
}

std::string spell_percent(uint64_t percent) {
  return strf("{}%", percent);
}

/// A process's detail without the peer's name and the collective's number, so that like rows fold.
std::string gist(const Status& status, ProcessStatus process) {
  std::string& doing = process.live.doing;
  doing.erase(std::min({doing.find(" ("), doing.find(" #"), doing.size()}));
  return detail(status, process);
}

/// Groups the processes that are alike, each group with the detail that it shares.
std::vector<std::pair<Group, std::string>> fold(const Status& status,
                                                const std::vector<ProcessStatus>& all) {
  std::vector<std::string> gists;
  gists.reserve(all.size());
  std::map<protocol::Role, std::set<std::string>> variety;
  for (const ProcessStatus& process : all) {
    variety[process.listed.role].insert(gists.emplace_back(gist(status, process)));
  }
  for (size_t at = 0; at < all.size(); ++at) {
    const bool ordinary = all[at].state == "running" && !all[at].live.straggler;
    if (ordinary && variety[all[at].listed.role].size() > most_details) gists[at] = "various";
  }
  std::vector<std::pair<Group, std::string>> folded;
  for (const Group& group : group_by(all.size(), [&](size_t at) {
         return std::tuple(all[at].listed.role, all[at].state, gists[at]);
       })) {
    folded.emplace_back(group, group.size() == 1 ? detail(status, all[group[0]]) : gists[group[0]]);
  }
  std::ranges::stable_sort(folded, {},
                           [&](const auto& row) { return all[row.first[0]].listed.role; });
  return folded;
}

}  // namespace

std::string brief_hosts(const std::vector<std::string>& names) {
  constexpr size_t width = 32;
  std::string text = fold_hosts(names);
  if (text.size() <= width || names.size() == 1) return text;
  const size_t comma = text.rfind(',', width);
  text.erase(std::min(comma != std::string::npos ? comma : text.find(','), text.size()));
  const size_t more = names.size() - parse_hosts(text).size();
  return more == 0 ? text : strf("{} and {} more", text, more);
}

std::string detail(const Status& status, const ProcessStatus& process) {
  if (process.signal) return "killed by " + *process.signal;
  if (process.exit_code) return strf("exit code {}", *process.exit_code);
  std::string text = process.live.doing;
  if (process.live.straggler) text += " (straggler)";
  if (process.state == "starting" && !process.live.arrived && !status.over()) {
    text += " (not arrived)";
  }
  return std::string(trim(text));
}

std::string host_table(const Status& status, Rows rows) {
  const std::vector<LiveHost>& hosts = status.live.hosts;
  const size_t count = std::min(hosts.size(), status.created.hosts.size());
  const bool folded = rows == Rows::folded && count > most_hosts;
  const auto key_of = [&](size_t at) {
    const LiveHost& host = hosts[at];
    const bool short_of_room = host.memory_free < host.memory_limit / 10 ||
                               host.shm_used > host.shm_size - host.shm_size / 10;
    return std::tuple(folded ? 0 : at, host.link, short_of_room);
  };
  Table table({"HOST", "ADDRESS", "LINK", "MEMORY FREE", "/dev/shm USED"});
  for (const Group& group : group_by(count, key_of)) {
    const auto share = [&](uint64_t LiveHost::* part, uint64_t LiveHost::* whole) {
      const auto sizes = [&](uint64_t LiveHost::* field) {
        return span_of(
            group, [&](size_t at) { return when(hosts[at].*whole > 0, hosts[at].*field); },
            format_size);
      };
      return sizes(whole) == "-" ? "-" : strf("{} of {}", sizes(part), sizes(whole));
    };
    std::vector<std::string> names;
    for (const size_t at : group) names.push_back(status.created.hosts[at].name);
    table.add(
        {brief_hosts(names),
         group.size() == 1 && group[0] < status.addresses.size() ? status.addresses[group[0]] : "-",
         hosts[group[0]].link, share(&LiveHost::memory_free, &LiveHost::memory_limit),
         share(&LiveHost::shm_used, &LiveHost::shm_size)});
  }
  return table.text();
}

std::string process_table(const Status& status, Rows rows) {
  const std::vector<ProcessStatus> all = status.processes();
  const bool folded = rows == Rows::folded && all.size() > most_processes;
  std::vector<std::pair<Group, std::string>> groups;
  if (folded) groups = fold(status, all);
  for (size_t at = 0; at < all.size() && !folded; ++at) {
    groups.emplace_back(Group{at}, detail(status, all[at]));
  }

  const bool on_gpus = std::ranges::any_of(
      all, [](const ProcessStatus& process) { return process.live.gpu_memory > 0; });
  const auto completed = [&](Table::Row row, std::string gpu, std::string last) {
    if (on_gpus) row.push_back(std::move(gpu));
    row.push_back(std::move(last));
    return row;
  };
  Table table(completed({"PROCESS", "HOST", "PID", "STATE", "STEP", "CPU", "MEMORY", "PEAK"},
                        "GPU MEMORY", "DETAIL"));
  for (const auto& [group, shared_detail] : groups) {
    const auto sizes = [&](uint64_t LiveProcess::* field) {
      return span_of(
          group, [&](size_t at) { return when(all[at].live.*field > 0, all[at].live.*field); },
          format_size);
    };
    const auto cpu = [&](size_t at) {
      return when(all[at].live.memory > 0,
                  static_cast<uint64_t>(std::llround(100 * all[at].live.cpu)));
    };
    std::vector<std::string> hosts;
    for (const size_t at : group)
      hosts.push_back(status.created.hosts.at(all[at].listed.host).name);
    hosts.erase(std::ranges::unique(hosts).begin(), hosts.end());
    const ProcessStatus& first = all[group[0]];
    const bool alone = group.size() == 1;
    table.add(completed(
        {alone ? first.listed.name : counted(group.size(), name(first.listed.role)),
         brief_hosts(hosts), alone && first.pid ? std::to_string(*first.pid) : "-", first.state,
         span_of(
             group, [&](size_t at) { return all[at].live.step; }, spell_number),
         span_of(group, cpu, spell_percent), sizes(&LiveProcess::memory),
         sizes(&LiveProcess::peak_memory)},
        sizes(&LiveProcess::gpu_memory), shared_detail));
  }
  return table.text() + (folded ? "(--all shows each process)\n" : "");
}

}  // namespace drover::launcher
