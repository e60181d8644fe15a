#pragma once

#include <memory>
#include <optional>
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

namespace drover {

class Head;

struct LearnerSpec {
  ModelSpec model;
  TrainSpec train;
  std::vector<int64_t> features;  ///< Their width, by node type.
  int threads = 1;
  std::optional<int> gpu;  ///< The group must have been given it.
  bool bf16_rows = false;  ///< On a GPU. Weights and sums stay in fp32.
  size_t bucket_bytes = 256 << 10;
};

/// Sums over the examples of all ranks.
struct Totals {
  double loss = 0;
  double score = 0;  ///< As BatchLoss has it.
};

/// One of the batches into which a hub's edges are cut.
struct HubPiece {
  uint64_t edges = 0;
  bool first = false;
  bool last = false;
};

/// Trains a model with Adam, in step with the other ranks. On a GPU, a step only queues work.
class Learner {
 public:
  /// The head must outlive it.
  Learner(const ModelFactory& make_model, Head& head, const LearnerSpec& spec, Group& group);
  ~Learner();

  /// Of a batch that the layer is the first to see.
  BatchNeeds needs(size_t layer) const;

  /// Makes room, where the model computes, for the rows that batches with references leave out.
  void reserve_hot_rows(int64_t count, int64_t width);
  uint64_t hot_element_bytes() const;
  /// Fills the next of them.
  void add_hot_rows(std::span<float> rows);

  /// Computes this rank's share of the gradient, its examples' sum over the global batch's size,
  /// and begins to sum the shares. The batch lies where the model computes, and is not read after
  /// this. `embedded` has its inputs' embeddings, if there are any, in the host's memory.
  void compute_gradient(const Batch& batch, Key dropout_key, std::span<float> embedded = {});
  /// The share's gradient of those embeddings, which makes the host wait for it.
  std::span<const float> embedding_gradient();
  /// Updates the weights, once the shares are summed.
  void update();
  /// Since the last call. It waits for the steps that are queued.
  Totals take_totals();

  /// One layer's output, without dropout, for a batch of one hop in the host's memory. Valid until
  /// the next call.
  std::span<const float> infer(size_t layer, const Batch& batch, std::span<float> embedded = {});

  /// Whether the next works, which it does for the built-in models and with means_only.
  bool infers_in_pieces() const;
  /// As infer(), for one target whose edges come in several batches. The last returns its row.
  std::span<const float> infer_piece(size_t layer, const Batch& batch, std::span<float> embedded,
                                     HubPiece piece);
  /// Gives back the memory of the steps or layers so far, since what follows needs other sizes.
  void release_memory();

  std::vector<NamedArray> weights() const;
  /// Adam's, as "first.NAME" and "second.NAME".
  std::vector<NamedArray> moments() const;
  /// Takes the weights from the arrays, and after some steps the moments too. Throws if one is
  /// absent, or has another shape.
  void load(std::span<const NamedArray> arrays, uint64_t steps);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace drover
