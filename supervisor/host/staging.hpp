#pragma once

// The copies of graphs, models and the runtime that a host keeps under its scratch directory. A
// file has its final name only once its checksum has been seen to be right; until then it is
// NAME.partial.

#include "base/files.hpp"
#include "protocol/control.hpp"

namespace drover {

/// Uses the artifact where it lies, if the host has all that it needs of it there. Otherwise says
/// what its copy lacks.
Staging find_artifact(const Artifact& needs, const fs::path& scratch);

/// It is a problem if what is lacking will not fit.
std::optional<Problem> check_room(std::span<const Staging> stagings, const fs::path& scratch);

/// Keeps `drover clean`, from any machine, away from a copy for as long as the descriptor is open.
/// There is none if the copy is not there, or its file system has no locks.
Fd hold_copy(const fs::path& copy);
/// Whether some job holds the copy that `path` is, or is a folder of.
bool is_held(const fs::path& path);

/// Takes files on stdin as protocol/copy.hpp says, until that ends. Hosts and jobs that share the
/// directory may do so at once.
void receive_files(const fs::path& directory);

}  // namespace drover
