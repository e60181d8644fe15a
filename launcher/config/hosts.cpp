#include "launcher/config/hosts.hpp"

#include <algorithm>
#include <cctype>
#include <map>

#include "base/error.hpp"
#include "base/text.hpp"

namespace drover::launcher {
namespace {

constexpr std::string_view digits = "0123456789";
constexpr size_t npos = std::string_view::npos;

/// Splits at the commas that are outside brackets.
std::vector<std::string_view> split_list(std::string_view list) {
  std::vector<std::string_view> items;
  size_t start = 0;
  bool inside = false;
  for (size_t at = 0; at <= list.size(); ++at) {
    const char c = at < list.size() ? list[at] : '\0';
    inside = c == '[' || (inside && c != ']');
    if (at < list.size() && (c != ',' || inside)) continue;
    items.push_back(trim(list.substr(start, at - start)));
    start = at + 1;
  }
  return items;
}

void expand(const std::string& done, std::string_view rest, std::vector<std::string>& names) {
  const size_t open = rest.find('[');
  if (open == npos) {
    if (names.size() == max_hosts) fail("names more than {} hosts", max_hosts);
    names.push_back(done + std::string(rest));
    return;
  }
  const size_t close = rest.find(']', open);
  if (close == npos) fail("has a [ without its ]");
  const std::string_view ranges = rest.substr(open + 1, close - open - 1);
  if (contains(ranges, ":")) {  // An IPv6 address.
    expand(done + std::string(rest.substr(0, close + 1)), rest.substr(close + 1), names);
    return;
  }
  for (const std::string_view piece : split(ranges, ',')) {
    const auto ends = split(trim(piece), '-');
    const auto first = parse_number<uint32_t>(ends.front());
    const auto last = parse_number<uint32_t>(ends.back());
    if (ends.size() > 2 || !first || !last || *first > *last) {
      fail("has the range {}, which is not like 1-4 or 01-16", in_quotes(piece));
    }
    for (uint64_t number = *first; number <= *last; ++number) {
      expand(strf("{}{}{:0{}}", done, rest.substr(0, open), number, ends.front().size()),
             rest.substr(close + 1), names);
    }
  }
}

/// ssh hands names to a ProxyCommand's shell, so a name must have no shell syntax.
bool is_plain(std::string_view word) {
  return !word.empty() && word[0] != '-' && std::ranges::all_of(word, [](unsigned char c) {
    return std::isalnum(c) != 0 || contains("._-:@%+", {reinterpret_cast<char*>(&c), 1});
  });
}

HostSpec parse_host(const std::string& name) {
  HostSpec host{.name = name};
  std::string_view rest = name;
  const size_t at = rest.rfind('@');
  if (at != npos) {
    host.user = rest.substr(0, at);
    rest.remove_prefix(at + 1);
  }
  const size_t colon = rest.rfind(':');
  if (colon != npos && (rest.find(':') == colon || rest[colon - 1] == ']')) {
    host.port = parse_number<uint16_t>(rest.substr(colon + 1));
    if (host.port.value_or(0) == 0) fail("has a port that is not a number from 1 to 65535");
    rest = rest.substr(0, colon);
  }
  if (rest.starts_with('[') && rest.ends_with(']')) rest = rest.substr(1, rest.size() - 2);
  host.address = rest;
  if (!is_plain(host.address) || (at != npos && !is_plain(host.user))) {
    fail("is not of the form [USER@]HOST[:PORT]");
  }
  return host;
}

std::vector<HostSpec> parse_hostfile_line(const std::vector<std::string_view>& fields) {
  std::vector<HostSpec> hosts = parse_hosts(fields[0]);
  for (std::string_view field : std::span(fields).subspan(1)) {
    // In Open MPI, max_slots is only a limit, unless the line has no slots.
    if (field.starts_with("max_slots=") || field.starts_with("max-slots=")) {
      const bool alone = std::ranges::none_of(
          fields, [](std::string_view other) { return other.starts_with("slots="); });
      if (!alone) continue;
      field.remove_prefix(4);
    }
    if (parse_number<uint16_t>(field)) continue;
    const auto slots = field.starts_with("slots=") ? parse_number<int>(field.substr(6)) : 0;
    if (slots < 1 || slots > max_per_host) {
      fail("{} is neither a port nor slots=N; give one host a line", in_quotes(field));
    }
    for (HostSpec& host : hosts) host.trainers = slots;
  }
  return hosts;
}

}  // namespace

std::vector<HostSpec> parse_hosts(std::string_view pattern) {
  try {
    std::vector<std::string> names;
    for (const std::string_view item : split_list(pattern)) expand("", item, names);
    std::vector<HostSpec> hosts(names.size());
    std::ranges::transform(names, hosts.begin(), parse_host);
    return hosts;
  } catch (const Error& error) {
    fail("the host {} {}", in_quotes(pattern), error.what());
  }
}

std::vector<HostSpec> parse_hostfile(std::string_view text, const std::string& name) {
  std::vector<HostSpec> hosts;
  std::map<std::string, size_t> first_lines;
  size_t number = 0;
  for (const std::string_view line : lines(text)) {
    ++number;
    const auto fields = words(line.substr(0, line.find('#')));
    if (fields.empty()) continue;
    try {
      for (HostSpec& host : parse_hostfile_line(fields)) {
        const auto [first, fresh] = first_lines.try_emplace(host.name, number);
        if (!fresh) fail("{} is already on line {}", host.name, first->second);
        hosts.push_back(std::move(host));
      }
    } catch (const Error& error) {
      throw error.within(strf("{}:{}", name, number));
    }
  }
  if (hosts.empty()) fail("{} names no host", name);
  return hosts;
}

std::string fold_hosts(const std::vector<std::string>& names) {
  const auto stem = [](const std::string& name) {
    return name.substr(0, name.find_last_not_of(digits) + 1);
  };
  const auto follows = [&](const std::string& before, const std::string& name) {
    const std::string last = before.substr(stem(before).size());
    const auto number = parse_number<uint32_t>(last);
    return number && name == strf("{}{:0{}}", stem(before), *number + 1, last.size());
  };
  std::vector<std::string> pieces;
  for (size_t first = 0, end = 1; first < names.size(); first = end++) {
    while (end < names.size() && follows(names[end - 1], names[end])) ++end;
    const std::string prefix = stem(names[first]);
    pieces.push_back(end - first == 1
                         ? names[first]
                         : strf("{}[{}-{}]", prefix, names[first].substr(prefix.size()),
                                names[end - 1].substr(prefix.size())));
  }
  return join(pieces, ",");
}

}  // namespace drover::launcher
