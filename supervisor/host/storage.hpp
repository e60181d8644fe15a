#pragma once

// The files that outlive a job on a host's disks.

#include "base/files.hpp"
#include "protocol/control.hpp"

namespace drover::supervisor {

/// Makes a leading "~" this host's home.
std::string expand_home(std::string path);

/// What a job's directory, SCRATCH/jobs/JOB.N, says of the job's other places on the host.
struct JobPlaces {
  fs::path directory;

  fs::path scratch() const { return directory.parent_path().parent_path(); }
  fs::path snapshot() const {
    return scratch() / protocol::workspaces_directory / directory.stem();
  }
  fs::path outputs() const {
    return scratch() / protocol::outputs_directory / directory.filename();
  }
  fs::path fence() const { return scratch() / protocol::fences_directory / directory.stem(); }
  /// The number of some other host whose directory for this job is seen here.
  std::optional<size_t> find_neighbour() const;
};

protocol::Disk describe_disk(const fs::path& directory);

/// Creates the job's checkpoint directory. Returns a problem if it cannot be written.
std::optional<protocol::Problem> make_checkpoint_dir(const fs::path& checkpoint_dir);

/// Creates an unnamed file in the directory, which is gone with its last descriptor.
Fd make_nameless_file(const fs::path& directory);

/// Removes unfinished uploads of the supervisor beside this program: any that has been idle for a
/// minute, and the upload of `owner`, which is the name of a job's directory.
void remove_abandoned_uploads(const std::string& owner);

/// Reads from stdin how much of each file the launcher has, and sends the rest of the directory.
void send_tree(const fs::path& directory);
/// The same for a job's outputs, which first take in what it has written into its snapshot.
void send_outputs(const fs::path& directory);

enum class Removal {
  none,
  fetched,  ///< A snapshot that has the only copy of a job's files stays, and is answered "kept".
  all,
};

/// Takes a path from each line of stdin, and answers with a line that has the bytes under it. A
/// copy that a job holds is left alone, and counts as 0 bytes.
void measure_paths(Removal removal);

}  // namespace drover::supervisor
