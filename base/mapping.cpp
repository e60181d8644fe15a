#include "base/mapping.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/error.hpp"
#include "base/units.hpp"

namespace drover {

namespace {

FileRegion whole_file(int fd, std::string_view name) {
  struct stat status{};
  if (fstat(fd, &status) != 0) fail_errno("cannot examine {}", name);
  return {.bytes = static_cast<size_t>(status.st_size)};
}

}  // namespace

Mapping::Mapping(int fd, Access access, std::string_view name)
    : Mapping(fd, access, name, whole_file(fd, name)) {}

Mapping::Mapping(int fd, Access access, std::string_view name, FileRegion region) {
  if (region.bytes == 0) return;
  const int protection = access == Access::write ? PROT_READ | PROT_WRITE : PROT_READ;
  void* address =
      mmap(nullptr, region.bytes, protection, MAP_SHARED, fd, static_cast<off_t>(region.offset));
  if (address == MAP_FAILED) fail_errno("cannot map {}", name);
  bytes_ = {static_cast<std::byte*>(address), region.bytes};
}

void Mapping::populate() const {
  constexpr int populate_read = 22;  // MADV_POPULATE_READ, which older headers lack.
  madvise(bytes_.data(), bytes_.size(), populate_read);
}

Mapping::~Mapping() {
  if (!bytes_.empty()) munmap(bytes_.data(), bytes_.size());
}

void reserve(int fd, FileRegion region, std::string_view name, const std::function<void()>& beat) {
  const auto [offset, bytes] = region;
  for (size_t done = 0; done < bytes; done += gib) {
    const auto piece = static_cast<off_t>(std::min(bytes - done, gib));
    int code = EINTR;
    while (code == EINTR) code = posix_fallocate(fd, static_cast<off_t>(offset + done), piece);
    if (code != 0) {
      throw system_failure(code, strf("cannot reserve {} for {}", format_size(bytes), name));
    }
    beat();
  }
}

}  // namespace drover
