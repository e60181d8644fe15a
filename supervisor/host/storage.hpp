#pragma once

// What jobs keep on a host's disks beyond their own lives.

#include "base/files.hpp"
#include "protocol/control.hpp"

namespace drover {

/// Makes a leading "~" this host's home.
std::string expand_home(std::string path);

Disk describe_disk(const fs::path& directory);

/// Makes the directory that outlives the job's attempts. It is a problem if it cannot be written.
std::optional<Problem> make_store(const fs::path& store);

/// A file in the directory that has no name, and so is gone with its last descriptor.
Fd make_nameless_file(const fs::path& directory);

/// Removes the unfinished uploads of the supervisor beside this program: those that nobody has
/// written to for a minute, and that of `owner`, which is a job's directory's name.
void remove_abandoned_uploads(const std::string& owner);

/// Takes a path from each line of stdin, and answers with a line that has the bytes under it. A
/// copy that a job holds is left alone, and counts as nothing.
void measure_paths(bool remove);

}  // namespace drover
