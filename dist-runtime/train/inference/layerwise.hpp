#pragma once

#include "dist-runtime/train/inference/batch_memory.hpp"
#include "dist-runtime/train/inference/inference.hpp"
#include "dist-runtime/train/inference/streamed_layer.hpp"

namespace drover::train {

/// Runs the model layer by layer, so that no node's output is computed twice, and only for the
/// nodes that are wanted and those that they reach. A host computes its own nodes' outputs into its
/// tables, where the next layer finds them.
class LayerwiseInference final : public NodeInference {
 public:
  LayerwiseInference(const Rank& rank, WantedNodes wanted)
      : rank_(rank), wanted_(std::move(wanted)) {}

  bool run(const Sink& sink) override;
  bool run_again(const Sink& sink) override { return run_together(layers_.back(), sink); }

 private:
  void find_targets();
  /// Computes this rank's share of the layer. False if it was cut short.
  bool run_layer(const EvaluatedLayer& layer, const Sink& sink);
  /// Calls run_layer() and waits for all ranks. False if any was cut short.
  bool run_together(const EvaluatedLayer& layer, const Sink& sink);
  /// For a hub, which the trainer samples itself.
  std::span<const float> infer(const EvaluatedLayer& layer, std::span<const graph::NodeId> nodes,
                               data::BatchBuilder& builder);
  std::span<const float> infer_hub(const EvaluatedLayer& layer, graph::NodeId hub,
                                   data::BatchBuilder& builder);

  const Rank& rank_;
  WantedNodes wanted_;
  BatchMemory memory_;
  std::vector<EvaluatedLayer> layers_;
  std::vector<LayerPlan> plans_;  ///< By layer.
};

}  // namespace drover::train
