#pragma once

// What a job takes over from the job that it resumes. It is kept in the job's record.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace drover::launcher {

/// What decides a job's result, mostly under the cluster file's keys. It leaves out where and how
/// fast the job runs.
using Fingerprint = std::map<std::string, std::string>;

/// The values that "auto" chose for a host and that affect the result's last bits.
struct Choice {
  int threads = 1;
  uint64_t cache_limit = 0;
};

struct Lineage {
  std::optional<std::string> resumed_from;
  /// The job's checkpoints go to `root`/`owner`.
  std::string root;
  std::string owner;                 ///< Empty: the job itself.
  std::vector<std::string> earlier;  ///< Directories that it only reads, the newest first.
  int attempts_before = 0;           ///< Other jobs' attempts in the same directory.
  std::optional<uint64_t> saved_step;

  std::string directory(const std::string& job) const {
    return root + "/" + (owner.empty() ? job : owner);
  }
};

}  // namespace drover::launcher
