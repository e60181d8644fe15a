#pragma once

#include "dist-runtime/data/sampling/batch_spec.hpp"
#include "dist-runtime/graph/share.hpp"
#include "dist-runtime/kernels/row_kernels.hpp"

namespace drover::data {

/// Which rows an aggregated payload adds up, and with what weights. The input layer's hop is the
/// largest by far. Its rows are only summed, so its nodes need no local ids.
class InputSums {
 public:
  /// `spec` must outlive this.
  InputSums(const BatchSpec& spec, size_t relations)
      : spec_(spec), count_(spec.relations ? relations : 1) {}

  /// Whether add() needs the edges' relations.
  bool by_relation() const { return count_ > 1; }

  void begin(std::span<const graph::NodeId> targets);
  /// Takes the next target's edges, which are in order of relation. `shares` is empty, or has by
  /// relation the weight of its edges.
  void add(std::span<const uint32_t> sources, std::span<const uint32_t> relations,
           std::span<const float> shares);
  /// For BatchSpec::degrees, once all are added: takes the degrees of the targets and of sources().
  void normalize(std::span<const float> of_targets, std::span<const float> of_sources);

  size_t targets() const { return targets_; }
  /// The targets, and then sources().
  std::span<const graph::NodeId> nodes() const { return nodes_; }
  std::span<const graph::NodeId> sources() const { return nodes().subspan(targets_); }
  std::span<const int32_t> offsets() const { return offsets_; }
  /// One for each of sources(); none for plain means.
  std::span<const float> weights() const { return weights_; }
  kernels::Sums sums() const {
    return {.offsets = offsets_.data(),
            .count = count_,
            .weights = weights_.empty() ? nullptr : weights_.data(),
            .means = weights_.empty(),
            .with_own = true};
  }

 private:
  void append(std::span<const uint32_t> sources);
  void end_sum() { offsets_.push_back(edge_offset(nodes_.size() - targets_)); }

  const BatchSpec& spec_;
  size_t count_;
  size_t targets_ = 0;
  Buffer<graph::NodeId> nodes_;
  Buffer<int32_t> offsets_;
  Buffer<float> weights_;
  std::vector<graph::Share> runs_;  ///< By the model's relation: its edges among the target's.
};

}  // namespace drover::data
