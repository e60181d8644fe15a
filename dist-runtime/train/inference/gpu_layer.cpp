#include "dist-runtime/train/inference/gpu_layer.hpp"

#include "dist-runtime/data/sampling/hot_nodes.hpp"
#include "dist-runtime/train/cuda/gpu.hpp"

namespace drover::train {

GpuLayerPlan::GpuLayerPlan(const EvaluatedLayer& layer) {
  const Rank& rank = layer.rank;
  const data::BatchSpec spec = layer.batch_spec();
  budget::Gathering gathering = budget::Gathering::on_gpu;
  if (const uint64_t capacity = HotRows::suit(spec) ? HotRows::capacity(rank, spec) : 0;
      capacity > 0) {
    data::RowUses uses(rank.graph.book.nodes());
    for (const graph::NodeId target : layer.targets) uses.add(index(target));
    layer.visit_sources([&](std::span<const uint32_t> sources) {
      for (const uint32_t source : sources) uses.add(source);
    });
    hot = uses.most_used(capacity);
    if (hot.size() == uses.used()) gathering = budget::Gathering::from_gpu_cache;
  }

  const graph::Manifest& graph = rank.data.manifest;
  const auto in_ring = budget::ChunkCost::in_ring(rank.train(), graph, layer.number, gathering);
  const auto on_gpu = budget::ChunkCost::on_gpu(rank.train(), graph, layer.number);
  chunks = layer.chunks({in_ring, on_gpu});
  for (const graph::Share chunk : chunks) {
    uint64_t edges = 0;
    for (const graph::NodeId node : layer.nodes_of(chunk)) edges += layer.edges_of(node);
    const uint64_t bytes = in_ring.bytes(chunk.count, edges);
    if (bytes > in_ring.limit || on_gpu.bytes(chunk.count, edges) > on_gpu.limit) continue;
    streamed.push_back(chunk);
    largest_bytes = std::max(largest_bytes, bytes);
  }
}

GpuLayer::GpuLayer(const EvaluatedLayer& layer, const GpuLayerPlan& plan)
    : layer_(layer), left_(plan.streamed) {
  if (left_.empty()) return;
  const Rank& rank = layer.rank;
  const data::BatchSpec spec = layer.batch_spec();
  data::StreamArrays arrays{.runs = plan.streamed, .nodes = layer.targets};
  if (HotRows::suit(spec)) arrays.hot = hot_.emplace(rank, spec, plan.hot).set();
  batches_ = rank.session.open_stream(
      {.listed = data::ListedSeeds{.seed = rank.train().seed,
                                   .layer = layer.number,
                                   .weighting_fanout = layer.weighting_fanout()},
       .batch = spec},
      budget::listed_ring_bytes(rank.data.manifest, plan.largest_bytes, plan.streamed.size(),
                                rank.session.producers()),
      arrays);
  batches_->copy_to(*rank.gpu);
}

std::optional<std::span<const float>> GpuLayer::infer(graph::Share chunk) {
  if (left_.empty() || left_[0].first != chunk.first) return std::nullopt;
  left_ = left_.subspan(1);
  const data::Batch batch = batches_->next();
  const std::span<const float> out = layer_.rank.learner.infer(
      layer_.number, batch, layer_.embeddings(batches_->inputs()), BatchPlace::device);
  batches_->done();
  return out;
}

}  // namespace drover::train
