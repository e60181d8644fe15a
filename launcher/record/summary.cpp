#include "launcher/record/summary.hpp"

#include "base/format.hpp"
#include "base/text.hpp"
#include "launcher/plan/fingerprint.hpp"

namespace drover::launcher {
namespace {

/// Leaves out the words that all of the commands begin or end with.
void shorten_commands(std::vector<std::string>& commands) {
  std::vector<std::vector<std::string_view>> all;
  all.reserve(commands.size());
  for (const std::string& command : commands) all.push_back(words(command));
  const size_t shortest = std::ranges::min(all, {}, &std::vector<std::string_view>::size).size();
  const auto agree = [&](const auto& word_of) {
    return std::ranges::all_of(all,
                               [&](const auto& one) { return word_of(one) == word_of(all[0]); });
  };
  size_t front = 0;
  while (front < shortest && agree([&](const auto& one) { return one[front]; })) ++front;
  size_t back = 0;
  while (front + back < shortest &&
         agree([&](const auto& one) { return one[one.size() - 1 - back]; }))
    ++back;
  if (front > 0 && all[0][front - 1].starts_with('-')) --front;  // A value needs its flag.
  std::vector<std::string> shortened;
  for (const auto& one : all) {
    const auto kept = std::span(one).first(one.size() - back).subspan(front);
    shortened.push_back(strf("{}{}{}", front > 0 ? "... " : "",
                             join(std::vector<std::string>(kept.begin(), kept.end()), " "),
                             back > 0 ? " ..." : ""));
  }
  commands = std::move(shortened);
}

template <class Map, class Format>
std::vector<std::string> column_of(const std::vector<Map>& rows, const std::string& key,
                                   Format format) {
  std::vector<std::string> cells;
  cells.reserve(rows.size());
  for (const Map& row : rows) cells.push_back(row.contains(key) ? format(row.at(key)) : "-");
  return cells;
}

}  // namespace

Fingerprint all_settings(const Status& status) {
  Fingerprint all = status.created.settings;
  all.insert(status.created.other_settings.begin(), status.created.other_settings.end());
  // A prediction takes these from its model, and not from the cluster file.
  if (is_prediction(status.created.settings))
    std::erase_if(all, [](const auto& setting) { return setting.first.starts_with("train."); });
  return all;
}

std::vector<std::string> differing_settings(std::span<const Status> jobs) {
  std::map<std::string, std::set<std::string>> values;
  for (const Status& job : jobs) {
    for (const auto& [key, value] : all_settings(job)) values[key].insert(value);
  }
  std::vector<std::string> keys;
  for (const auto& [key, seen] : values) {
    if (seen.size() > 1) keys.push_back(key);
  }
  return keys;
}

std::string metric_name(const Status& status) {
  if (status.ended && status.ended->trained) return status.ended->trained->best.metric;
  return status.created.metric.empty() ? "metric" : status.created.metric;
}

const EpochDone* best_epoch(const Status& status) {
  const int chosen = status.ended && status.ended->trained ? status.ended->trained->best.epoch : 0;
  const std::string metric = metric_name(status);
  const EpochDone* best = nullptr;
  for (const EpochDone& epoch : status.epochs) {
    if (epoch.epoch == chosen) return &epoch;
    if (!epoch.valid || catalog::find_metric(metric) == nullptr) continue;
    if (best == nullptr || catalog::improvement(metric, *epoch.valid, best->valid.value_or(0)) > 0)
      best = &epoch;
  }
  return best;
}

std::map<std::string, double> headline_metrics(const Status& status) {
  std::map<std::string, double> metrics;
  for (const auto& [name, by_step] : status.reported) {
    // Other ranks' values of one of rank 0's metrics would crowd out the rest.
    if (const size_t rank = name.rfind("/trainer-");
        rank != std::string::npos && status.reported.contains(name.substr(0, rank)))
      continue;
    metrics[name.substr(name.starts_with(step_prefix) ? step_prefix.size() : 0)] =
        by_step.rbegin()->second;
  }
  const auto add = [&](const std::optional<protocol::Logged>& logged) {
    for (const auto& [name, value] : logged.value_or(protocol::Logged())) metrics[name] = value;
  };
  for (const EpochDone& epoch : status.epochs)
    add(epoch.logged.value_or(protocol::Logged{{"loss", epoch.loss}}));
  const auto add_scores = [&](const auto& scores) {
    if (scores.valid) metrics["valid " + metric_name(status)] = *scores.valid;
    if (scores.test) metrics["test " + metric_name(status)] = *scores.test;
  };
  if (const EpochDone* best = best_epoch(status)) {
    if (!best->logged) metrics["loss"] = best->loss;
    add_scores(*best);
  }
  if (status.ended && status.ended->trained) {
    add(status.ended->trained->logged);
    add_scores(status.ended->trained->best);
  }
  return metrics;
}

std::vector<std::vector<std::string>> comparison_rows(std::span<const Status> jobs) {
  std::vector<std::vector<std::string>> rows{{"JOB", "STATE"}};
  std::vector<Fingerprint> settings;
  std::vector<std::map<std::string, double>> metrics;
  std::vector<std::string> best;
  std::set<std::string> names;
  for (const Status& job : jobs) {
    rows.push_back({job.created.job, std::string(name(job.state()))});
    settings.push_back(all_settings(job));
    for (const auto& [name, value] : metrics.emplace_back(headline_metrics(job)))
      names.insert(name);
    const EpochDone* epoch = best_epoch(job);
    best.push_back(epoch == nullptr ? "-" : std::to_string(epoch->epoch));
  }
  const auto add_column = [&](const std::string& heading, const std::vector<std::string>& cells) {
    rows[0].push_back(heading);
    for (size_t job = 0; job < cells.size(); ++job) rows[job + 1].push_back(cells[job]);
  };
  for (const std::string& key : differing_settings(jobs)) {
    auto cells =
        column_of(settings, key, [](const std::string& text) { return text.empty() ? "-" : text; });
    if (key == "command.run") shorten_commands(cells);
    add_column(key, cells);
  }
  for (const std::string& name : names)
    add_column(name, column_of(metrics, name, [](double value) { return strf("{:.4g}", value); }));
  if (std::ranges::count(best, "-") < std::ssize(best)) add_column("best epoch", best);
  return rows;
}

}  // namespace drover::launcher
