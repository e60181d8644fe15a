#pragma once

#include "dist-runtime/train/inference/batch_memory.hpp"
#include "dist-runtime/train/inference/inference.hpp"

namespace drover::train {

/// Runs the model layer by layer, so that no node's output is computed twice, and only for the
/// nodes that are wanted and those that they reach. A host computes its own nodes' outputs into its
/// tables, where the next layer finds them.
class LayerwiseInference final : public NodeInference {
 public:
  LayerwiseInference(const Rank& rank, WantedNodes wanted)
      : rank_(rank), wanted_(std::move(wanted)) {}

  bool run(const Sink& sink) override;
  bool run_again(const Sink& sink) override { return run_together(targets_.size() - 1, sink); }

 private:
  /// The layer's sampling key. It is fixed, so that epochs are compared on the same neighbourhoods.
  Key layer_key(size_t layer) const;
  void find_targets();
  uint64_t edges_of(size_t layer, graph::NodeId node) const;
  /// Cuts a layer's targets into chunks of bounded memory. A hub above the bound is a chunk alone.
  std::vector<std::span<const graph::NodeId>> chunks(size_t layer) const;
  /// Computes this rank's share of the layer. False if it was cut short.
  bool run_layer(size_t layer, const Sink& sink);
  /// Calls run_layer() and waits for all ranks. False if any was cut short.
  bool run_together(size_t layer, const Sink& sink);
  std::span<float> embeddings_for(size_t layer, const data::Batch& batch) const;
  /// The fanout by whose samples a layer's relations are weighted, or -1.
  int weighting_fanout(size_t layer) const;
  std::span<const float> infer_hub(size_t layer, graph::NodeId hub, data::BatchBuilder& builder);

  const Rank& rank_;
  WantedNodes wanted_;
  BatchMemory memory_;
  /// By layer: the nodes whose output this rank computes.
  std::vector<std::vector<graph::NodeId>> targets_;
};

}  // namespace drover::train
