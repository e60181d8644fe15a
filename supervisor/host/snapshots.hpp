#pragma once

#include "base/files.hpp"

namespace drover::supervisor {

/// Builds a workspace's snapshot at `destination`, which appears whole and is never replaced.
/// `store` keeps the files of earlier snapshots by their hashes, so that only new ones travel.
///
/// The first frame on stdin lists the snapshot, and is answered with the hashes that are wanted.
/// Those files follow in pieces, each under its hash, and each piece is answered.
void receive_snapshot(const fs::path& store, const fs::path& destination);

}  // namespace drover::supervisor
