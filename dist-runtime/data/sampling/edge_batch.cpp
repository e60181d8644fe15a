#include "dist-runtime/data/sampling/edge_batch.hpp"

#include "catalog/inputs.hpp"

namespace drover::data {

EdgeBatch::EdgeBatch(const graph::Manifest& manifest, size_t edge_type)
    : type_(manifest.edge_types.at(edge_type)),
      relation_(static_cast<int32_t>(edge_type)),
      own_features_(catalog::own_features(type_)) {}

BatchLayout EdgeBatch::sample(BatchBuilder& builder, EdgeRows examples, Key key) {
  examples_ = std::move(examples);
  const bool by_time = builder.samples_by_time() && !examples_.times.empty();
  seeds_.clear();
  links_.clear();
  for (size_t at = 0; at < examples_.size(); ++at) {
    const graph::Time time = by_time ? examples_.times[at] : 0;
    links_.push_back({.source = seeds_.insert(examples_.ends[at][0], time),
                      .target = seeds_.insert(examples_.ends[at][1], time),
                      .relation = relation_});
  }
  BatchLayout layout = builder.sample(
      {.nodes = seeds_.nodes(), .times = seeds_.times().first(by_time ? seeds_.times().size() : 0)},
      key);
  layout.header.examples = static_cast<uint32_t>(links_.size());
  layout.add(field::links, links_.size(), sizeof(LinkLabel) / sizeof(int32_t));
  layout.add(field::example_features, links_.size(), own_features_.size());
  if (examples_.labels.empty()) return layout;
  const graph::LabelSet& labels = type_.labels.at(0);
  if (labels.kind == "class") {
    layout.add(field::classes, links_.size());
  } else {
    layout.add(field::label_values, links_.size(), labels.classes);
  }
  return layout;
}

void EdgeBatch::fill(const Batch& batch) const {
  std::ranges::copy(std::as_bytes(std::span(links_)),
                    std::as_writable_bytes(batch[field::links]).begin());
  if (const ArrayEntry* labels = batch.layout().find(graph::labels_column))
    std::ranges::copy(examples_.labels, batch.bytes_of(*labels).begin());
  float* out = batch[field::example_features].data();
  for (size_t at = 0; at < examples_.size(); ++at) {
    for (const uint32_t feature : own_features_)
      *out++ = examples_.features.at(at * type_.feature_width() + feature);
  }
}

}  // namespace drover::data
