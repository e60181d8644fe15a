#pragma once

#include "base/files.hpp"
#include "protocol/runtime.hpp"

namespace drover::client {

/// Moves finished results out of the job's directory, which is removed when the supervisor exits,
/// to a directory on the same disk where they stay until the launcher has downloaded them.
inline void move_to_outgoing(std::span<protocol::ResultFile> files, const fs::path& directory) {
  for (protocol::ResultFile& file : files) {
    make_directories(directory);
    fs::permissions(directory, fs::perms::owner_all);
    const fs::path path = directory / fs::path(file.path).filename();
    fs::rename(file.path, path);
    file.path = path;
  }
}

}  // namespace drover::client
