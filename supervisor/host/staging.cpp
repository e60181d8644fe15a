#include "supervisor/host/staging.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <functional>
#include <future>

#include "base/compression.hpp"
#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/text.hpp"
#include "protocol/copy.hpp"
#include "protocol/transfer.hpp"

namespace drover::supervisor {
namespace {

std::optional<uint64_t> size_of(const fs::path& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || access(path.c_str(), R_OK) != 0) return std::nullopt;
  return status.st_size;
}

std::string partial(const fs::path& path) {
  return path.native() + ".partial";
}

void answer(std::string_view line) {
  write_all(STDOUT_FILENO, strf("{}\n", line), "to the launcher");
}

/// Tells the launcher that the work goes on, unless the launcher has gone.
void stay_busy() {
  pollfd input{.fd = STDIN_FILENO, .events = POLLRDHUP};
  if (poll(&input, 1, 0) > 0) fail("the launcher has gone");
  answer(protocol::copy::busy);
}

/// On a busy shared disk this can take longer than the launcher would wait in silence.
void sync(const Fd& file, const fs::path& path) {
  auto code =
      std::async(std::launch::async, [&] { return fdatasync(file.get()) == 0 ? 0 : errno; });
  while (code.wait_for(1s) == std::future_status::timeout) answer(protocol::copy::busy);
  if (const int failure = code.get(); failure != 0)
    throw system_failure(failure, "cannot write " + path.native());
}

/// False if the input ends first.
bool take(std::span<char> buffer) {
  while (!buffer.empty()) {
    pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
    if (poll(&input, 1, protocol::copy::patience.count()) == 0) return false;
    const size_t count = read_some(STDIN_FILENO, buffer, "from the launcher");
    if (count == 0) return false;
    buffer = buffer.subspan(count);
  }
  return true;
}

/// None if the input ends first.
std::optional<std::string> take_piece() {
  uint32_t length = 0;
  if (!take({reinterpret_cast<char*>(&length), sizeof length})) return std::nullopt;
  std::string frame(std::min<size_t>(length, 2 * protocol::copy::piece_bytes), 0);
  if (!take(frame)) return std::nullopt;
  return decompress(frame, protocol::copy::piece_bytes);
}

/// Opens the partial file, once no other receiver has it. None if another receiver has finished it.
Fd claim(const fs::path& path, uint64_t size, unsigned mode) {
  struct sigaction interrupt{};
  interrupt.sa_handler = [](int) {};
  sigaction(SIGALRM, &interrupt, nullptr);
  while (size_of(path) != size) {
    Fd file = open_file(partial(path), O_RDWR | O_CREAT, mode);
    alarm(1);
    // Where the file system has no locks, two writers put the same bytes in the same places.
    const bool held = flock(file.get(), LOCK_EX) == 0 || errno != EINTR;
    alarm(0);
    std::error_code gone;
    if (held && fs::equivalent(partial(path), strf("/proc/self/fd/{}", file.get()), gone)) {
      if (size_of(path) != size) return file;
      unlink(partial(path).c_str());
    }
    stay_busy();
  }
  return {};
}

/// Returns the last answer, or none if the input ends first.
std::optional<std::string_view> receive(const fs::path& path, uint64_t size, std::string_view hash,
                                        unsigned mode) {
  make_directories(path.parent_path());
  const Fd file = claim(path, size, mode);
  if (!file) return protocol::copy::done;
  const auto check = [&](int result) {
    if (result != 0) fail_errno("cannot write {}", path.native());
  };
  if (size_of(partial(path)) > size) check(ftruncate(file.get(), 0));

  Hasher hasher;
  std::string buffer(protocol::copy::piece_bytes, 0);
  uint64_t have = 0;
  for (size_t count = 0; (count = read_some(file.get(), buffer, path.native())) > 0;
       have += count) {
    hasher.add({buffer.data(), count});
    if (have % (16 * mib) == 0) stay_busy();
  }
  answer(strf("{}{}", protocol::copy::from, have));
  for (uint64_t pieces = 1; have < size; have += buffer.size(), ++pieces) {
    auto piece = take_piece();
    if (!piece) return std::nullopt;
    buffer = std::move(*piece);
    write_all(file.get(), buffer, path.native());
    hasher.add(buffer);
    // Sync regularly, or the kernel would at some point block a write for long, with no `busy`
    // sent.
    if (pieces % 256 == 0) sync(file, path);
    answer(protocol::copy::got);
  }
  if (hash != protocol::copy::unhashed && hasher.digest() != hash) {
    check(unlink(partial(path).c_str()));
    return protocol::copy::bad;
  }
  sync(file, path);
  if (size_of(path) != size) check(rename(partial(path).c_str(), path.c_str()));
  return protocol::copy::done;
}

bool is_in_place(const protocol::ArtifactFile& file) {
  if (file.kind == protocol::ArtifactFile::Kind::extra) return true;
  if (file.kind == protocol::ArtifactFile::Kind::present) return size_of(file.source).has_value();
  try {
    return size_of(file.source) == file.size &&
           (file.kind != protocol::ArtifactFile::Kind::program ||
            access(file.source.c_str(), X_OK) == 0) &&
           (file.kind == protocol::ArtifactFile::Kind::data || hash_file(file.source) == file.hash);
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

protocol::Staging find_artifact(const protocol::Artifact& needs, const fs::path& scratch) {
  if (!needs.always_copied && std::ranges::all_of(needs.files, is_in_place)) {
    return {.kind = needs.kind, .source = needs.path, .path = needs.path};
  }
  const fs::path copy = scratch / needs.copy_path();
  protocol::Staging staging{.kind = needs.kind, .source = needs.path, .path = copy};
  for (const protocol::ArtifactFile& file : needs.files) {
    if (size_of(copy / file.name) == file.size) continue;
    staging.lacking.push_back(file);
    const uint64_t begun = size_of(partial(copy / file.name)).value_or(0);
    staging.lacking_bytes += file.size - std::min(file.size, begun);
  }
  for (const auto& [name, target] : needs.links) {
    if (!staging.lacking.empty() && !needs.always_copied) break;
    std::error_code there;  // Any other failure is named by the program that misses the link.
    fs::create_directories((copy / name).parent_path(), there);
    fs::create_symlink(target, copy / name, there);
  }
  return staging;
}

std::optional<protocol::Problem> check_room(std::span<const protocol::Staging> stagings,
                                            const fs::path& scratch) {
  uint64_t bytes = 0;
  std::vector<std::string> kinds;
  for (const protocol::Staging& staging : stagings) {
    bytes += staging.lacking_bytes;
    if (staging.lacking_bytes > 0) kinds.push_back("of the " + staging.kind);
  }
  std::error_code unknown;
  const uint64_t free = fs::space(scratch, unknown).available;
  if (bytes <= free) return std::nullopt;
  return protocol::Problem{
      .what = strf("its copies {} need {} more in {}, which has {} free", listed(kinds),
                   format_size(bytes), scratch.native(), format_size(free)),
      .advice = "set cluster.scratch to a larger disk, or make room with `drover clean`"};
}

Fd hold_copy(const fs::path& copy) {
  Fd lock(open((copy / protocol::in_use_file).c_str(), O_RDONLY | O_CREAT | O_CLOEXEC, 0600));
  return lock && flock(lock.get(), LOCK_SH | LOCK_NB) == 0 ? std::move(lock) : Fd();
}

bool is_held(const fs::path& path) {
  return std::ranges::any_of(std::array{path, path.parent_path()}, [](const fs::path& copy) {
    const Fd lock(open((copy / protocol::in_use_file).c_str(), O_RDWR | O_CLOEXEC));
    return lock && flock(lock.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  });
}

void locate_artifacts(const fs::path& scratch) {
  protocol::StdioChannel channel;
  const protocol::Order order =
      protocol::decode_order(channel.receive().value_or(protocol::Frame())).message;
  protocol::Prepared prepared{.directory = scratch};
  for (const protocol::Artifact& artifact : std::get<protocol::Prepare>(order).artifacts)
    prepared.stagings.push_back(find_artifact(artifact, scratch));
  if (auto problem = check_room(prepared.stagings, scratch)) prepared.problems.push_back(*problem);
  write_all(STDOUT_FILENO, encode(protocol::Report(prepared), 0), "to the launcher");
}

void receive_files(const fs::path& directory) {
  umask(077);
  std::string line;
  for (char next = 0; take({&next, 1});) {
    if (next != '\n') {
      line += next;
      continue;
    }
    const auto fields = split(line, ' ');
    const auto size = fields.size() >= 4 ? parse_number<uint64_t>(fields[0]) : std::nullopt;
    if (!size) fail("the launcher did not name a file");
    const auto outcome = receive(directory / line.substr(fields[3].data() - line.data()), *size,
                                 fields[1], fields[2] == protocol::copy::program ? 0700 : 0600);
    if (!outcome) return;
    answer(*outcome);
    line.clear();
  }
}

}  // namespace drover::supervisor
