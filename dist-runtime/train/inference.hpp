#pragma once

#include "dist-runtime/data/sampling/batch_builder.hpp"
#include "dist-runtime/train/tasks/evaluator.hpp"

namespace drover {

/// Runs the model layer by layer, so that no node's output is computed twice, and only for the
/// nodes that are wanted and those that they reach. A host computes its own nodes' outputs into its
/// tables, where the next layer finds them. All ranks construct it, and evaluate, together.
class LayerwiseInference {
 public:
  /// Gets some of this host's nodes, and a row of the last layer's output for each.
  using Sink = std::function<void(std::span<const NodeId>, std::span<const float>)>;

  /// With no splits, all nodes of the target type are wanted; for links, all nodes in any case.
  LayerwiseInference(const Rank& rank, std::vector<Split> splits)
      : rank_(rank), splits_(std::move(splits)) {}

  /// None, on all ranks, if any was asked to stop meanwhile.
  std::optional<Score> evaluate(const Sink& sink = {});

 private:
  /// Fixed for the job, so that epochs are compared on the same neighbourhoods.
  Key layer_key(size_t layer) const;
  void find_targets();
  uint64_t edges_of(size_t layer, NodeId node) const;
  /// Cuts a layer's targets into runs of bounded memory. A hub that alone passes the bound has its
  /// own.
  std::vector<std::span<const NodeId>> chunks(size_t layer) const;
  /// False if it was cut short.
  bool run_layer(size_t layer, const Sink& sink);
  /// The same, on all ranks, once all have done it.
  bool run_together(size_t layer, const Sink& sink);
  Batch build(const BatchBuilder& builder, const BatchLayout& layout);
  std::span<float> embeddings_for(size_t layer, const Batch& batch) const;
  /// The fanout by whose samples a layer's relations are weighted, or -1.
  int weighting_fanout(size_t layer) const;
  std::span<const float> infer_hub(size_t layer, NodeId hub, BatchBuilder& builder);
  void check_finite(size_t layer, std::span<const NodeId> nodes, std::span<const float> out) const;

  const Rank& rank_;
  std::vector<Split> splits_;
  Buffer<std::byte> memory_;  ///< Of the present batch.
  /// By layer: the nodes whose output this rank computes.
  std::vector<std::vector<NodeId>> targets_;
};

}  // namespace drover
