#pragma once

#include "protocol/transfer.hpp"

namespace drover::launcher {

/// What a snapshot of the workspace is made from. Its paths are absolute.
struct SnapshotSource {
  std::string directory;     ///< Empty if there is nothing to make one from.
  std::string store;         ///< Where hosts keep this workspace's files, under their scratch.
  bool is_snapshot = false;  ///< The directory is one already, and all of it is taken.
  std::vector<std::string> excluded;  ///< What travels in another way, or not at all.
  std::vector<std::string> included;  ///< Files that the job needs, even if they are ignored.
  std::string refusal;  ///< Why the launch machine could not make one for its coordinator.
};

/// The workspace as it was at one moment. It is held in memory, so that every attempt gets the
/// same.
struct Snapshot {
  static constexpr uint64_t most_bytes = 256 * mib;
  static constexpr size_t most_files = 20'000;

  std::vector<protocol::SnapshotEntry> entries;
  std::map<std::string, std::string> contents;  ///< By hash.
  std::vector<std::string> private_keys;        ///< The files that were left out for being such.
};

/// Honours .gitignore and .droverignore. Throws if the rest is too large, and names the largest.
Snapshot take_snapshot(const SnapshotSource& source);

}  // namespace drover::launcher
