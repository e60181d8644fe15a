#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "dist-runtime/batch/batch.hpp"
#include "dist-runtime/kernels/random.hpp"
#include "dist-runtime/models/group.hpp"

namespace drover {

class Model;

struct NamedArray {
  std::string name;
  std::vector<int64_t> shape;
  std::vector<float> values;
};

struct LearnerSpec {
  double lr = 0;
  double weight_decay = 0;
  int threads = 1;
};

/// Sums over the examples of all ranks.
struct Totals {
  double loss = 0;
  double correct = 0;
};

/// Trains a model to classify nodes, with Adam, in step with the other ranks. It is all that the
/// rest of the trainer sees of LibTorch.
class Learner {
 public:
  Learner(std::shared_ptr<Model> model, const LearnerSpec& spec, Group& group);
  ~Learner();

  Payload payload() const;

  /// Computes this rank's share of the gradient: its examples' sum over the global batch's size.
  /// The batch is not read after this.
  void compute_gradient(const Batch& batch, Key dropout_key);
  /// Sums the shares of all ranks, and updates the weights.
  void update();
  /// Since the last call.
  Totals take_totals();

  /// One layer's output, without dropout, for a batch of one hop. Valid until the next call.
  std::span<const float> infer(size_t layer, const Batch& batch);

  std::vector<NamedArray> weights() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace drover
