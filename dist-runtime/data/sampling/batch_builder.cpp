#include "dist-runtime/data/sampling/batch_builder.hpp"

#include <cstring>
#include <numeric>

#include "protocol/fault.hpp"

namespace drover::data {
namespace {

template <class Id>
void append(Buffer<Id>& ids, std::span<const uint32_t> more) {
  const size_t end = ids.size();
  ids.resize(end + more.size());
  if (!more.empty()) std::memcpy(ids.data() + end, more.data(), more.size_bytes());
}

/// A target's edges are in order of relation.
void fill_shares(const BlockArrays& block) {
  for (size_t target = 0; target < block.target_count; ++target) {
    const int32_t last = block.offsets[target + 1];
    for (int32_t begin = block.offsets[target], end = begin; begin < last; begin = end) {
      while (end < last && block.relations[end] == block.relations[begin]) ++end;
      std::ranges::fill(block.shares.subspan(begin, end - begin),
                        1 / static_cast<float>(end - begin));
    }
  }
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
      blocks_(spec_.fanout.size() - (spec_.payload == Payload::aggregated ? 1 : 0)),
      rows_(spec_.payload == Payload::by_type ? graph.book.node_types() : 1, RowFetcher(graph)),
      labels_(graph) {
  if (spec_.edges) picked_.emplace(graph, spec_, *spec_.edges);
  const std::vector<catalog::FeatureMap>& maps = spec_.inputs.features;
  const bool features = spec_.column == graph::features_column;
  for (size_t type = 0; type < rows_.size(); ++type) {
    columns_.push_back(graph.shard.find(spec_.column, type));
    readers_.emplace_back(graph.shard.column(columns_.back()).width,
                          features && type < maps.size() ? maps[type] : catalog::FeatureMap(),
                          spec_.normalize, spec_.inputs.signed_sums);
  }
}

BatchLayout BatchBuilder::take_edges(graph::NodeId target, std::span<const uint32_t> sources,
                                     std::span<const uint32_t> relations) {
  given_ = {sources, spec_.relations ? relations : relations.first(0)};
  BatchLayout layout = sample({.nodes = {&target, 1}}, Key());
  given_.reset();
  return layout;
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
  size_t layer = spec_.fanout.size();
  for (size_t block = blocks_.size(); block-- > 0;) {
    --layer;
    sample_block(spec_.fanout[layer], key.at(layer), blocks_[block]);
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

BatchLayout BatchBuilder::sample(const Seeds& seeds, Key key) {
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

  if (spec_.payload == Payload::by_type) {
    fetch_by_type(layout);
  } else if (spec_.payload != Payload::none) {
    fetch_rows(key.at(0), layout);
  }
  if (spec_.degrees) {
    layout.add(field::degrees, inputs().size());
    count_degrees();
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
void BatchBuilder::sample_hop(int fanout, Key key, Take take) {
  using Span = std::span<const uint32_t>;
  if (fanout == 0) {
    for (size_t count = ids_.nodes().size(); count > 0; --count) take(Span(), Span());
    return;
  }
  if (given_) return take((*given_)[0], (*given_)[1]);
  const auto visit = [&](Span words) {
    const size_t count = words.size() / (spec_.relations ? 2 : 1);
    take(words.first(count), words.subspan(count));
  };
  hops_.sample(ids_.nodes(), fanout, key, visit,
               spec_.relations ? SampleDetail::relations : SampleDetail::neighbours, left_out_);
}

void BatchBuilder::sample_block(int fanout, Key key, SampledBlock& block) {
  block.offsets.assign(1, 0);
  block.sources.clear();
  block.relations.clear();
  sample_hop(fanout, key,
             [&](std::span<const uint32_t> sources, std::span<const uint32_t> relations) {
               append(block.sources, sources);
               append(block.relations, relations);
               block.offsets.push_back(edge_offset(block.sources.size()));
             });
  ids_.relabel(block.sources);
}

// The largest hop by far. Its rows are only summed, so its nodes need no local ids.
void BatchBuilder::sample_unlabelled_hop(int fanout, Key key) {
  const size_t inputs = row_nodes_.size();
  input_offsets_.assign(1, 0);
  sample_hop(fanout, key, [&](std::span<const uint32_t> sources, std::span<const uint32_t>) {
    append(row_nodes_, sources);
    input_offsets_.push_back(edge_offset(row_nodes_.size() - inputs));
  });
}

void BatchBuilder::fetch_rows(Key key, BatchLayout& layout) {
  const bool aggregated = spec_.payload == Payload::aggregated;
  row_nodes_.assign(inputs().begin(), inputs().end());
  if (aggregated) sample_unlabelled_hop(spec_.fanout[0], key);
  if (hot_) return refer(*hot_, layout);
  const size_t inputs = this->inputs().size();
  const bool summed = aggregated && readers_[0].takes_sums();
  rows_[0].start(columns_[0], row_nodes_,
                 {.first = inputs, .offsets = summed ? input_offsets_ : std::span<int32_t>()});
  layout.add(aggregated ? field::self_and_mean : field::features, inputs,
             (aggregated ? 2 : 1) * readers_[0].width());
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

void BatchBuilder::refer(const HotSet& hot, BatchLayout& layout) {
  IdMap& cold = cold_ ? *cold_ : cold_.emplace(graph_.book.nodes());
  cold.clear();
  references_.clear();
  for (const graph::NodeId node : row_nodes_) {
    const auto row = hot.row_of(node);
    references_.push_back(row ? *row : ~cold.insert(node));
  }
  rows_[0].start(columns_[0], cold.nodes());
  layout.add(field::references, references_.size());
  if (spec_.payload == Payload::aggregated)
    layout.add(field::reference_offsets, input_offsets_.size());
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

void BatchBuilder::fill_payload(const Batch& batch) const {
  if (batch.has(field::references)) {
    std::ranges::copy(references_, batch[field::references].begin());
    std::ranges::copy(input_offsets_, batch[field::reference_offsets].begin());
    readers_[0].copy(rows_[0].rows(), batch[field::cold_features].data());
  } else if (batch.has(field::self_and_mean)) {
    readers_[0].self_and_mean(rows_[0].rows(), input_offsets_, batch[field::self_and_mean].data());
  } else if (batch.has(field::features)) {
    std::ranges::copy(by_type_, batch[field::inputs_by_type].begin());
    for (size_t type = 0; type < rows_.size(); ++type)
      readers_[type].copy(rows_[type].rows(), batch[field::features[type]].data());
  }
}

}  // namespace drover::data
