#include "dist-runtime/prepare/partition/array_writer.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/units.hpp"

namespace drover::prepare {

ArrayWriter::ArrayWriter(const fs::path& graph, graph::Manifest& manifest, std::string name,
                         ElementType type, uint64_t width, size_t writers)
    : manifest_(manifest),
      name_(std::move(name)),
      spec_{.type = type, .width = width},
      buffer_bytes_(std::clamp(4 * mib / manifest.parts.size() / writers, kib, mib)),
      files_(manifest.parts.size()) {
  for (int part = 0; part < std::ssize(files_); ++part) {
    files_[part].path = graph::array_path(graph, part, name_);
  }
}

void ArrayWriter::flush(File& file, Durability durability) {
  const Fd fd = open_file(file.path, O_WRONLY | O_CREAT | O_APPEND);
  write_all(fd.get(), file.pending, file.path);
  // The disk works while we do, so that the last fsync has little to wait for.
  sync_file_range(fd.get(), static_cast<off_t>(file.written), 0, SYNC_FILE_RANGE_WRITE);
  // A large array would otherwise push everything else out of the page cache.
  constexpr uint64_t most_cached = 64 * mib;
  if (file.written > most_cached)
    posix_fadvise(fd.get(), 0, static_cast<off_t>(file.written), POSIX_FADV_DONTNEED);
  if (durability == Durability::synced && fsync(fd.get()) != 0) {
    fail_errno("cannot write {}", file.path);
  }
  file.hasher.add(file.pending);
  file.written += file.pending.size();
  file.pending.clear();
}

void ArrayWriter::finish() {
  for (size_t part = 0; part < files_.size(); ++part) {
    flush(files_[part], Durability::synced);
    spec_.rows = files_[part].written / (spec_.width * element_size(spec_.type));
    spec_.checksum = files_[part].hasher.digest();
    manifest_.parts[part].arrays[name_] = spec_;
  }
}

}  // namespace drover::prepare
