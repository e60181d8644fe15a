#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/random.hpp"
#include "catalog/train_spec.hpp"
#include "dist-runtime/client/checkpoint/named_array.hpp"
#include "dist-runtime/data/batch/batch.hpp"
#include "dist-runtime/data/batch/batch_needs.hpp"
#include "dist-runtime/train/collectives/group.hpp"
#include "drover/trainer.hpp"

namespace drover::train {

class Gpu;
class Head;

struct LearnerSpec {
  ModelSpec model;
  catalog::TrainSpec train;
  std::vector<int64_t> features;  ///< The feature width of each node type.
  bool projects = false;          ///< See catalog::projects_inputs().
  int threads = 1;
  Gpu* gpu = nullptr;      ///< Group::add_gpu() must have been called for it.
  bool bf16_rows = false;  ///< On a GPU. Weights and sums stay in fp32.
  size_t bucket_bytes = 256 << 10;
};

/// Sums over the examples of all ranks.
struct Totals {
  double loss = 0;
  double score = 0;  ///< See BatchLoss::score.
};

/// One of the batches into which a hub's edges are cut.
struct HubPiece {
  uint64_t edges = 0;
  bool first = false;
  bool last = false;
};

/// Where the bytes of a batch are.
enum class BatchPlace { host, device };

/// Trains a model with Adam, in step with the other ranks. On a GPU, a step only queues work.
class Learner {
 public:
  /// `head` must outlive the learner.
  Learner(const ModelFactory& make_model, Head& head, const LearnerSpec& spec, Group& group);
  ~Learner();

  /// What the model needs of a batch that starts at this layer.
  data::BatchNeeds needs(size_t layer) const;

  /// Allocates a table of hot rows on the model's device. Batches refer to the last such table.
  void push_hot_rows(int64_t count, int64_t width);
  void pop_hot_rows();
  bool has_hot_rows() const;
  uint64_t hot_element_bytes() const;
  /// Fills that table from row `first` on. `rows` is on the model's device.
  void set_hot_rows(int64_t first, std::span<float> rows);

  /// Computes this rank's share of the gradient (its examples' sum divided by the global batch
  /// size), and starts the all-reduce. The batch is on the model's device, and is not read after
  /// this. `embedded` has the inputs' embeddings, if there are any, in host memory. `votes` are
  /// flags for update() to return on all ranks.
  void compute_gradient(const data::Batch& batch, Key dropout_key, std::span<float> embedded = {},
                        uint8_t votes = 0);
  /// This rank's gradient of `embedded`. The host waits for it to be computed.
  std::span<const float> embedding_gradient();
  /// Updates the weights, once the ranks' gradients are summed. Returns Votes::count().
  uint8_t update();
  /// The totals since the last call. Waits for the steps that are queued.
  Totals take_totals();

  /// One layer's output, without dropout, for a batch of one hop. Valid until the next call.
  std::span<const float> infer(size_t layer, const data::Batch& batch,
                               std::span<float> embedded = {}, BatchPlace place = BatchPlace::host);

  struct Outputs {
    std::span<const float> out;     ///< A row for each example.
    std::span<const float> hidden;  ///< The last hidden layer's row for each seed, if there is one.
  };
  /// As infer(), through all layers and the task's decoder.
  Outputs infer_examples(const data::Batch& batch, std::span<float> embedded);

  /// Whether infer_piece() works, which it does for the built-in models and with means_only.
  bool infers_in_pieces() const;
  /// As infer(), for a target whose edges come in several batches. The last call returns its row.
  std::span<const float> infer_piece(size_t layer, const data::Batch& batch,
                                     std::span<float> embedded, HubPiece piece);
  /// Gives back the memory of the steps or layers so far, since what follows needs other sizes.
  void release_memory();

  std::vector<client::NamedArray> weights() const;
  /// Adam's moments, as "first.NAME" and "second.NAME".
  std::vector<client::NamedArray> moments() const;
  /// Loads the weights from the arrays. Throws if one is absent, or has another shape.
  void load_weights(std::span<const client::NamedArray> arrays);
  /// The same, and sets the optimizer to where it was after `steps`, by the moments among them.
  void load(std::span<const client::NamedArray> arrays, uint64_t steps);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace drover::train
