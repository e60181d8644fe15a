#include "supervisor/host/written_files.hpp"

#include <sys/stat.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/text.hpp"
#include "protocol/transfer.hpp"

namespace drover::supervisor {
namespace {

// Anything larger is likelier a data set or an environment than a result.
constexpr uint64_t most_bytes = gib;
constexpr size_t most_files = 1000;

/// The file in a snapshot that has the names of what was too large, each ended by a NUL.
constexpr const char* unfetched_list = ".drover-unfetched";

/// The written files under one top-level name.
struct WrittenFiles {
  std::vector<fs::path> names;
  uint64_t bytes = 0;

  bool is_too_large() const { return bytes > most_bytes || names.size() > most_files; }
};

std::map<fs::path, WrittenFiles> find_written_files(const fs::path& snapshot,
                                                    const std::function<void()>& stay_busy) {
  const auto manifest = try_read_file(snapshot / snapshot_manifest);
  if (!manifest) return {};
  std::map<fs::path, std::string> sent;
  for (auto& [kind, name, hash] : protocol::decode_snapshot(*manifest))
    sent[name] = std::move(hash);

  std::map<fs::path, WrittenFiles> found;
  for (fs::recursive_directory_iterator entry(snapshot,
                                              fs::directory_options::skip_permission_denied);
       entry != end(entry); ++entry) {
    stay_busy();
    const fs::path name = entry->path().lexically_relative(snapshot);
    WrittenFiles& written = found[*name.begin()];
    if (name.filename() == "__pycache__" || written.is_too_large())
      entry.disable_recursion_pending();
    std::error_code moved;  // By a host that shares the snapshot.
    if (name == snapshot_manifest || name == unfetched_list ||
        !fs::is_regular_file(entry->symlink_status(moved))) {
      continue;
    }
    const uint64_t bytes = entry->file_size(moved);
    if (moved) continue;
    if (const auto original = sent.find(name);
        original != sent.end() && bytes <= most_bytes &&
        hash_bytes(try_read_file(entry->path()).value_or("")) == original->second) {
      continue;
    }
    written.names.push_back(name);
    written.bytes += bytes;
  }
  return found;
}

}  // namespace

void move_written_files(const JobPlaces& places, const std::function<void()>& stay_busy) {
  umask(077);
  const fs::path destination = places.outputs() / "workspace";
  std::string left;
  std::string names;
  for (const auto& [top, written] : find_written_files(places.snapshot(), stay_busy)) {
    if (written.is_too_large()) {
      left += printable((places.snapshot() / top).native()) + "\n";
      names += top.native() + '\0';
      continue;
    }
    for (const fs::path& name : written.names) {
      make_directories((destination / name).parent_path());
      const fs::path file = places.snapshot() / name;
      if (rename(file.c_str(), (destination / name).c_str()) != 0 && errno != ENOENT)
        fail_errno("cannot move {}", file.native());
      stay_busy();
    }
  }
  if (left.empty()) return;
  write_file(places.snapshot() / unfetched_list, names);
  make_directories(places.outputs());
  write_file(places.outputs() / "left-on-host.txt",
             strf("The job wrote these on {}. They were too large to fetch, and stay there until "
                  "`drover clean --force`:\n{}",
                  host_name(), left));
}

bool has_unfetched_files(const fs::path& snapshot) {
  if (snapshot.parent_path().filename() != protocol::workspaces_directory) return false;
  const std::string names = try_read_file(snapshot / unfetched_list).value_or("");
  return std::ranges::any_of(split(names, '\0'), [&](std::string_view name) {
    return !name.empty() && path_exists(snapshot / name);
  });
}

}  // namespace drover::supervisor
