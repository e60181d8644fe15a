#pragma once

#include "dist-runtime/train/hot_rows.hpp"
#include "dist-runtime/train/inference/layer.hpp"

namespace drover::train {

/// How a rank evaluates a layer. It is the same in each evaluation of a job.
struct LayerPlan {
  explicit LayerPlan(const EvaluatedLayer& layer);

  data::BatchSpec batches;
  std::vector<graph::NodeId> hot;  ///< The inputs that a GPU holds meanwhile.
  std::vector<graph::Share> chunks;
  /// The chunks that the samplers make. The others are hubs too large for the ring.
  std::vector<graph::Share> streamed;
  uint64_t largest_bytes = 0;
};

/// One pass over a layer. The samplers make the chunks' batches ahead of the trainer. For a GPU,
/// the pipeline copies them ahead too, and the GPU gathers their rows.
class StreamedLayer {
 public:
  StreamedLayer(const EvaluatedLayer& layer, const LayerPlan& plan);

  /// The output of the plan's next chunk, valid until the next call. None for a hub, which is left
  /// to the caller.
  std::optional<std::span<const float>> infer(graph::Share chunk);

 private:
  const EvaluatedLayer& layer_;
  std::span<const graph::Share> left_;
  std::optional<HotRows> hot_;
  std::unique_ptr<client::BatchStream> batches_;
  bool holds_batch_ = false;
};

}  // namespace drover::train
