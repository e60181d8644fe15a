#include "dist-runtime/sampling/batch_builder.hpp"

#include <cstring>
#include <numeric>

#include "dist-runtime/process/fault.hpp"

namespace drover {
namespace {

int32_t edge_offset(size_t edges) {
  if (edges > INT32_MAX) {
    throw Fault(Cause::exit, "a layer of a batch has more than 2^31 edges",
                "a smaller train.batch_size or train.fanout");
  }
  return static_cast<int32_t>(edges);
}

template <class Id>
void append(Buffer<Id>& ids, std::span<const uint32_t> more) {
  const size_t end = ids.size();
  ids.resize(end + more.size());
  if (!more.empty()) std::memcpy(ids.data() + end, more.data(), more.size_bytes());
}

/// A target's edges are in order of relation.
void fill_shares(const BlockArrays& block) {
  for (size_t target = 0; target < block.shape.targets; ++target) {
    const int32_t last = block.offsets[target + 1];
    for (int32_t begin = block.offsets[target], end = begin; begin < last; begin = end) {
      while (end < last && block.relations[end] == block.relations[begin]) ++end;
      std::ranges::fill(block.shares.subspan(begin, end - begin),
                        1 / static_cast<float>(end - begin));
    }
  }
}

}  // namespace

BatchBuilder::BatchBuilder(GraphAccess graph, Recipe recipe)
    : graph_(graph),
      recipe_(std::move(recipe)),
      hops_(graph),
      ids_(graph.placement.nodes()),
      blocks_(recipe_.fanout.size() - (recipe_.payload == Payload::aggregated ? 1 : 0)),
      rows_(recipe_.payload == Payload::by_type ? graph.placement.node_types() : 1,
            RowFetcher(graph)),
      labels_(graph) {
  const std::vector<FeatureMap>& maps = recipe_.inputs.features;
  const bool features = recipe_.column == ColumnId::features;
  for (size_t type = 0; type < rows_.size(); ++type) {
    readers_.emplace_back(
        graph.shard.row_bytes(features ? features_of(type) : recipe_.column) / sizeof(float),
        features && type < maps.size() ? maps[type] : FeatureMap(), recipe_.normalize,
        recipe_.inputs.signed_sums);
  }
}

BatchShape BatchBuilder::take_edges(NodeId target, std::span<const uint32_t> sources,
                                    std::span<const uint32_t> relations) {
  given_ = {sources, recipe_.relations ? relations : relations.first(0)};
  const BatchShape shape = sample({&target, 1}, Key());
  given_.reset();
  return shape;
}

BatchShape BatchBuilder::sample(std::span<const NodeId> seeds, Key key,
                                std::span<const LeftOut> left_out) {
  left_out_ = left_out;
  BatchShape shape{.degrees = recipe_.degrees,
                   .payload = recipe_.payload,
                   .block_count = static_cast<uint32_t>(blocks_.size())};
  const uint64_t bytes_before = graph_.servers.bytes();
  if (recipe_.labels) {
    shape.labels = static_cast<uint32_t>(seeds.size());
    shape.label_words = static_cast<uint32_t>(graph_.shard.row_bytes(*recipe_.labels) / 4);
    labels_.start(*recipe_.labels, seeds);
  }

  // One numbering serves every layer, since a layer's targets are the first of its sources.
  ids_.clear();
  for (const NodeId seed : seeds) ids_.insert(seed);
  size_t layer = recipe_.fanout.size();
  for (size_t block = blocks_.size(); block-- > 0;) {
    --layer;
    shape.blocks.at(block) = sample_block(recipe_.fanout[layer], key.at(layer), blocks_[block]);
  }
  shape.inputs = static_cast<uint32_t>(ids_.nodes().size());

  if (recipe_.payload == Payload::by_type) {
    fetch_by_type(shape);
  } else if (recipe_.payload != Payload::none) {
    fetch_rows(key.at(0), shape);
  }
  if (recipe_.degrees) {
    degrees_.clear();
    const auto keep = [&](std::span<const uint32_t> degree) {
      degrees_.push_back(static_cast<float>(degree[0]));
    };
    hops_.sample(ids_.nodes(), 0, Key(), keep, wire::Detail::degree, left_out_);
  }
  graph_.servers.wait();
  for (const RowFetcher& rows : rows_) {
    shape.traffic.remote_rows += rows.traffic().remote_rows;
    shape.traffic.cached_rows += rows.traffic().cached_rows;
  }
  shape.traffic.bytes = graph_.servers.bytes() - bytes_before;
  return shape;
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
    const size_t count = words.size() / (recipe_.relations ? 2 : 1);
    take(words.first(count), words.subspan(count));
  };
  hops_.sample(ids_.nodes(), fanout, key, visit,
               recipe_.relations ? wire::Detail::relations : wire::Detail::neighbours, left_out_);
}

