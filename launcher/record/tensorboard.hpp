#pragma once

#include "base/files.hpp"
#include "launcher/record/facts.hpp"

namespace drover::launcher {

/// Writes a job's metrics as TensorBoard's events. The file, and its directory, appear with the
/// first of them.
class TensorBoardWriter {
 public:
  static constexpr const char* file_name = "events.out.tfevents.drover";

  /// `metric` is the built-in trainer's.
  TensorBoardWriter(fs::path directory, std::string metric)
      : directory_(std::move(directory)), metric_(std::move(metric)) {}

  /// Passes over a fact that has no metrics.
  void add(const Entry& entry);

 private:
  fs::path directory_;
  std::string metric_;
  Fd file_;
};

}  // namespace drover::launcher
