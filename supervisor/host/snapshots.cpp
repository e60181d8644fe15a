#include "supervisor/host/snapshots.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <set>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "protocol/copy.hpp"
#include "protocol/transfer.hpp"
#include "supervisor/host/written_files.hpp"

namespace drover::supervisor {
namespace {

using protocol::SnapshotEntry;

class SnapshotReceiver {
 public:
  explicit SnapshotReceiver(fs::path store)
      : store_(std::move(store)),
        manifest_(channel_.receive().value_or(protocol::Frame()).body),
        entries_(protocol::decode_snapshot(manifest_)) {}

  void receive(const fs::path& destination) {
    const bool is_there = path_exists(destination);
    std::set<std::string> wanted = is_there ? std::set<std::string>() : find_wanted();
    protocol::Frame answer;
    for (const std::string& hash : wanted) answer.body += hash + "\n";
    channel_.send(answer);
    take_files(wanted);
    if (is_there) return;
    build(destination);
    prune();
  }

 private:
  std::set<std::string> find_wanted() {
    std::set<std::string> wanted;
    for (const auto& [kind, name, hash] : entries_) {
      if (kind != SnapshotEntry::Kind::file && kind != SnapshotEntry::Kind::program) continue;
      // Touching the file keeps it from being pruned.
      const fs::path file = store_ / hash;
      if (utimensat(AT_FDCWD, file.c_str(), nullptr, 0) != 0 || hash_file(file) != hash)
        wanted.insert(hash);
      channel_.stay_busy();
    }
    return wanted;
  }

  /// A file is whole once it has the hash that it is named by.
  void take_files(std::set<std::string>& wanted) {
    make_directories(store_);
    std::optional<AtomicFile> file;
    Hasher hasher;
    while (!wanted.empty()) {
      const auto piece = protocol::as_piece(channel_.receive().value_or(protocol::Frame()));
      if (!piece) fail("the snapshot was cut short");
      channel_.send({.head = std::string(protocol::copy::got)});
      if (!file) file.emplace(store_ / piece->name);
      file->write(piece->bytes);
      hasher.add(piece->bytes);
      if (hasher.digest() != piece->name) continue;
      file->commit(Durability::cached);
      file.reset();
      hasher = Hasher();
      wanted.erase(piece->name);
    }
  }

  /// The files are copies, since a job may write to them.
  void fill(const fs::path& directory) {
    make_directories(directory);
    for (const auto& [kind, name, value] : entries_) {
      const fs::path path = directory / name;
      make_directories(kind == SnapshotEntry::Kind::directory ? path : path.parent_path());
      if (kind == SnapshotEntry::Kind::link) {
        fs::create_symlink(value, path);
      } else if (kind != SnapshotEntry::Kind::directory) {
        fs::copy_file(store_ / value, path);
        if (kind == SnapshotEntry::Kind::program) fs::permissions(path, fs::perms::owner_all);
      }
      channel_.stay_busy();
    }
  }

  void build(const fs::path& destination) {
    // In the store, so that `drover clean` finds it if this process is killed.
    const fs::path draft = store_ / ("draft-" + random_hex(8));
    try {
      fill(draft);
      write_file(draft / snapshot_manifest, manifest_);
      make_directories(destination.parent_path());
      // A host that shares this directory may have been faster.
      if (rename(draft.c_str(), destination.c_str()) != 0 && !path_exists(destination))
        fail_errno("cannot create {}", destination.native());
    } catch (const std::exception&) {
      remove_tree(draft);
      throw;
    }
    remove_tree(draft);
  }

  void prune() {
    const auto long_ago = fs::file_time_type::clock::now() - std::chrono::weeks(1);
    for (const std::string& name : list_directory(store_)) {
      std::error_code gone;
      if (fs::last_write_time(store_ / name, gone) < long_ago && !gone) remove_tree(store_ / name);
      channel_.stay_busy();
    }
  }

  protocol::StdioChannel channel_;
  fs::path store_;
  std::string manifest_;
  std::vector<SnapshotEntry> entries_;
};

}  // namespace

void receive_snapshot(const fs::path& store, const fs::path& destination) {
  umask(077);
  SnapshotReceiver(store).receive(destination);
}

}  // namespace drover::supervisor
