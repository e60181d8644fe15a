#pragma once

#include "dist-runtime/client/embedding_files.hpp"
#include "dist-runtime/client/training_state.hpp"
#include "dist-runtime/train/hot_rows.hpp"
#include "dist-runtime/train/inference/evaluation.hpp"

namespace drover::train {

/// One rank's loop over the epochs. Rank 0 reports for the job.
class Training {
 public:
  /// Restores the job's last checkpoint, if there is one. All ranks do so together.
  explicit Training(const Rank& rank);

  /// Returns when it has told the launcher of its results, or was told to stop and has written a
  /// checkpoint.
  void run();

 private:
  void restore();
  void open_stream();
  void train_and_save();
  /// False if it stopped early.
  bool train_epoch(protocol::EpochReport& report);
  /// Returns the reasons to pause that all ranks have agreed on.
  uint8_t step();
  /// Adds what the learner has summed to the epoch's totals.
  void collect();
  /// The costs of the epoch that began at `start`, summed over all ranks.
  protocol::EpochCosts sum_costs(Instant start, uint64_t collective_microseconds);
  /// False if it stopped early.
  bool evaluate(protocol::EpochReport& report);
  /// Makes the best model's score one of this job's eval_fanout, which may differ from its
  /// checkpoint's. False if it stopped early.
  bool rescore_best();
  void checkpoint(uint8_t reasons);
  protocol::Finished save_results();

  const Rank& rank_;
  Evaluation evaluation_;
  client::EmbeddingFiles embeddings_;
  client::TrainingState state_;
  client::Position& position_ = state_.position();
  std::optional<HotRows> hot_;
  std::unique_ptr<client::BatchStream> batches_;
  std::vector<client::NamedArray> best_;
  Instant next_report_;

  // The waiting time and the traffic of the current epoch.
  Clock::duration waited_{};
  data::Traffic traffic_;
};

}  // namespace drover::train