BlockShape BatchBuilder::sample_block(int fanout, Key key, Block& block) {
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
  return {.targets = static_cast<uint32_t>(block.offsets.size() - 1),
          .sources = static_cast<uint32_t>(ids_.nodes().size()),
          .edges = static_cast<uint32_t>(block.sources.size()),
          .typed = recipe_.relations};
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

void BatchBuilder::fetch_rows(Key key, BatchShape& shape) {
  const bool aggregated = recipe_.payload == Payload::aggregated;
  row_nodes_.assign(ids_.nodes().begin(), ids_.nodes().end());
  if (aggregated) sample_unlabelled_hop(recipe_.fanout[0], key);
  shape.payload_width = static_cast<uint32_t>(readers_[0].width());
  if (recipe_.hot) return refer(*recipe_.hot, shape);

  const bool summed = aggregated && readers_[0].takes_sums();
  rows_[0].start(
      recipe_.column, row_nodes_,
      {.first = shape.inputs, .offsets = summed ? input_offsets_ : std::span<int32_t>()});
  shape.payload_width *= aggregated ? 2 : 1;
}

void BatchBuilder::fetch_by_type(BatchShape& shape) {
  const std::span<const NodeId> inputs = ids_.nodes();
  for (const NodeId node : inputs) ++shape.of_type.at(graph_.placement.type_of(node));
  auto next = shape.of_type;
  std::exclusive_scan(next.begin(), next.end(), next.begin(), 0U);
  by_type_.resize(inputs.size());
  row_nodes_.resize(inputs.size());
  for (size_t input = 0; input < inputs.size(); ++input) {
    const uint32_t place = next[graph_.placement.type_of(inputs[input])]++;
    by_type_[place] = static_cast<LocalId>(input);
    row_nodes_[place] = inputs[input];
  }
  for (size_t type = 0; type < rows_.size(); ++type) {
    const size_t width = readers_[type].width();
    if (width == 0) continue;
    rows_[type].start(features_of(type),
                      std::span(row_nodes_).first(next[type]).last(shape.of_type[type]));
    shape.typed_floats += shape.of_type[type] * width;
  }
}

void BatchBuilder::refer(const HotSet& hot, BatchShape& shape) {
  IdMap& cold = cold_ ? *cold_ : cold_.emplace(graph_.placement.nodes());
  cold.clear();
  references_.clear();
  for (const NodeId node : row_nodes_) {
    const auto row = hot.row_of(node);
    references_.push_back(row ? *row : ~cold.insert(node));
  }
  rows_[0].start(recipe_.column, cold.nodes());
  shape.referenced = true;
  shape.cold_rows = static_cast<uint32_t>(cold.nodes().size());
  shape.input_edges = static_cast<uint32_t>(row_nodes_.size() - shape.inputs);
}

void BatchBuilder::fill(const Batch& batch) const {
  std::ranges::copy(ids_.nodes(), batch.input_ids.begin());
  const size_t words = batch.shape.label_words;
  for (size_t seed = 0; seed < labels_.rows().size(); ++seed) {
    std::memcpy(&batch.labels[seed * words], labels_.rows()[seed], words * sizeof(int32_t));
  }
  std::ranges::copy(degrees_, batch.degrees.begin());
  for (size_t number = 0; number < blocks_.size(); ++number) {
    const BlockArrays& block = batch.blocks.at(number);
    std::ranges::copy(blocks_[number].offsets, block.offsets.begin());
    std::ranges::copy(blocks_[number].sources, block.sources.begin());
    std::ranges::copy(blocks_[number].relations, block.relations.begin());
    if (block.shape.typed) fill_shares(block);
    if (recipe_.inputs.relations.empty()) continue;
    for (int32_t& relation : block.relations) relation = recipe_.inputs.relations[relation];
  }
  fill_payload(batch);
}

void BatchBuilder::fill_payload(const Batch& batch) const {
  if (recipe_.payload == Payload::by_type) {
    std::ranges::copy(by_type_, batch.by_type.begin());
    float* out = batch.payload.data();
    for (size_t type = 0; type < rows_.size(); ++type) {
      readers_[type].copy(rows_[type].rows(), out);
      out += rows_[type].rows().size() * readers_[type].width();
    }
    return;
  }
  const auto rows = rows_[0].rows();
  if (batch.shape.referenced) {
    std::ranges::copy(references_, batch.references.begin());
    std::ranges::copy(input_offsets_, batch.reference_offsets.begin());
  }
  if (batch.shape.referenced || recipe_.payload == Payload::rows) {
    readers_[0].copy(rows, batch.payload.data());
  } else if (recipe_.payload == Payload::aggregated) {
    readers_[0].self_and_mean(rows, input_offsets_, batch.payload.data());
  }
}

}  // namespace drover
