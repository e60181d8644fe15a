#pragma once

// A script that knows nothing of Drover saves its model in its working directory. Where that is a
// snapshot, nobody would look for the file there, and `drover clean` would remove it.

#include "supervisor/host/storage.hpp"

namespace drover::supervisor {

/// The file in a snapshot that lists what the launcher sent.
inline constexpr const char* snapshot_manifest = ".drover-snapshot";

/// Moves the files that the job has made or changed in its snapshot to `workspace/` among its
/// outputs. A top-level file or folder that is too large stays, and is named in a note there.
void move_written_files(const JobPlaces& places, const std::function<void()>& stay_busy);

/// Whether the path is a snapshot that still has something that was too large.
bool has_unfetched_files(const fs::path& snapshot);

}  // namespace drover::supervisor
