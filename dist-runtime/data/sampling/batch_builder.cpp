#include "dist-runtime/data/sampling/batch_builder.hpp"

#include <cstring>
#include <numeric>

#include "dist-runtime/data/sampling/relation_shares.hpp"
#include "protocol/fault.hpp"

namespace drover::data {
namespace {

template <class Id>
void append(Buffer<Id>& ids, std::span<const uint32_t> more) {
  const size_t end = ids.size();
  ids.resize(end + more.size());
  if (!more.empty()) std::memcpy(ids.data() + end, more.data(), more.size_bytes());
}

}  // namespace

int32_t edge_offset(size_t edges) {
  if (edges > INT32_MAX) {
    throw protocol::Fault(protocol::Cause::exit, "a layer of a batch has more than 2^31 edges",
                          "a smaller train.batch_size or train.fanout");
  }
  return static_cast<int32_t>(edges);
}

BatchBuilder::BatchBuilder(GraphAccess graph, BatchSpec spec, std::optional<HotSet> hot)
    : graph_(graph),
      spec_(std::move(spec)),
      hot_(hot),
      hops_(graph),
      ids_(graph.book.nodes()),
      blocks_(spec_.fanout.size() - (is_aggregated() && !spec_.input_block ? 1 : 0)),
      sums_(spec_, graph.manifest().relations()),
      rows_(spec_.payload == Payload::by_type ? graph.book.node_types() : 1, RowFetcher(graph)),
      labels_(graph) {
  if (spec_.edges) picked_.emplace(graph, spec_, *spec_.edges);
  const std::vector<catalog::FeatureMap>& maps = spec_.inputs.features;
  const bool features = spec_.column == graph::features_column;
  for (size_t type = 0; type < rows_.size(); ++type) {
    columns_.push_back(graph.shard.find(spec_.column, type));
    readers_.emplace_back(graph.shard.column(columns_.back()),
                          features && type < maps.size() ? maps[type] : catalog::FeatureMap(),
                          spec_.normalize, spec_.inputs.signed_sums);
  }
}

BatchLayout BatchBuilder::take_edges(graph::NodeId target, const GivenEdges& edges) {
  given_ = edges;
  return lay_out({.nodes = {&target, 1}}, Key());
}

BatchLayout BatchBuilder::sample(std::span<const graph::NodeId> nodes, Key key) {
  times_.clear();
  if (samples_by_time() && !nodes.empty() &&
      !graph_.manifest().node_types[graph_.book.type_of(nodes[0])].times.empty())
    fetch_times(graph_, nodes, times_);
  return sample({.nodes = nodes, .times = times_}, key);
}

void BatchBuilder::sample_blocks(const Seeds& seeds, Key key) {
  if (picked_) return picked_->sample(seeds, key, blocks_);
  // One numbering serves every layer, since a layer's targets are the first of its sources.
  ids_.clear();
  for (const graph::NodeId seed : seeds.nodes) ids_.insert(seed);
  const size_t unlabelled = spec_.fanout.size() - blocks_.size();
  for (size_t layer = spec_.fanout.size(); layer-- > 0;) {
    sample_layer(spec_.fanout[layer], key.at(layer),
                 layer >= unlabelled ? &blocks_[layer - unlabelled] : nullptr,
                 layer == 0 && is_aggregated() ? &sums_ : nullptr);
  }
}

void BatchBuilder::count_degrees() {
  if (picked_) return picked_->count_degrees(degrees_);
  degrees_.clear();
  const auto keep = [&](std::span<const uint32_t> degree) {
    degrees_.push_back(static_cast<float>(degree[0]));
  };
  hops_.sample(inputs(), 0, Key(), keep, SampleDetail::degree, left_out_);
}

void BatchBuilder::normalize_sums() {
  const std::span<const graph::NodeId> sources = sums_.sources();
  source_degrees_.resize(sources.size());
  float* next = source_degrees_.data();
  const auto keep = [&](std::span<const uint32_t> degree) {
    *next++ = static_cast<float>(degree[0]);
  };
  hops_.sample(sources, 0, Key(), keep, SampleDetail::degree);
  for (size_t at = 0; at < sources.size() && !left_out_.empty(); ++at) {
    if (const graph::LocalId input = ids_.number_of(sources[at]); input >= 0)
      source_degrees_[at] = degrees_[input];
  }
  sums_.normalize(degrees_, source_degrees_);
}

BatchLayout BatchBuilder::sample(const Seeds& seeds, Key key) {
  given_.reset();
  return lay_out(seeds, key);
}

BatchLayout BatchBuilder::lay_out(const Seeds& seeds, Key key) {
  left_out_ = seeds.left_out;
  BatchLayout layout;
  layout.header.examples = static_cast<uint32_t>(seeds.nodes.size());
  const uint64_t bytes_before = graph_.servers.bytes();
  if (spec_.labelled_type) {
    const graph::ColumnId id = graph_.shard.find(graph::labels_column, spec_.labelled_type);
    const graph::Column& labels = graph_.shard.column(id);
    layout.add(labels.name, 0, labels.type, seeds.nodes.size(), labels.width);
    labels_.start(id, seeds.nodes);
  }

  sample_blocks(seeds, key);
  for (size_t block = blocks_.size(); block-- > 0;) {
    const size_t edges = blocks_[block].sources.size();
    layout.add(field::offsets[block], blocks_[block].offsets.size());
    layout.add(field::sources[block], edges);
    if (spec_.edge_features && spec_.edges)
      layout.add(field::edge_features[block], edges, spec_.edges->width);
    if (!spec_.relations) continue;
    layout.add(field::relations[block], edges);
    layout.add(field::shares[block], edges);
  }
  layout.add(field::input_ids, inputs().size());

  if (spec_.degrees) {
    layout.add(field::degrees, inputs().size());
    count_degrees();
    if (is_aggregated()) normalize_sums();
  }
  if (spec_.payload == Payload::by_type) {
    fetch_by_type(layout);
  } else if (spec_.payload != Payload::none) {
    fetch_rows(layout);
  }
  graph_.servers.wait();
  for (const RowFetcher& rows : rows_) {
    layout.header.traffic.remote_rows += rows.traffic().remote_rows;
    layout.header.traffic.cached_rows += rows.traffic().cached_rows;
  }
  layout.header.traffic.bytes = graph_.servers.bytes() - bytes_before;
  return layout;
}

template <class Take>
void BatchBuilder::sample_hop(int fanout, Key key, bool with_relations, Take take) {
  using Span = std::span<const uint32_t>;
  if (fanout == 0) {
    for (size_t count = ids_.nodes().size(); count > 0; --count) take(Span(), Span());
    return;
  }
  if (given_) return take(given_->sources, with_relations ? given_->relations : Span());
  const auto visit = [&](Span words) {
    const size_t count = words.size() / (with_relations ? 2 : 1);
    take(words.first(count), words.subspan(count));
  };
  hops_.sample(ids_.nodes(), fanout, key, visit,
               with_relations ? SampleDetail::relations : SampleDetail::neighbours, left_out_);
}

void BatchBuilder::sample_layer(int fanout, Key key, SampledBlock* block, InputSums* sums) {
  if (sums != nullptr) sums->begin(ids_.nodes());
  if (block != nullptr) {
    block->offsets.assign(1, 0);
    block->sources.clear();
    block->relations.clear();
  }
  const auto take = [&](std::span<const uint32_t> sources, std::span<const uint32_t> relations) {
    if (sums != nullptr)
      sums->add(sources, relations, given_ ? given_->shares : std::span<float>());
    if (block == nullptr) return;
    append(block->sources, sources);
    append(block->relations, relations);
    block->offsets.push_back(edge_offset(block->sources.size()));
  };
  sample_hop(fanout, key, sums_.by_relation(), take);
  if (block == nullptr) return;
  if (spec_.relations) block->relations.resize(block->sources.size(), 0);  // If there is only one.
  ids_.relabel(block->sources);
}

void BatchBuilder::fetch_rows(BatchLayout& layout) {
  if (hot_) return refer(*hot_, is_aggregated() ? sums_.nodes() : inputs(), layout);
  const size_t width = readers_[0].width();
  if (!is_aggregated()) {
    rows_[0].start(columns_[0], inputs());
    layout.add(field::features, inputs().size(), width);
    return;
  }
  // With embeddings, which are never summed by servers, no bit depends on the cache.
  const bool summed = readers_[0].takes_sums() && !spec_.input_block;
  rows_[0].start(columns_[0], sums_.nodes(),
                 {.first = sums_.targets(),
                  .offsets = summed ? sums_.offsets() : std::span<int32_t>(),
                  .weights = sums_.weights()});
  layout.add(field::self_and_sums, sums_.targets(), sums_.sums().slots() * width);
}

void BatchBuilder::fetch_by_type(BatchLayout& layout) {
  const std::span<const graph::NodeId> inputs = this->inputs();
  std::vector<uint32_t> counts(rows_.size());
  for (const graph::NodeId node : inputs) ++counts[graph_.book.type_of(node)];
  auto next = counts;
  std::exclusive_scan(next.begin(), next.end(), next.begin(), 0U);
  by_type_.resize(inputs.size());
  row_nodes_.resize(inputs.size());
  for (size_t input = 0; input < inputs.size(); ++input) {
    const uint32_t place = next[graph_.book.type_of(inputs[input])]++;
    by_type_[place] = static_cast<graph::LocalId>(input);
    row_nodes_[place] = inputs[input];
  }
  layout.add(field::inputs_by_type, inputs.size());
  for (size_t type = 0; type < rows_.size(); ++type) {
    const size_t width = readers_[type].width();
    layout.add(field::features[type], counts[type], width);
    if (width > 0)
      rows_[type].start(columns_[type], std::span(row_nodes_).first(next[type]).last(counts[type]));
  }
}

void BatchBuilder::refer(const HotSet& hot, std::span<const graph::NodeId> nodes,
                         BatchLayout& layout) {
  IdMap& cold = cold_ ? *cold_ : cold_.emplace(graph_.book.nodes());
  cold.clear();
  references_.clear();
  for (const graph::NodeId node : nodes) {
    const auto row = hot.row_of(node);
    references_.push_back(row ? *row : ~cold.insert(node));
  }
  rows_[0].start(columns_[0], cold.nodes());
  layout.add(field::references, references_.size());
  if (is_aggregated()) layout.add(field::reference_offsets, sums_.offsets().size());
  layout.add(field::cold_features, cold.nodes().size(), readers_[0].width());
}

void BatchBuilder::fill(const Batch& batch) const {
  std::ranges::copy(inputs(), batch[field::input_ids].begin());
  if (const ArrayEntry* labels =
          spec_.labelled_type ? batch.layout().find(graph::labels_column) : nullptr) {
    const size_t bytes = labels->width * element_size(labels->type);
    std::byte* out = batch.bytes_of(*labels).data();
    for (const float* row : labels_.rows())
      out = std::copy_n(reinterpret_cast<const std::byte*>(row), bytes, out);
  }
  std::ranges::copy(degrees_, batch[field::degrees].begin());
  const std::vector<BlockArrays> blocks = batch.blocks();
  for (size_t number = 0; number < blocks.size(); ++number) {
    const BlockArrays& block = blocks[number];
    std::ranges::copy(blocks_[number].offsets, block.offsets.begin());
    std::ranges::copy(blocks_[number].sources, block.sources.begin());
    std::ranges::copy(blocks_[number].edge_features, block.edge_features.begin());
    if (!block.typed) continue;
    std::ranges::copy(blocks_[number].relations, block.relations.begin());
    fill_shares(block);
    if (spec_.inputs.relations.empty()) continue;
    for (int32_t& relation : block.relations) relation = spec_.inputs.relations[relation];
  }
  fill_payload(batch);
}

// A target's edges are in order of relation.
void BatchBuilder::fill_shares(const BlockArrays& block) const {
  if (given_) {
    for (size_t edge = 0; edge < block.shares.size(); ++edge)
      block.shares[edge] = given_->shares[block.relations[edge]];
    return;
  }
  for (size_t target = 0; target < block.target_count; ++target) {
    const int32_t last = block.offsets[target + 1];
    for (int32_t begin = block.offsets[target], end = begin; begin < last; begin = end) {
      while (end < last && block.relations[end] == block.relations[begin]) ++end;
      std::ranges::fill(block.shares.subspan(begin, end - begin),
                        1 / static_cast<float>(end - begin));
    }
  }
  if (spec_.weighting_fanout >= 0) weight_relations(block, spec_.weighting_fanout);
}

void BatchBuilder::fill_payload(const Batch& batch) const {
  if (batch.has(field::references)) {
    std::ranges::copy(references_, batch[field::references].begin());
    std::ranges::copy(sums_.offsets(), batch[field::reference_offsets].begin());
    readers_[0].copy(rows_[0].rows(), batch[field::cold_features].data());
  } else if (batch.has(field::self_and_sums)) {
    readers_[0].sum(rows_[0], sums_.sums(), sums_.targets(), batch[field::self_and_sums].data());
  } else if (batch.has(field::features)) {
    std::ranges::copy(by_type_, batch[field::inputs_by_type].begin());
    for (size_t type = 0; type < rows_.size(); ++type)
      readers_[type].copy(rows_[type].rows(), batch[field::features[type]].data());
  }
}

}  // namespace drover::data
