#pragma once

#include <fcntl.h>

#include "base/units.hpp"

namespace drover {

/// Limits a file's dirty pages. Left to itself the kernel lets them fill the memory, which under a
/// cgroup's limit can get the writer killed, and makes a later fsync long and silent.
class WriteBehind {
 public:
  /// With no descriptor it does nothing.
  WriteBehind() = default;
  explicit WriteBehind(int fd, uint64_t backlog = 16 * mib) : fd_(fd), backlog_(backlog) {}

  bool has_file() const { return fd_ >= 0; }

  /// Counts written bytes. After each half backlog, waits for the previous writeback and starts the
  /// next.
  void note(uint64_t bytes) {
    pending_ += bytes;
    if (fd_ < 0 || pending_ < backlog_ / 2) return;
    pending_ = 0;
    sync_file_range(fd_, 0, 0, SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE);
  }

 private:
  int fd_ = -1;
  uint64_t backlog_ = 0;
  uint64_t pending_ = 0;
};

}  // namespace drover
