#pragma once

#include "tests/harness/program.hpp"

namespace drover::testing {

/// A memory cgroup below this process's own, so that a real OOM kill harms nothing else.
class MemoryLimit {
 public:
  explicit MemoryLimit(uint64_t bytes);
  MemoryLimit(const MemoryLimit&) = delete;
  MemoryLimit& operator=(const MemoryLimit&) = delete;
  /// Moves whoever is still inside back out.
  ~MemoryLimit();

  /// False if this process may not make one.
  bool works() const { return works_; }
  /// Its later children are inside too.
  void add(pid_t pid) const;
  /// What the kernel could not reclaim of its members' memory, now.
  uint64_t used() const;

 private:
  std::string directory_;
  bool first_version_ = false;
  bool works_ = false;
};

}  // namespace drover::testing
