#pragma once

#include "dist-runtime/client/checkpoint/checkpoints.hpp"
#include "dist-runtime/client/session.hpp"

namespace drover::client {

/// Tracks a trainer's position, and decides when to checkpoint. All ranks make each call together.
class TrainingState {
 public:
  /// Why the ranks pause between two steps. These are bits.
  enum Reason : uint8_t { checkpoint_due = 1, checkpoint_asked = 2, stop_asked = 4 };

  struct Options {
    int batch_size = 0;
    Timeout checkpoint_every;
    uint64_t checkpoint_steps = 0;  ///< 0: never.
  };

  TrainingState(Session& session, Collectives& group, Options options);

  Position& position() { return position_; }
  const Position& position() const { return position_; }
  /// Whether the last checkpoint has the present position.
  bool is_saved() const { return saved_; }

  /// Restores the position and the shards from the job's last checkpoint. Returns the model's
  /// bytes; none if the job has no checkpoint. An epoch that was batched differently starts again.
  std::optional<std::string> restore(std::span<const CheckpointShard> shards,
                                     std::vector<std::string>& warnings);
  /// Tells the launcher the position from which the job resumes.
  void report_restored(std::vector<std::string> warnings) const;

  /// From here until end(), a trainer that is told to stop has work to save first.
  void begin();
  void count_step();
  /// Before a step: this rank's own reasons. They count once all ranks have heard of them.
  uint8_t take_reasons();
  /// After a step: the reasons that all ranks know of without being told.
  uint8_t scheduled_reasons() const;
  void count_epoch();
  /// Writes a checkpoint, and reports it. Only rank 0's `model` is used.
  void save(uint8_t reasons, std::string model, std::span<const CheckpointShard> shards);
  void end() const;

 private:
  bool is_first() const { return session_.info().self.number == 0; }
  void schedule_checkpoint();

  Session& session_;
  Options options_;
  Checkpoints checkpoints_;
  Position position_;
  Instant next_checkpoint_;
  bool saved_ = false;
};

}  // namespace drover::client
