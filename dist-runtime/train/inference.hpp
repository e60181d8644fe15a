#pragma once

#include "dist-runtime/data/sampling/batch_builder.hpp"
#include "dist-runtime/train/tasks/evaluator.hpp"

namespace drover::train {

/// Runs the model layer by layer, so that no node's output is computed twice, and only for the
/// nodes that are wanted and those that they reach. A host computes its own nodes' outputs into its
/// tables, where the next layer finds them. All ranks construct it, and evaluate, together.
class LayerwiseInference {
 public:
  /// Receives some of this host's nodes, and a row of the last layer's output for each.
  using Sink = std::function<void(std::span<const graph::NodeId>, std::span<const float>)>;

  /// With no splits, all nodes of the target type are wanted; for links, all nodes in any case.
  LayerwiseInference(const Rank& rank, std::vector<graph::Split> splits)
      : rank_(rank), splits_(std::move(splits)) {}

  /// Returns none on all ranks if any rank was asked to stop meanwhile.
  std::optional<catalog::Score> evaluate(const Sink& sink = {});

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
  data::Batch build(const data::BatchBuilder& builder, const data::BatchLayout& layout);
  std::span<float> embeddings_for(size_t layer, const data::Batch& batch) const;
  /// The fanout by whose samples a layer's relations are weighted, or -1.
  int weighting_fanout(size_t layer) const;
  std::span<const float> infer_hub(size_t layer, graph::NodeId hub, data::BatchBuilder& builder);
  void check_finite(size_t layer, std::span<const graph::NodeId> nodes,
                    std::span<const float> out) const;

  const Rank& rank_;
  std::vector<graph::Split> splits_;
  Buffer<std::byte> memory_;  ///< Holds the current batch.
  /// By layer: the nodes whose output this rank computes.
  std::vector<std::vector<graph::NodeId>> targets_;
};

}  // namespace drover::train
