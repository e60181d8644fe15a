#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace drover::catalog {

/// The largest K of recall@K, NDCG@K and `predict --top`.
inline constexpr int most_recommendations = 1000;

/// A metric that can choose the best model. Its task's evaluator, in dist-runtime/train/tasks,
/// computes it.
struct MetricKind {
  std::string_view name;                     ///< A name that ends in "@" takes a cutoff: "hits@10".
  std::vector<std::string_view> objectives;  ///< The task objectives that it applies to.
  bool lower_is_better = false;
  bool sorts_scores = false;  ///< Whether evaluation must keep the nodes' scores for it.
  bool of_sources = false;    ///< Whether it is a mean over the sources of one relation.

  bool takes_cutoff() const { return name.ends_with('@'); }
  /// The name, followed by `cutoff` if the metric takes one.
  std::string spelled(std::string_view cutoff) const;
};

std::span<const MetricKind> metric_kinds();
/// Null if there is no such metric.
const MetricKind* find_metric(std::string_view name);
/// The 10 of "hits@10". None unless the name ends in "@" and a number above 0.
std::optional<int> metric_cutoff(std::string_view name);
/// How much better `score` is than `other` under the metric; negative if it is worse.
double improvement(std::string_view metric, double score, double other);

/// What follows a metric's name for the links from one node type to another: " (user to movie)".
std::string direction_suffix(std::string_view source, std::string_view target);

/// A split's scores, by the metrics' names.
using Metrics = std::map<std::string, double>;

/// One metric's scores for each direction of the links, under names such as "user to movie". Empty
/// if they have only one.
Metrics by_direction(const std::string& metric, const Metrics& all);

/// How one epoch's model did. An empty split has no metrics.
struct Score {
  int epoch = 0;  ///< 0 if no epoch has been evaluated.
  std::string metric = "accuracy";
  double train = 0;
  std::optional<double> valid;
  std::optional<double> test;
  Metrics all_valid;
  Metrics all_test;
  std::string warning;  ///< Set if the model has learned nothing.
};

}  // namespace drover::catalog
