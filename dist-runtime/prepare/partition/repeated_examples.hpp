#pragma once

#include "dist-runtime/prepare/ingest/input_graph.hpp"

namespace drover::prepare {

/// Finds held-out examples that equal a training example in their ends, time, label and features.
/// The event may really have happened twice, so they get a warning and stay.
class RepeatedExamples {
 public:
  explicit RepeatedExamples(Workspace& workspace) : workspace_(workspace), training_(workspace) {}

  void add(const EdgeRow& row, EdgeValues values);
  void warn();

 private:
  /// Only so many are checked, which bounds the memory.
  static constexpr size_t most_held_out = 1'000'000;

  Workspace& workspace_;
  Spill<uint64_t> training_;  ///< Hashes.
  std::vector<uint64_t> held_out_;
};

}  // namespace drover::prepare
