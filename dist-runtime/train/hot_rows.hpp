#pragma once

#include "dist-runtime/train/rank.hpp"

namespace drover::train {

/// Some nodes' input rows for one layer, on the rank's GPU for as long as this lives. A later
/// HotRows takes its place, and must end first.
class HotRows {
 public:
  /// Has the samplers bring the rows of `nodes`, which are in ascending order. `batches` is that of
  /// the batches that will refer to them.
  HotRows(const Rank& rank, const data::BatchSpec& batches, std::span<const graph::NodeId> nodes);
  HotRows(const HotRows&) = delete;
  HotRows& operator=(const HotRows&) = delete;
  ~HotRows() { learner_.pop_hot_rows(); }

  /// For StreamArrays::hot.
  std::span<std::byte> set() { return set_; }

  /// The batches that a GPU takes in place of these. It gathers plain means, and no other sums.
  static data::BatchSpec for_gpu(data::BatchSpec batches) {
    if (batches.payload == data::Payload::aggregated &&
        (batches.degrees || batches.relations || batches.input_block)) {
      batches.payload = data::Payload::rows;
      batches.input_block = false;
    }
    return batches;
  }
  /// Whether such batches can refer to hot rows.
  static bool suit(const data::BatchSpec& batches) {
    return batches.payload == data::Payload::rows || batches.payload == data::Payload::aggregated;
  }
  /// How many of their rows the GPU has room for now.
  static uint64_t capacity(const Rank& rank, const data::BatchSpec& batches);

 private:
  Learner& learner_;
  std::vector<std::byte> set_;
};

/// The nodes whose features the rank's training is likeliest to need, as many as are worth loading.
std::vector<graph::NodeId> choose_training_nodes(const Rank& rank, const data::BatchSpec& batches);

}  // namespace drover::train
