#pragma once

#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>

#include "dist-runtime/train/learner/head.hpp"
#include "dist-runtime/train/learner/learner.hpp"
#include "dist-runtime/train/models/piecewise.hpp"
#include "drover/operators.hpp"

namespace drover::train {

/// A model, with what Drover puts around it: its input rows, a projection of those for each node
/// type where there are several, and the task's head.
class Network {
 public:
  struct Parameter {
    std::string name;
    at::Tensor values;
    bool optional = false;  ///< A saved model may lack it.
  };

  Network(const ModelFactory& make_model, Head& head, const LearnerSpec& spec, at::Device device);

  /// In the order in which a step uses them.
  const std::vector<Parameter>& parameters() const { return parameters_; }
  data::BatchNeeds needs(size_t layer) const;

  at::ScalarType precision() const { return precision_; }
  void set_training(bool on);

  void push_hot_rows(int64_t count, int64_t width);
  void pop_hot_rows() { hot_.pop_back(); }
  bool has_hot_rows() const { return !hot_.empty(); }
  void set_hot_rows(int64_t first, std::span<float> rows);

  /// Runs the layers that the batch has, the first of which is the model's `layer`. `embedded` has
  /// the inputs' embeddings, or is undefined. `last_input` gets the rows that the last layer takes.
  at::Tensor forward(const data::Batch& batch, const TensorViewer& view, const at::Tensor& embedded,
                     size_t layer, Key key, at::Tensor* last_input = nullptr) const;
  bool takes_pieces() const;
  /// Merges a piece of a hub's edges into `so_far`. For the last piece, returns the layer's output.
  at::Tensor forward_piece(const data::Batch& batch, const TensorViewer& view,
                           const at::Tensor& embedded, size_t layer, HubPiece piece,
                           Partial& so_far) const;
  /// A layer's output; the last layer's in the labels' units.
  at::Tensor in_label_units(size_t layer, const at::Tensor& out) const;

 private:
  at::Tensor add(std::string name, const at::Tensor& values);
  at::Tensor payload_rows(const data::Batch& batch, const TensorViewer& view) const;
  at::Tensor projected_rows(const data::Batch& batch, const TensorViewer& view,
                            const at::Tensor& embedded) const;
  at::Tensor input_rows(const data::Batch& batch, const TensorViewer& view,
                        const at::Tensor& embedded) const;
  /// What a model that promises means_only makes of the rows.
  at::Tensor aggregate(const at::Tensor& rows, const Block& block) const;

  const Head& head_;
  LearnerSpec spec_;
  at::Device device_;
  at::ScalarType precision_;
  std::shared_ptr<Model> model_;
  Block summed_;  ///< Goes with rows that have been aggregated.
  std::vector<std::pair<at::Tensor, at::Tensor>>
      projections_;  ///< By node type: weight, if any, and bias.

  std::vector<Parameter> parameters_;
  std::vector<at::Tensor> hot_;
};

}  // namespace drover::train
