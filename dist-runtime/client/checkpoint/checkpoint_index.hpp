#pragma once

// How checkpoints are named and described. docs/recovery.md specifies the format.

#include "base/files.hpp"
#include "protocol/job_layout.hpp"

namespace drover::client {

/// How far training has come.
struct Position {
  uint64_t steps = 0;  ///< Since the job's start.
  int epochs = 0;      ///< Finished, with their evaluation.
  // Progress within the current, unfinished epoch.
  uint32_t step = 0;
  double loss = 0;
  double correct = 0;
  double seconds = 0;
  // The rank count and batch size that `step` was counted with.
  int ranks = 0;
  int batch_size = 0;

  catalog::Score best;
  int stale = 0;  ///< The number of evaluations since the best one.
  /// With which `best` was scored; empty if that is not known.
  std::vector<int> eval_fanout;

  /// Goes back to before the first step of the epoch that follows the finished ones.
  void rewind_epoch() {
    step = 0;
    loss = correct = seconds = 0;
  }
};

struct CheckpointFile {
  std::string name;
  uint64_t size = 0;
  std::string hash;
  std::string host;  ///< The host that wrote it; empty if every host has the file.
};

/// A checkpoint's manifest. It is written last, so its presence means that the checkpoint was
/// committed.
struct CheckpointIndex {
  static constexpr int current_version = 1;
  static constexpr const char* file_name = "checkpoint.json";

  int version = current_version;
  std::string graph;
  Position position;
  std::vector<CheckpointFile> files;  ///< The model's file comes first.
};

std::string to_text(const CheckpointIndex& index);
/// Throws if the index is damaged, or from a later release.
CheckpointIndex parse_checkpoint_index(std::string_view text);

/// A checkpoint's directory, "GENERATION.SERIAL-step-STEP". Later ones compare greater.
struct CheckpointName {
  int generation = 0;
  int serial = 0;
  uint64_t step = 0;

  static std::optional<CheckpointName> parse(std::string_view text);
  std::string text() const;
  auto operator<=>(const CheckpointName&) const = default;
};

/// The checkpoints in a checkpoint directory, committed or not.
std::vector<CheckpointName> list_checkpoints(const fs::path& checkpoint_dir);

}  // namespace drover::client
