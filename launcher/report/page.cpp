#include "launcher/report/page.hpp"

#include <algorithm>
#include <array>
#include <ctime>

#include "base/format.hpp"
#include "base/text.hpp"
#include "drover/version.hpp"
#include "launcher/display/descriptions.hpp"
#include "launcher/plan/fingerprint.hpp"
#include "launcher/record/summary.hpp"
#include "launcher/report/charts.hpp"
#include "launcher/report/curves.hpp"
#include "launcher/report/style.hpp"
#include "launcher/report/timeline.hpp"

namespace drover::launcher {
namespace {

using Cells = std::vector<std::vector<std::string>>;

Html note(std::string_view text) {
  return Html::element("p class=note", text);
}

Html section(std::string_view title, const Html& inside) {
  return inside.empty() ? Html() : Html::element("section", Html::element("h2", title) + inside);
}

double seconds_in(const Status& status, WallTime time) {
  return std::max(static_cast<double>(time) - static_cast<double>(status.created_at), 0.0) / 1000;
}

Html heading(const Status& status) {
  const std::time_t began = status.created_at / 1000;
  std::tm parts{};
  std::array<char, 64> date{};
  if (gmtime_r(&began, &parts) != nullptr)
    std::strftime(date.data(), date.size(), "%F %T UTC", &parts);
  return Html::element("h1", status.created.job) +
         note(strf("{} on {}, begun {}", status.created.file, host_list(status.created.hosts),
                   date.data()));
}

Html outcome(const Status& status) {
  Html details;
  const auto add = [&](std::string_view term, std::string_view text) {
    if (!text.empty()) details += Html::element("dt", term) + Html::element("dd", text);
  };
  std::string summary = reason(status);
  const Ended ended = status.ended.value_or(Ended{});
  if (const auto& verdict = ended.verdict) {
    summary = verdict->summary;
    add("cause", verdict->cause_name());
    add("evidence", join(verdict->evidence, "\n"));
    add("then", verdict->aftermath);
    add("try", verdict->advice);
  } else {
    add("results", ended.trained ? ended.trained->output : "");
    add("then", ended.leftovers);
  }
  const std::string_view state = name(status.state());
  const std::string rest =
      strf(" {} {}{}{}", status.over() ? "after" : "for", format_duration(status.seconds()),
           summary.empty() ? "" : ": ", summary);
  return Html::element(strf(R"(div class="verdict {}")", state),
                       Html::element("p", Html::element("strong", state) + Html(rest)) +
                           (details.empty() ? Html() : Html::element("dl", details)));
}

Html time_spent(const ReportData& report_data) {
  const Status& status = report_data.status;
  double starting = 0;
  double checkpoints = 0;
  double evaluation = 0;
  protocol::EpochCosts costs;
  std::optional<WallTime> starting_since = status.created_at;
  std::string advice;
  for (const auto& [time, fact] : report_data.entries) {
    if (std::holds_alternative<Restarted>(fact) && !starting_since) starting_since = time;
    if (std::holds_alternative<BarrierOpened>(fact) && starting_since) {
      starting += seconds_in(status, time) - seconds_in(status, *starting_since);
      starting_since.reset();
    }
    if (const auto* saved = std::get_if<Checkpointed>(&fact)) checkpoints += saved->seconds;
    // Epochs recorded before the barrier are the history of the job that this one resumes.
    if (const auto* epoch = std::get_if<EpochDone>(&fact); epoch != nullptr && !starting_since) {
      evaluation += epoch->eval_seconds;
      costs.waiting_seconds += epoch->costs.waiting_seconds;
      costs.compute_seconds += epoch->costs.compute_seconds;
      costs.all_reduce_seconds += epoch->costs.all_reduce_seconds;
      costs.remote_rows += epoch->costs.remote_rows;
      costs.cached_rows += epoch->costs.cached_rows;
      costs.network_bytes += epoch->costs.network_bytes;
      advice = epoch->advice;
    }
  }
  if (starting_since) starting += status.seconds() - seconds_in(status, *starting_since);

  std::vector<Slice> slices{{"compute", costs.compute_seconds},
                            {"waiting for batches", costs.waiting_seconds},
                            {"all-reduce", costs.all_reduce_seconds},
                            {"evaluation", evaluation},
                            {"checkpoints", checkpoints},
                            {"starting", starting}};
  double rest = status.seconds();
  for (const Slice& slice : slices) rest -= slice.value;
  slices.push_back({status.epochs.empty() ? "running" : "the rest", rest});
  for (Slice& slice : slices) slice.text += " " + format_duration(slice.value);

  Html html = draw(slices);
  if (costs.remote_rows > 0) {
    html += note(
        strf("Batches used {} rows of other hosts, {:.0f}% of them from the cache, and {} crossed "
             "the network.",
             format_count(costs.remote_rows),
             100 * static_cast<double>(costs.cached_rows) / static_cast<double>(costs.remote_rows),
             format_size(costs.network_bytes)));
  }
  return advice.empty() ? html : html + note("In the last epoch: " + advice);
}

Html memory(const ReportData& report_data) {
  const Status& status = report_data.status;
  struct Host {
    Series series;
    uint64_t peak = 0;
    uint64_t limit = 0;
  };
  const std::vector<HostSpec> all = status.all_hosts();
  std::vector<Host> hosts(all.size());
  std::map<size_t, size_t> places;  // By the hosts' numbers.
  for (size_t at = 0; at < hosts.size(); ++at) {
    places[all[at].number] = at;
    hosts[at].series.name = all[at].name;
    if (at < status.live.hosts.size()) hosts[at].limit = status.live.hosts[at].memory_limit;
  }
  const bool in_minutes = status.seconds() > 600;
  Status then;  // A restart may change the hosts.
  for (const Entry& entry : report_data.entries) {
    then.apply(entry);
    const auto* held = std::get_if<MemoryHeld>(&entry.fact);
    const std::vector<HostSpec>& specs = then.created.hosts;
    for (size_t at = 0; held != nullptr && at < std::min(specs.size(), held->bytes.size()); ++at) {
      Host& host = hosts[places.at(specs[at].number)];
      host.series.points.push_back({seconds_in(status, entry.time) / (in_minutes ? 60 : 1),
                                    static_cast<double>(held->bytes[at])});
      host.peak = std::max(host.peak, held->bytes[at]);
    }
  }
  // A process may grow and die between two heartbeats of its host.
  for (const ProcessStatus& process : status.processes()) {
    uint64_t& peak = hosts.at(process.listed.host).peak;
    peak = std::max(peak, process.live.peak_memory);
  }
  if (hosts.size() > colours) std::ranges::stable_sort(hosts, std::greater(), &Host::peak);
  const uint64_t highest = hosts.empty() ? 0 : std::ranges::max(hosts, {}, &Host::peak).peak;
  if (highest == 0) return {};

  const bool large = highest > 4 * gib;
  LineChart chart{.title = strf("{} held by the job's processes{}", large ? "GiB" : "MiB",
                                hosts.size() > colours ? ", on the hosts that held most" : ""),
                  .x_name = in_minutes ? "minutes" : "seconds",
                  .from_zero = true};
  Cells rows;
  for (auto& [series, peak, limit] : hosts) {
    rows.push_back({series.name, format_size(peak), limit > 0 ? format_size(limit) : "-"});
    for (Point& point : series.points) point.y /= large ? gib : mib;
    if (chart.series.size() < colours) chart.series.push_back(std::move(series));
  }
  return Html::element("div class=charts",
                       draw(std::move(chart)) + Html::table({"host", ">peak", ">limit"}, rows));
}

Html events(const ReportData& report_data) {
  Cells rows;
  for (const auto& [time, text] : timeline(report_data.entries)) {
    rows.push_back({format_duration(seconds_in(report_data.status, time)), text});
  }
  return Html::table({">after", "event"}, rows);
}

Html processes(const Status& status) {
  Cells rows;
  for (const ProcessStatus& process : status.processes()) {
    const LiveProcess& live = process.live;
    rows.push_back({process.listed.name, status.created.hosts.at(process.listed.host).name,
                    process.state, detail(status, process),
                    live.step ? format_count(*live.step) : "-",
                    live.peak_memory > 0 ? format_size(live.peak_memory) : "-"});
  }
  return Html::table({"process", "host", "state", "detail", ">step", ">peak memory"}, rows);
}

Html output(const ReportData& report_data) {
  Html html;
  for (const auto& [name, text] : report_data.logs) {
    html += Html::element(html.empty() ? "details open" : "details",
                          Html::element("summary", name) + Html::element("pre", text));
  }
  if (html.empty()) return html;
  return html + note(strf("These are the last lines. `drover logs {}` has all.",
                          report_data.status.created.job));
}

Html settings(const Status& status) {
  Cells rows;
  for (const auto& [key, value] : all_settings(status))
    rows.push_back({fingerprint_label(key), value});
  return rows.empty() ? Html() : Html::table({"key", "value"}, rows);
}

std::string whole_page(const std::string& title, const Html& body) {
  return strf(
      R"({}<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
{}
<style>{}</style>
{}
</html>
)",
      page_opening, Html::element("title", title).markup(), page_style,
      Html::element("body", body + note(strf("Written by Drover {}.", version))).markup());
}

}  // namespace

