#include "base/mapping.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/error.hpp"
#include "base/units.hpp"

namespace drover {

Mapping::Mapping(int fd, Access access, std::string_view name) {
  struct stat status{};
  if (fstat(fd, &status) != 0) fail_errno("cannot examine {}", name);
  const auto size = static_cast<size_t>(status.st_size);
  if (size == 0) return;
  const int protection = access == Access::write ? PROT_READ | PROT_WRITE : PROT_READ;
  void* address = mmap(nullptr, size, protection, MAP_SHARED, fd, 0);
  if (address == MAP_FAILED) fail_errno("cannot map {}", name);
  bytes_ = {static_cast<std::byte*>(address), size};
}

Mapping::~Mapping() {
  if (!bytes_.empty()) munmap(bytes_.data(), bytes_.size());
}

void reserve(int fd, size_t bytes, std::string_view name, const std::function<void()>& beat) {
  for (size_t done = 0; done < bytes; done += gib) {
    const auto piece = static_cast<off_t>(std::min(bytes - done, gib));
    int code = EINTR;
    while (code == EINTR) code = posix_fallocate(fd, static_cast<off_t>(done), piece);
    if (code != 0) {
      throw system_failure(code, strf("cannot reserve {} for {}", format_size(bytes), name));
    }
    beat();
  }
}

}  // namespace drover
