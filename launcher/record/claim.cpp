#include "launcher/record/claim.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "launcher/record/reader.hpp"

namespace drover::launcher {
namespace {

/// Returns no descriptor if another process holds the lock.
Fd try_lock(const fs::path& file) {
  for (;;) {
    Fd lock = open_file(file, O_RDWR | O_CREAT);
    if (flock(lock.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) return {};
    // The lock's last holder may have removed the file meanwhile.
    std::error_code gone;
    if (fs::equivalent(file, strf("/proc/self/fd/{}", lock.get()), gone)) return lock;
  }
}

}  // namespace

Claim::Claim(fs::path file, const std::string& refusal)
    : file_(std::move(file)), lock_(try_lock(file_)) {
  if (!lock_) throw Error(refusal);
}

fs::path Claim::for_output(const fs::path& directory) {
  return directory.parent_path() / strf(".{}.lock", directory.filename().native());
}

fs::path Claim::for_checkpoints(const std::string& checkpoint_dir) {
  return jobs_directory().parent_path() / strf("store-{}.lock", hash_bytes(checkpoint_dir));
}

void Claim::remove_if_abandoned(const fs::path& file) {
  if (!path_exists(file)) return;
  if (const Fd lock = try_lock(file)) remove_tree(file);
}

}  // namespace drover::launcher
