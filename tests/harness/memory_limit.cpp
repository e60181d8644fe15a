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
  const bool first = first_version_ = own->version == 1;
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

uint64_t MemoryLimit::used() const {
  const std::string stat = read_file(directory_ + "/memory.stat");
  const auto number = [&](const char* key) { return keyed_number(stat, key).value_or(0); };
  const uint64_t kernel =
      first_version_
          ? parse_number<uint64_t>(
                trim(try_read_file(directory_ + "/memory.kmem.usage_in_bytes").value_or("")))
                .value_or(0)
          : number("kernel");
  return number(first_version_ ? "rss" : "anon") + number("shmem") + kernel;
}

void MemoryLimit::add(pid_t pid) const {
  if (!set(directory_ + "/cgroup.procs", std::to_string(pid))) {
    fail_errno("cannot move {} into {}", pid, directory_);
  }
}

}  // namespace drover::testing
