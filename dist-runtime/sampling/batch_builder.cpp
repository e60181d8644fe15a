#include "dist-runtime/sampling/batch_builder.hpp"

#include <cstring>

#include "dist-runtime/kernels/kernels.hpp"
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

}  // namespace

BatchBuilder::BatchBuilder(GraphAccess graph, Recipe recipe)
    : graph_(graph),
      recipe_(std::move(recipe)),
      hops_(graph),
      ids_(graph.placement.nodes()),
      blocks_(recipe_.fanout.size() - (recipe_.payload == Payload::aggregated ? 1 : 0)),
      rows_(graph),
      labels_(graph) {}

BatchShape BatchBuilder::sample(std::span<const NodeId> seeds, Key key) {
  BatchShape shape{.payload = recipe_.payload,
                   .block_count = static_cast<uint32_t>(blocks_.size())};
  const uint64_t bytes_before = graph_.servers.bytes();
  if (recipe_.labels) {
    shape.labels = static_cast<uint32_t>(seeds.size());
    labels_.start(ColumnId::labels, seeds);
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

  if (recipe_.payload != Payload::none) {
    const bool aggregated = recipe_.payload == Payload::aggregated;
    row_nodes_.assign(ids_.nodes().begin(), ids_.nodes().end());
    if (aggregated) sample_unlabelled_hop(recipe_.fanout[0], key.at(0));
    shape.payload_width =
        static_cast<uint32_t>(graph_.shard.row_bytes(recipe_.column) / sizeof(float));
    if (recipe_.hot) {
      refer(*recipe_.hot, shape);
    } else {
      // A row that is to be scaled by its own sum cannot arrive added to others.
      const bool summed = aggregated && !recipe_.normalize;
      rows_.start(
          recipe_.column, row_nodes_,
          {.first = shape.inputs, .offsets = summed ? input_offsets_ : std::span<int32_t>()});
      shape.payload_width *= aggregated ? 2 : 1;
    }
  }
  graph_.servers.wait();
  shape.traffic = rows_.traffic();
  shape.traffic.bytes = graph_.servers.bytes() - bytes_before;
  return shape;
}

BlockShape BatchBuilder::sample_block(int fanout, Key key, Block& block) {
  block.offsets.assign(1, 0);
  block.sources.clear();
  hops_.sample(ids_.nodes(), fanout, key, [&](std::span<const uint32_t> neighbours) {
    append(block.sources, neighbours);
    block.offsets.push_back(edge_offset(block.sources.size()));
  });
  ids_.relabel(block.sources);
  return {.targets = static_cast<uint32_t>(block.offsets.size() - 1),
          .sources = static_cast<uint32_t>(ids_.nodes().size()),
          .edges = static_cast<uint32_t>(block.sources.size())};
}

// The largest hop by far. Its rows are only summed, so its nodes need no local ids.
void BatchBuilder::sample_unlabelled_hop(int fanout, Key key) {
  const size_t inputs = row_nodes_.size();
  input_offsets_.assign(1, 0);
  hops_.sample(ids_.nodes(), fanout, key, [&](std::span<const uint32_t> neighbours) {
    append(row_nodes_, neighbours);
    input_offsets_.push_back(edge_offset(row_nodes_.size() - inputs));
  });
}

void BatchBuilder::refer(const HotSet& hot, BatchShape& shape) {
  IdMap& cold = cold_ ? *cold_ : cold_.emplace(graph_.placement.nodes());
  cold.clear();
  references_.clear();
  for (const NodeId node : row_nodes_) {
    const auto row = hot.row_of(node);
    references_.push_back(row ? *row : ~cold.insert(node));
  }
  rows_.start(recipe_.column, cold.nodes());
  shape.referenced = true;
  shape.cold_rows = static_cast<uint32_t>(cold.nodes().size());
  shape.input_edges = static_cast<uint32_t>(row_nodes_.size() - shape.inputs);
}

void BatchBuilder::fill(const Batch& batch) const {
  std::ranges::copy(ids_.nodes(), batch.input_ids.begin());
  for (size_t seed = 0; seed < batch.labels.size(); ++seed) {
    std::memcpy(&batch.labels[seed], labels_.rows()[seed], sizeof(int32_t));
  }
  for (size_t block = 0; block < blocks_.size(); ++block) {
    std::ranges::copy(blocks_[block].offsets, batch.blocks.at(block).offsets.begin());
    std::ranges::copy(blocks_[block].sources, batch.blocks.at(block).sources.begin());
  }

  const auto rows = rows_.rows();
  const size_t width = batch.shape.payload_width;
  if (batch.shape.referenced) {
    std::ranges::copy(references_, batch.references.begin());
    std::ranges::copy(input_offsets_, batch.reference_offsets.begin());
  }
  if (batch.shape.referenced || recipe_.payload == Payload::rows) {
    kernels().copy_rows(rows, recipe_.normalize, width, batch.payload.data());
  } else if (recipe_.payload == Payload::aggregated) {
    kernels().self_and_mean_scattered({.targets = rows.data(),
                                       .sources = rows.data() + batch.shape.inputs,
                                       .normalize = recipe_.normalize},
                                      {.offsets = input_offsets_.data(), .end = batch.shape.inputs},
                                      width / 2, batch.payload.data());
  }
}

}  // namespace drover
