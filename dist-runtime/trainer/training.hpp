#pragma once

#include "dist-runtime/batch/pipeline.hpp"
#include "dist-runtime/checkpoint/checkpoints.hpp"
#include "dist-runtime/trainer/embedding_files.hpp"
#include "dist-runtime/trainer/evaluator.hpp"

namespace drover {

/// One rank's loop over the epochs. Rank 0 reports for the job.
class Training {
 public:
  /// Takes up the job's last checkpoint, if there is one. All ranks do so together.
  explicit Training(const Rank& rank);

  Ring::Beginning beginning() const;

  /// Until it has told the launcher of its results, or was told to stop and has written a
  /// checkpoint.
  void run(Pipeline& batches);

 private:
  /// What ranks may want between two steps.
  enum Wish : uint8_t { due = 1, asked = 2, stop = 4 };

  void restore();
  /// False if it stopped early.
  bool train_epoch(Pipeline& batches, EpochReport& report);
  void step(Pipeline& batches);
  /// Returns what all ranks have agreed to do now.
  uint8_t confer();
  /// Adds what the learner has summed to the epoch's totals.
  void collect();
  /// Over all ranks, of the epoch that began then.
  EpochCosts sum_costs(Instant start, uint64_t collective_microseconds);
  /// False if it stopped early.
  bool evaluate(EpochReport& report);
  void checkpoint(uint8_t wishes);
  Finished save_results();
  void rest() const;

  const Rank& rank_;
  Schedule schedule_;
  Evaluator evaluator_;
  EmbeddingFiles embeddings_;
  Checkpoints checkpoints_;

  Position position_;
  std::vector<NamedArray> best_;
  uint64_t batches_taken_ = 0;
  Instant next_report_;
  Instant next_checkpoint_;
  bool saved_ = false;  ///< Whether the last checkpoint has the present position.
  // Of this epoch.
  Clock::duration waited_{};
  Traffic traffic_;
};

}  // namespace drover
