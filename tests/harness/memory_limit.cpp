#include "tests/harness/memory_limit.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/memory.hpp"
#include "base/text.hpp"

namespace drover::testing {
namespace {

bool set(const std::string& file, std::string_view value) {
  const Fd fd(open(file.c_str(), O_WRONLY | O_CLOEXEC));
  return write(fd.get(), value.data(), value.size()) > 0;
}

}  // namespace

MemoryLimit::MemoryLimit(uint64_t bytes) {
  const auto own = MemoryFiles(ProcFs()).cgroup_of(getpid());
  if (!own) return;
  directory_ = strf("{}/drover-{}", own->directory, random_hex(8));
  if (mkdir(directory_.c_str(), 0755) != 0) return;
  const bool first = own->version == 1;
  works_ =
      set(directory_ + (first ? "/memory.limit_in_bytes" : "/memory.max"), std::to_string(bytes));
  set(directory_ + (first ? "/memory.swappiness" : "/memory.swap.max"), "0");
}

MemoryLimit::~MemoryLimit() {
  // A process that is exiting can be neither moved nor ignored, for a moment.
  for (const Instant deadline = Clock::now() + 10s;
       rmdir(directory_.c_str()) != 0 && errno == EBUSY && Clock::now() < deadline;) {
    const std::string members = try_read_file(directory_ + "/cgroup.procs").value_or("");
    for (const std::string_view pid : lines(members)) set(directory_ + "/../cgroup.procs", pid);
  }
}

void MemoryLimit::add(pid_t pid) const {
  if (!set(directory_ + "/cgroup.procs", std::to_string(pid))) {
    fail_errno("cannot move {} into {}", pid, directory_);
  }
}

}  // namespace drover::testing
