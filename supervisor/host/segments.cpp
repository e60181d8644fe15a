#include "supervisor/host/segments.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "base/files.hpp"
#include "base/format.hpp"
#include "base/text.hpp"

namespace drover::supervisor {
namespace {

std::string path_of(const Segment& segment) {
  return std::string(shm_folder) + segment.name;
}

/// The segments that this user owns.
std::set<Segment> list_segments() {
  std::set<Segment> segments;
  for (std::string& name : list_directory(shm_folder)) {
    Segment segment{.name = std::move(name)};
    struct stat status{};
    if (lstat(path_of(segment).c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
        status.st_uid == geteuid() && !contains(segment.name, "\n")) {
      segment.inode = status.st_ino;
      segments.insert(std::move(segment));
    }
  }
  return segments;
}

}  // namespace

SegmentClaims::SegmentClaims() : earlier_(list_segments()) {}

bool SegmentClaims::update(const ProcFs& proc, const std::function<std::vector<pid_t>()>& pids) {
  std::set<Segment> fresh = list_segments();
  bool changed =
      std::erase_if(claimed_, [&](const Segment& old) { return !fresh.contains(old); }) > 0;
  std::erase_if(fresh, [&](const Segment& segment) {
    return earlier_.contains(segment) || claimed_.contains(segment);
  });
  if (fresh.empty()) return changed;

  std::set<uint64_t> held;
  std::set<std::string> registrations;
  for (const pid_t pid : pids()) {
    for (const uint64_t inode : proc.inodes_held(pid, shm_folder)) held.insert(inode);
    // The OpenMP of Intel and of LLVM writes this file, and holds it only for a moment.
    registrations.insert(strf("__KMP_REGISTERED_LIB_{}_{}", pid, getuid()));
    seen_pids_.insert(pid);
  }
  // PyTorch names a file after its creator, which unlinks it a moment later unless it is killed.
  const auto is_abandoned = [&](const Segment& segment) {
    const auto parts = split(segment.name, '_');
    const auto creator =
        parts.size() > 2 && parts[0] == "torch" ? parse_number<pid_t>(parts[1]) : std::nullopt;
    if (!creator || !seen_pids_.contains(*creator)) return false;
    const auto process = proc.stat(*creator);
    return !process || process->state == 'Z';
  };
  for (const Segment& segment : fresh) {
    if (held.contains(segment.inode) || registrations.contains(segment.name) ||
        is_abandoned(segment)) {
      changed |= claimed_.insert(segment).second;
    }
  }
  return changed;
}

std::vector<std::string> remove_segments(const std::set<Segment>& segments) {
  std::vector<std::string> removed;
  if (segments.empty()) return removed;
  for (const Segment& segment : list_segments()) {
    if (segments.contains(segment) && unlink(path_of(segment).c_str()) == 0) {
      removed.push_back(segment.name);
    }
  }
  return removed;
}

}  // namespace drover::supervisor
