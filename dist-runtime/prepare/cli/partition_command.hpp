#pragma once

#include "dist-runtime/prepare/cli/partition.hpp"

namespace drover::prepare {

struct PartitionCommand {
  PartitionOptions options;
  std::string out;
  bool force = false;
  std::optional<uint64_t> memory;
};

/// `drover partition`: shows progress on stderr, and returns the summary for stdout.
std::string run_partition(const PartitionCommand& command);

}  // namespace drover::prepare
