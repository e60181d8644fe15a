#include "catalog/metrics.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace drover::catalog {

std::span<const MetricKind> metric_kinds() {
  static const std::vector<MetricKind> kinds{
      {.name = "accuracy", .objectives = {"multi-class", "multi-label"}},
      {.name = "macro-f1", .objectives = {"multi-class", "multi-label"}},
      {.name = "roc-auc", .objectives = {"multi-class", "multi-label"}, .sorts_scores = true},
      {.name = "pr-auc", .objectives = {"multi-class", "multi-label"}, .sorts_scores = true},
      {.name = "rmse", .objectives = {"regression"}, .lower_is_better = true},
      {.name = "mae", .objectives = {"regression"}, .lower_is_better = true},
      {.name = "mrr", .objectives = {"links"}},
      {.name = "hits@", .objectives = {"links"}},
      {.name = "recall@", .objectives = {"links"}, .of_sources = true},
      {.name = "ndcg@", .objectives = {"links"}, .of_sources = true},
  };
  return kinds;
}

std::string MetricKind::spelled(std::string_view cutoff) const {
  return strf("{}{}", name, takes_cutoff() ? cutoff : "");
}

const MetricKind* find_metric(std::string_view name) {
  if (name.ends_with('@')) return nullptr;
  if (metric_cutoff(name)) name = name.substr(0, name.find('@') + 1);
  const auto found = std::ranges::find(metric_kinds(), name, &MetricKind::name);
  return found == metric_kinds().end() ? nullptr : &*found;
}

std::optional<int> metric_cutoff(std::string_view name) {
  const size_t at = name.find('@');
  const auto cutoff =
      at == std::string_view::npos ? std::nullopt : parse_number<int>(name.substr(at + 1));
  return cutoff > 0 ? cutoff : std::nullopt;
}

std::string direction_suffix(std::string_view source, std::string_view target) {
  return strf(" ({} to {})", source, target);
}

Metrics by_direction(const std::string& metric, const Metrics& all) {
  const std::string start = metric + " (";
  Metrics found;
  for (const auto& [name, score] : all) {
    if (name.starts_with(start))
      found[name.substr(start.size(), name.size() - start.size() - 1)] = score;
  }
  return found;
}

double improvement(std::string_view metric, double score, double other) {
  const MetricKind* kind = find_metric(metric);
  if (kind == nullptr) fail("there is no metric {}", in_quotes(metric));
  return kind->lower_is_better ? other - score : score - other;
}

}  // namespace drover::catalog
