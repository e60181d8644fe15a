#include "base/files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/text.hpp"

namespace drover {

std::string read_file(const fs::path& path) {
  return read_to_end(open_file(path, O_RDONLY).get(), path.native());
}

std::optional<std::string> try_read_file(const fs::path& path) {
  const Fd fd(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!fd) return std::nullopt;
  try {
    return read_to_end(fd.get(), path.native());
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::vector<std::string> list_directory(const fs::path& path) {
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator it(path, error); !error && it != fs::end(it); it.increment(error)) {
    names.push_back(it->path().filename());
  }
  std::ranges::sort(names);
  return names;
}

void make_directories(const fs::path& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error) throw system_failure(error.value(), "cannot create " + path.native());
}

void make_private_directory(const fs::path& path) {
  if (mkdir(path.c_str(), 0700) != 0) fail_errno("cannot create {}", path.native());
}

bool path_exists(const fs::path& path) {
  return access(path.c_str(), F_OK) == 0;
}

bool is_within(const std::string& path, const std::string& directory) {
  return (path + "/").starts_with(directory + "/");
}

void remove_tree(const fs::path& path) {
  // Another process may be removing it too, and an entry that vanishes ends the walk.
  std::error_code error;
  for (int tries = 0; tries < 1000; ++tries) {
    fs::remove_all(path, error);
    if (error != std::errc::no_such_file_or_directory && (error || !path_exists(path))) return;
  }
}

uint64_t tree_bytes(const fs::path& path) {
  struct stat status{};
  if (lstat(path.c_str(), &status) != 0) return 0;
  if (!S_ISDIR(status.st_mode)) return status.st_size;
  uint64_t bytes = 0;
  for (const std::string& name : list_directory(path)) bytes += tree_bytes(path / name);
  return bytes;
}

void sync_directory(const fs::path& path) {
  // Some file systems have no such operation.
  if (fsync(open_file(path, O_RDONLY | O_DIRECTORY).get()) != 0 && errno != EINVAL) {
    fail_errno("cannot write {}", path.native());
  }
}

fs::path program_directory() {
  return fs::read_symlink("/proc/self/exe").parent_path();
}

AtomicFile::AtomicFile(fs::path path)
    : path_(std::move(path)),
      draft_(path_.parent_path() / strf(".{}.{}", path_.filename().native(), random_hex(8))),
      fd_(open(draft_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)) {
  if (!fd_) fail_errno("cannot write {}", path_.native());
}

AtomicFile::~AtomicFile() {
  if (fd_) unlink(draft_.c_str());
}

void AtomicFile::write(std::string_view bytes) {
  write_all(fd_.get(), bytes, path_.native());
  disk_.note(bytes.size());
}

void AtomicFile::commit(Durability durability) {
  if ((durability == Durability::synced && fsync(fd_.get()) != 0) ||
      rename(draft_.c_str(), path_.c_str()) != 0) {
    fail_errno("cannot write {}", path_.native());
  }
  fd_.close();
}

void write_file(const fs::path& path, std::string_view bytes, Durability durability) {
  AtomicFile file(path);
  file.write(bytes);
  file.commit(durability);
}

}  // namespace drover
