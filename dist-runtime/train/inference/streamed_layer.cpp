#include "dist-runtime/train/inference/streamed_layer.hpp"

#include "dist-runtime/data/sampling/hot_nodes.hpp"
#include "dist-runtime/train/cuda/gpu.hpp"

namespace drover::train {

namespace {

/// Chooses the plan's hot rows.
budget::Gathering plan_for_gpu(const EvaluatedLayer& layer, LayerPlan& plan) {
  plan.batches = HotRows::for_gpu(plan.batches);
  const uint64_t capacity =
      HotRows::suit(plan.batches) ? HotRows::capacity(layer.rank, plan.batches) : 0;
  if (capacity == 0) return budget::Gathering::on_gpu;
  data::RowUses uses(layer.rank.graph.book.nodes());
  for (const graph::NodeId target : layer.targets) uses.add(index(target));
  layer.visit_sources([&](std::span<const uint32_t> sources) {
    for (const uint32_t source : sources) uses.add(source);
  });
  plan.hot = uses.most_used(capacity);
  return plan.hot.size() == uses.used() ? budget::Gathering::from_gpu_cache
                                        : budget::Gathering::on_gpu;
}

/// The bytes of a batch for the CPU.
budget::ChunkCost batch_cost(const EvaluatedLayer& layer, const data::BatchSpec& spec) {
  const graph::Manifest& graph = layer.rank.data.manifest;
  uint64_t row = layer.number > 0 ? layer.rank.train().hidden : 0;
  for (size_t type = 0; type < graph.node_types.size() && layer.number == 0; ++type)
    row = std::max(row, graph.feature_width(type));
  const bool aggregated = spec.payload == data::Payload::aggregated;
  const bool has_block = !aggregated || spec.input_block;
  budget::ChunkCost cost = layer.host_cost();
  cost.per_target =
      sizeof(float) * (3 + (aggregated ? row * (1 + (spec.relations ? graph.relations() : 1)) : 0));
  cost.per_edge = sizeof(float) * (has_block ? 3 : 0);
  cost.per_source = sizeof(float) * ((has_block ? 3 : 0) + (aggregated ? 0 : row));
  cost.limit = cost.batch_limit();
  return cost;
}

}  // namespace

LayerPlan::LayerPlan(const EvaluatedLayer& layer) : batches(layer.batch_spec()) {
  const Rank& rank = layer.rank;
  const graph::Manifest& graph = rank.data.manifest;
  const auto in_ring = rank.gpu == nullptr
                           ? batch_cost(layer, batches)
                           : budget::ChunkCost::in_ring(rank.train(), graph, layer.number,
                                                        plan_for_gpu(layer, *this));
  const auto work = rank.gpu == nullptr
                        ? layer.host_cost()
                        : budget::ChunkCost::on_gpu(rank.train(), graph, layer.number);
  chunks = layer.chunks({in_ring, work});
  for (const graph::Share chunk : chunks) {
    uint64_t edges = 0;
    for (const graph::NodeId node : layer.nodes_of(chunk)) edges += layer.edges_of(node);
    const uint64_t bytes = in_ring.bytes(chunk.count, edges);
    if (bytes > in_ring.limit || work.bytes(chunk.count, edges) > work.limit) continue;
    streamed.push_back(chunk);
    largest_bytes = std::max(largest_bytes, bytes);
  }
}

StreamedLayer::StreamedLayer(const EvaluatedLayer& layer, const LayerPlan& plan)
    : layer_(layer), left_(plan.streamed) {
  if (left_.empty()) return;
  const Rank& rank = layer.rank;
  const data::BatchSpec& spec = plan.batches;
  data::StreamArrays arrays{.runs = plan.streamed, .nodes = layer.targets};
  if (rank.gpu != nullptr && HotRows::suit(spec))
    arrays.hot = hot_.emplace(rank, spec, plan.hot).set();
  batches_ = rank.session.open_stream(
      {.listed = data::ListedSeeds{.seed = rank.train().seed, .layer = layer.number},
       .batch = spec,
       .most_samplers = rank.evaluation_samplers()},
      budget::listed_ring_bytes(
          rank.data.manifest, plan.largest_bytes,
          std::min<size_t>(plan.streamed.size(),
                           rank.evaluation_samplers() + (rank.gpu != nullptr ? 2 : 1))),
      arrays);
  if (rank.gpu != nullptr) batches_->copy_to(*rank.gpu);
}

std::optional<std::span<const float>> StreamedLayer::infer(graph::Share chunk) {
  if (left_.empty() || left_[0].first != chunk.first) return std::nullopt;
  left_ = left_.subspan(1);
  // Only now, since a layer's output may be a view of its batch.
  if (std::exchange(holds_batch_, true)) batches_->done();
  const data::Batch batch = batches_->next();
  return layer_.rank.learner.infer(layer_.number, batch, layer_.embeddings(batches_->inputs()),
                                   BatchPlace::device);
}

}  // namespace drover::train
