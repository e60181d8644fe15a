#pragma once

#include "catalog/train_spec.hpp"
#include "dist-runtime/train/learner/head.hpp"

namespace drover::train {

/// The base of the heads that learn labels. For the labels of edges it has the decoder, which is a
/// hidden layer over both ends' rows, their product, and the edge's own features.
class LabelsHead : public Head {
 public:
  /// Gives the head a decoder, if the task is of edges. `own_features` is the number of an edge's.
  void decode_edges(const catalog::TrainSpec& train, size_t own_features);

  void make_parameters(const AddParameter& add) override;
  at::Tensor decode(const at::Tensor& out, const data::Batch& batch,
                    const TensorViewer& view) const final;

 private:
  std::vector<std::pair<std::string, at::Tensor>> decoder_;  ///< Two weights, each with its bias.
};

}  // namespace drover::train
