#include "launcher/report/curves.hpp"

#include "base/format.hpp"
#include "catalog/tasks.hpp"
#include "launcher/record/summary.hpp"
#include "launcher/report/charts.hpp"

namespace drover::launcher {
namespace {

struct Curve {
  std::string metric;
  std::string split;  ///< Only the built-in trainer's have one.
  std::string x_name = "epoch";
  Series series;
};

std::vector<Curve> built_in_curves(const Status& status) {
  const std::string metric = metric_name(status);
  std::vector<Curve> curves{
      {"loss", "train"}, {metric, "train"}, {metric, "valid"}, {metric, "test"}};
  // The training metric may be of another kind, which cannot be compared with valid and test.
  const bool with_train =
      std::ranges::count(catalog::task_kinds(), metric, &catalog::TaskKind::train_metric) > 0;
  for (const EpochDone& epoch : status.epochs) {
    if (epoch.logged) continue;
    const auto x = static_cast<double>(epoch.epoch);
    curves[0].series.points.push_back({x, epoch.loss});
    if (with_train) curves[1].series.points.push_back({x, epoch.train});
    if (epoch.valid) curves[2].series.points.push_back({x, *epoch.valid});
    if (epoch.test) curves[3].series.points.push_back({x, *epoch.test});
  }
  if (const EpochDone* best = best_epoch(status))
    curves[2].series.marked = curves[3].series.marked = best->epoch;
  return curves;
}

std::vector<Curve> curves_of(const Status& status) {
  std::vector<Curve> curves = built_in_curves(status);
  std::map<std::string, Series> logged;
  for (const EpochDone& epoch : status.epochs) {
    for (const auto& [name, value] : epoch.logged.value_or(protocol::Logged()))
      logged[name].points.push_back({static_cast<double>(epoch.epoch), value});
  }
  for (auto& [name, series] : logged)
    curves.push_back({.metric = name, .series = std::move(series)});
  for (const auto& [name, by_step] : status.reported) {
    if (name.starts_with(step_prefix) && by_step.size() <= status.epochs.size()) continue;
    Curve& curve = curves.emplace_back(Curve{.metric = name, .x_name = "step"});
    for (const auto& [step, value] : by_step)
      curve.series.points.push_back({static_cast<double>(step), value});
  }
  return curves;
}

/// A job's id, with the settings that tell it apart if those are few and short.
std::string legend_of(const Status& job, std::span<const std::string> differing) {
  Fingerprint settings = all_settings(job);
  std::string text;
  for (const std::string& key : differing)
    text += strf(", {} {}", key.substr(key.find('.') + 1), settings[key]);
  return job.created.job + (text.size() <= 40 ? text : "");
}

}  // namespace

Html draw_curves(std::span<const Status> jobs) {
  std::vector<LineChart> charts;
  bool any_marked = false;
  const std::vector<std::string> differing = differing_settings(jobs);
  for (size_t job = 0; job < jobs.size(); ++job) {
    for (auto& [metric, split, x_name, series] : curves_of(jobs[job])) {
      if (series.points.empty() && jobs.size() > 1) continue;
      any_marked |= series.marked.has_value();
      const std::string title =
          jobs.size() > 1 && !split.empty() ? strf("{} {}", split, metric) : metric;
      auto chart = std::ranges::find_if(charts, [&, &axis = x_name](const LineChart& other) {
        return other.title == title && other.x_name == axis && (jobs.size() > 1 || !split.empty());
      });
      if (chart == charts.end())
        chart = charts.insert(chart, {.title = title, .x_name = x_name, .whole_x = true});
      series.name =
          jobs.size() > 1 ? legend_of(jobs[job], differing) : (split.empty() ? metric : split);
      // A job has one colour in all of the charts.
      if (jobs.size() > 1) chart->series.resize(job);
      chart->series.push_back(std::move(series));
    }
  }
  Html html;
  for (LineChart& chart : charts) html += draw(std::move(chart));
  if (html.empty()) return html;
  return Html::element("div class=charts", html) +
         (any_marked
              ? Html::element("p class=note", "A ring marks the epoch with the best validation.")
              : Html());
}

}  // namespace drover::launcher
