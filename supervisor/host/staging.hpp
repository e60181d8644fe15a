#pragma once

// The copies of graphs, models and the runtime that a host keeps under its scratch directory. A
// file is NAME.partial until its checksum has been verified.

#include "base/files.hpp"
#include "protocol/control.hpp"

namespace drover::supervisor {

/// Uses the artifact in place, if the host has all the files that it needs there. Otherwise lists
/// the files that the host's copy lacks.
protocol::Staging find_artifact(const protocol::Artifact& needs, const fs::path& scratch);

/// Returns a problem if the missing files will not fit on the disk.
std::optional<protocol::Problem> check_room(std::span<const protocol::Staging> stagings,
                                            const fs::path& scratch);

/// Keeps `drover clean`, from any machine, away from a copy for as long as the descriptor is open.
/// Returns no descriptor if the copy is not there, or its file system has no locks.
Fd hold_copy(const fs::path& copy);
/// Whether some job holds the copy that `path` is, or is a folder of.
bool is_held(const fs::path& path);

/// For a coordinator's host: reads a Prepare from stdin, and answers for its artifacts alone.
void locate_artifacts(const fs::path& scratch);

/// Receives files on stdin, as protocol/copy.hpp describes, until the input ends. Hosts and jobs
/// that share the directory may receive at the same time.
void receive_files(const fs::path& directory);

}  // namespace drover::supervisor
