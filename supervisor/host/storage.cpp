#include "supervisor/host/storage.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "protocol/transfer.hpp"
#include "supervisor/host/staging.hpp"
#include "supervisor/host/written_files.hpp"

namespace drover::supervisor {
namespace {

protocol::Disk::Kind kind_of(uint32_t magic) {
  // tmpfs and ramfs; then NFS, Lustre, GPFS, BeeGFS, Ceph, CIFS, SMB2, AFS, PanFS, WekaFS and FUSE.
  constexpr std::array<uint32_t, 2> memory{0x01021994, 0x858458f6};
  constexpr std::array<uint32_t, 11> network{0x6969,     0x0bd00bd0, 0x47504653, 0x19830326,
                                             0x00c36400, 0xff534d42, 0xfe534d42, 0x5346414f,
                                             0xaad7aaea, 0x18031977, 0x65735546};
  if (std::ranges::count(memory, magic) > 0) return protocol::Disk::Kind::memory;
  return std::ranges::count(network, magic) > 0 ? protocol::Disk::Kind::network
                                                : protocol::Disk::Kind::local;
}

void send_files(const fs::path& directory,
                const std::function<void(protocol::StdioChannel&)>& prepare) {
  protocol::StdioChannel channel;
  const auto held = protocol::decode_sizes(channel.receive().value_or(protocol::Frame()).body);
  prepare(channel);
  for (const auto& [name, size] : protocol::list_files(directory)) {
    const auto known = held.find(name);
    if (known != held.end() && known->second >= size) continue;
    protocol::read_pieces(directory, name, known == held.end() ? 0 : known->second, size,
                          [&](const protocol::FilePiece& piece) { channel.send(to_frame(piece)); });
  }
}

}  // namespace

std::string expand_home(std::string path) {
  if (path == "~" || path.starts_with("~/")) {
    path.replace(0, 1, environment_variable("HOME").value_or("~"));
  }
  return path;
}

std::optional<size_t> JobPlaces::find_neighbour() const {
  for (const fs::path name : list_directory(directory.parent_path())) {
    if (name.stem() == directory.stem() && name.has_extension() && name != directory.filename())
      return parse_number<size_t>(name.extension().native().substr(1));
  }
  return std::nullopt;
}

protocol::Disk describe_disk(const fs::path& directory) {
  struct statfs system{};
  struct stat status{};
  if (statfs(directory.c_str(), &system) != 0 || stat(directory.c_str(), &status) != 0) return {};
  return {.kind = kind_of(static_cast<uint32_t>(system.f_type)),
          .device = status.st_dev,
          .free = system.f_bavail * static_cast<uint64_t>(system.f_frsize)};
}

std::optional<protocol::Problem> make_checkpoint_dir(const fs::path& checkpoint_dir) {
  try {
    make_directories(checkpoint_dir.parent_path());
    if (mkdir(checkpoint_dir.c_str(), 0700) != 0 && errno != EEXIST) {
      fail_errno("cannot create {}", checkpoint_dir.native());
    }
    if (access(checkpoint_dir.c_str(), W_OK | X_OK) != 0)
      fail_errno("cannot write to {}", checkpoint_dir.native());
    return std::nullopt;
  } catch (const Error& error) {
    return protocol::Problem{
        .what = error.what(),
        .advice = "set job.checkpoint_dir to a directory that every host can write"};
  }
}

Fd make_nameless_file(const fs::path& directory) {
  const fs::path path = directory / random_hex(8);
  Fd file = open_file(path, O_RDWR | O_CREAT | O_EXCL, 0600);
  unlink(path.c_str());
  return file;
}

void remove_abandoned_uploads(const std::string& owner) {
  for (const std::string& name : list_directory(program_directory())) {
    const size_t dot = name.find('.');
    if (!name.starts_with("drover-supervisor-") || dot == std::string::npos) continue;
    const fs::path path = program_directory() / name;
    std::error_code gone;
    if (name.substr(dot + 1) == owner ||
        fs::last_write_time(path, gone) < fs::file_time_type::clock::now() - 1min) {
      remove_tree(path);
    }
  }
}

void send_tree(const fs::path& directory) {
  send_files(directory, [](protocol::StdioChannel&) {});
}

void send_outputs(const fs::path& directory) {
  send_files(directory, [&](protocol::StdioChannel& channel) {
    const fs::path job = directory.parent_path().parent_path() / "jobs" / directory.filename();
    move_written_files({job}, [&] { channel.stay_busy(); });
  });
}

void measure_paths(Removal removal) {
  const std::string input = read_to_end(STDIN_FILENO, "from the launcher");
  for (const std::string_view line : lines(input)) {
    const fs::path path = expand_home(std::string(line));
    if (!path.is_absolute()) fail("{} is not an absolute path", path.native());
    if (removal == Removal::fetched && has_unfetched_files(path)) {
      write_all(STDOUT_FILENO, "kept\n", "to the launcher");
      continue;
    }
    const bool held = is_held(path);
    const uint64_t bytes = held ? 0 : tree_bytes(path);
    std::error_code error;
    if (removal != Removal::none && !held) fs::remove_all(path, error);
    // Hosts that share the path may be removing it at the same time.
    if (error == std::errc::no_such_file_or_directory) remove_tree(path);
    if (error && error != std::errc::no_such_file_or_directory) {
      throw system_failure(error.value(), "cannot remove " + path.native());
    }
    write_all(STDOUT_FILENO, strf("{}\n", bytes), "to the launcher");
  }
}

}  // namespace drover::supervisor
