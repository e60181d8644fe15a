#pragma once

#include "base/files.hpp"

namespace drover::launcher {

/// Keeps other launchers away from a directory for as long as this launcher lives. It locks a file,
/// and removes the file when destroyed. Where the file system has no locks, every claim is granted.
class Claim {
 public:
  /// Throws `refusal` if another launcher holds the claim.
  Claim(fs::path file, const std::string& refusal);
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;
  ~Claim() { remove_tree(file_); }

  /// The lock files for a directory of results, and for a checkpoint directory on the hosts.
  static fs::path for_output(const fs::path& directory);
  static fs::path for_checkpoints(const std::string& checkpoint_dir);
  /// Removes the lock file of a launcher that was killed.
  static void remove_if_abandoned(const fs::path& file);

 private:
  fs::path file_;
  Fd lock_;
};

}  // namespace drover::launcher
