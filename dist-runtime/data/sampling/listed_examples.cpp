#include "dist-runtime/data/sampling/listed_examples.hpp"

namespace drover::data {

ListedExamples::ListedExamples(const graph::Manifest& manifest, const ExampleList& list)
    : list_(list) {
  if (list.edge_type) edges_.emplace(manifest, *list.edge_type);
}

std::span<const graph::LocalId> ListedExamples::find_seeds(graph::Share run) {
  seeds_.clear();
  places_.clear();
  for (size_t at = run.first; at < run.first + run.count; ++at)
    places_.push_back(seeds_.insert(list_.nodes[at], list_.times[at]));
  return places_;
}

BatchLayout ListedExamples::sample(BatchBuilder& builder, graph::Share run, Key key) {
  if (!edges_) {
    find_seeds(run);
    return builder.sample({.nodes = seeds_.nodes(), .times = seeds_.times()}, key);
  }
  const auto rows_of = [&]<class Element>(std::span<const Element> all) {
    const size_t width = all.size() / list_.size();
    const auto some = all.subspan(run.first * width, run.count * width);
    return std::vector<Element>(some.begin(), some.end());
  };
  EdgeRows rows{.times = rows_of(list_.times), .features = rows_of(list_.features)};
  for (size_t at = run.first; at < run.first + run.count; ++at)
    rows.ends.push_back({list_.nodes[2 * at], list_.nodes[2 * at + 1]});
  return edges_->sample(builder, std::move(rows), key);
}

void ListedExamples::fill(const Batch& batch) const {
  if (edges_) edges_->fill(batch);
}

}  // namespace drover::data