std::string make_page(const ReportData& report_data) {
  const Status& status = report_data.status;
  const Html body =
      heading(status) + outcome(status) + section("Training", draw_curves({&status, 1})) +
      section("Where the time went", time_spent(report_data)) +
      section("Memory", memory(report_data)) + section("Timeline", events(report_data)) +
      section("Processes", processes(status)) + section("Output", output(report_data)) +
      section("Settings", settings(status));
  return whole_page(strf("{} {}", status.created.job, name(status.state())), body);
}

std::string make_comparison_page(std::span<const Status> jobs) {
  Cells rows = comparison_rows(jobs);
  const std::vector<std::string> names = std::move(rows[0]);
  rows.erase(rows.begin());
  std::vector<std::string> headings;
  headings.reserve(names.size());
  // The table takes a heading's leading ">" for its own mark, and a metric's name is the user's.
  for (const std::string& name : names)
    headings.push_back(headings.size() < 2 ? lowercase(name) : " " + name);
  Html endings;
  for (const Status& job : jobs) {
    endings += Html::element("dt", job.created.job) +
               Html::element("dd", strf("{}: {}", name(job.state()), reason(job)));
  }
  const std::string title = counted(jobs.size(), "job");
  return whole_page(title, Html::element("h1", title) +
                               note("Only the settings that differ are shown.") +
                               Html::table({headings.begin(), headings.end()}, rows) +
                               section("Training", draw_curves(jobs)) +
                               section("Outcomes", Html::element("dl", endings)));
}

}  // namespace drover::launcher
