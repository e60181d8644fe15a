#include "launcher/session/uploader.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <deque>

#include "base/compression.hpp"
#include "base/text.hpp"
#include "launcher/session/frame_stream.hpp"
#include "protocol/copy.hpp"

namespace drover::launcher {
namespace {

/// Ends an upload. The stream's ending says why.
struct Broken : std::exception {};

[[noreturn]] void blame_source(const std::string& what, const protocol::Staging& staging) {
  std::string advice = "copy or train the model again";
  if (staging.kind == "graph") {
    advice = strf("`drover inspect {} --verify`; then copy or partition the graph again",
                  staging.source);
  } else if (staging.kind == "partition") {
    advice = "launch again, once the partition is complete";
  } else if (staging.kind != "model") {
    advice = "launch again, once any build or install has finished";
  }
  throw HostError(protocol::Cause::bad_data, "on the launch machine, " + what, advice);
}

void check_source(const fs::path& path, const protocol::Staging& staging,
                  const protocol::ArtifactFile& file) {
  std::error_code error;
  const uint64_t size = fs::file_size(path, error);
  if (error) {
    blame_source(system_failure(error.value(), "cannot read " + path.native()).what(), staging);
  }
  if (size != file.size) {
    blame_source(strf("{} has {} bytes, and should have {}", path.native(), size, file.size),
                 staging);
  }
}

/// A piece as protocol/copy.hpp has it.
std::string read_piece(const fs::path& path, uint64_t from, size_t size) {
  const Fd file = open_file(path, O_RDONLY);
  lseek(file.get(), static_cast<off_t>(from), SEEK_SET);
  std::string piece(size, 0);
  if (read_some(file.get(), piece, path.native()) != size)
    fail("{} has become shorter", path.native());
  piece = compress(piece);
  const auto length = static_cast<uint32_t>(piece.size());
  return piece.insert(0, reinterpret_cast<const char*>(&length), sizeof length);
}

/// Sends the files that the host asks for, with as little on its way as a copy has.
Task<> send_contents(FrameStream& stream, const Snapshot& snapshot, const bool& cancelled) {
  constexpr size_t window = protocol::copy::pieces_ahead * protocol::copy::piece_bytes;
  const protocol::Frame listing{.body = protocol::encode_snapshot(snapshot.entries)};
  co_await stream.send(to_wire(listing));
  const protocol::Frame wanted = co_await stream.expect();
  std::deque<size_t> unanswered;
  size_t ahead = 0;
  for (const std::string_view hash : lines(wanted.body)) {
    const std::string& contents = snapshot.contents.at(std::string(hash));
    for (size_t at = 0; at == 0 || at < contents.size(); at += protocol::FilePiece::most_bytes) {
      for (; ahead >= window; unanswered.pop_front()) {
        co_await stream.expect();
        ahead -= unanswered.front();
      }
      if (cancelled) throw Broken();
      const protocol::FilePiece piece{
          .name = std::string(hash),
          .offset = at,
          .bytes = contents.substr(at, protocol::FilePiece::most_bytes)};
      std::string wire = to_wire(to_frame(piece));
      ahead += unanswered.emplace_back(wire.size() + kib);
      co_await stream.send(std::move(wire));
    }
  }
  co_await stream.finish();
}

}  // namespace

/// The conversation with one receiver.
class Uploader::Session {
 public:
  Session(Uploader& uploader, Remote& remote, const protocol::Staging& staging,
          Remote::Running receiver)
      : uploader_(uploader), remote_(remote), staging_(staging), receiver_(std::move(receiver)) {}

  Task<> send(protocol::ArtifactFile file) {
    // A partial file from an earlier launch may be damaged. The first try then removes it.
    for (int tries = 0; tries < 2; ++tries) {
      co_await write(strf(
          "{} {} {} {}\n", file.size, file.hash,
          file.kind == protocol::ArtifactFile::Kind::program ? protocol::copy::program : "data",
          file.name));
      std::string answer = co_await next_answer();
      if (answer.starts_with(protocol::copy::from)) {
        const auto from = parse_number<uint64_t>(answer.substr(protocol::copy::from.size()));
        if (!from || *from > file.size) throw Broken();
        co_await send_rest(file, *from);
        answer = co_await next_answer();
      } else {
        uploader_.sent_ += file.size;  // A host that shares the directory has received the file.
      }
      if (answer == protocol::copy::done) co_return;
      if (answer != protocol::copy::bad) throw Broken();
    }
    blame_source(strf("{} is damaged: its checksum is not the expected one",
                      uploader_.source_of(staging_, file).native()),
                 staging_);
  }

 private:
  Task<> write(std::string bytes) {
    if (uploader_.cancelled_) throw Broken();
    const bool written = co_await remote_.write(*receiver_.stream, bytes);
    if (!written) throw Broken();
  }

  Task<std::string> next_answer() {
    std::vector<char> buffer(256);
    for (;;) {
      if (const size_t end = receiver_.unread.find('\n'); end != std::string::npos) {
        std::string line(trim(receiver_.unread.substr(0, end)));
        receiver_.unread.erase(0, end + 1);
        if (line != protocol::copy::busy) co_return line;
        continue;
      }
      if (uploader_.cancelled_ || receiver_.unread.size() > buffer.size()) throw Broken();
      const size_t count = co_await remote_.read(*receiver_.stream, buffer);
      if (count == 0) throw Broken();
      receiver_.unread.append(buffer.data(), count);
    }
  }

  Task<std::string> next_piece(fs::path path, uint64_t from, size_t size) {
    const auto piece = std::make_shared<std::string>();
    const auto reading = uploader_.begin([=] { *piece = read_piece(path, from, size); });
    bool is_read = false;
    try {
      is_read = co_await uploader_.await(reading, protocol::copy::patience / 2);
    } catch (const Error& error) {
      blame_source(error.what(), staging_);
    }
    if (uploader_.cancelled_) throw Broken();
    if (!is_read)
      blame_source(strf("{} cannot be read: its disk does not answer", path.native()), staging_);
    co_return std::move(*piece);
  }

  Task<> send_rest(protocol::ArtifactFile file, uint64_t from) {
    const fs::path path = uploader_.source_of(staging_, file);
    int ahead = 0;
    while (from < file.size || ahead > 0) {
      if (from == file.size || ahead == protocol::copy::pieces_ahead) {
        const std::string answer = co_await next_answer();
        if (answer != protocol::copy::got) throw Broken();
        --ahead;
        continue;
      }
      const size_t size = std::min<uint64_t>(protocol::copy::piece_bytes, file.size - from);
      std::string piece = co_await next_piece(path, from, size);
      from += size;
      uploader_.sent_ += size;
      ++ahead;
      co_await write(std::move(piece));
    }
  }

  Uploader& uploader_;
  Remote& remote_;
  const protocol::Staging& staging_;
  Remote::Running receiver_;
};

std::shared_ptr<Uploader::Background> Uploader::begin(std::function<void()> work) {
  const auto run = [](Loop& loop, std::function<void()> task, std::shared_ptr<Background> state,
                      std::shared_ptr<Signal> changed) -> Task<> {
    try {
      co_await off_loop(loop, std::move(task));
    } catch (const std::exception&) {
      state->error = std::current_exception();
    }
    state->done = true;
    changed->notify();
  };
  auto state = std::make_shared<Background>();
  start(loop_, run(loop_, std::move(work), state, changed_));
  return state;
}

Task<bool> Uploader::await(std::shared_ptr<Background> work, Timeout patience) {
  bool late = false;
  Alarm deadline(loop_);
  deadline.set(patience, [&] {
    late = true;
    changed_->notify();
  });
  while (!work->done && !cancelled_ && !late) co_await changed_->wait();
  if (work->error) std::rethrow_exception(work->error);
  co_return work->done;
}

fs::path Uploader::source_of(const protocol::Staging& staging,
                             const protocol::ArtifactFile& file) const {
  if (!spec_.coordination || !spec_.coordination->copies.contains(staging.kind)) return file.source;
  return fs::path(spec_.coordination->copies.at(staging.kind)) / file.name;
}

Task<std::shared_ptr<const Snapshot>> Uploader::snapshot() {
  if (!snapshot_) {
    snapshot_ = std::make_shared<Snapshot>();
    taking_snapshot_ =
        begin([taken = snapshot_, source = spec_.snapshot] { *taken = take_snapshot(source); });
  }
  const bool is_taken = co_await await(taking_snapshot_, 10min);
  if (!is_taken && !cancelled_) fail("{} cannot be read in time", spec_.snapshot.directory);
  if (!is_taken) co_return nullptr;
  if (const auto keys = std::exchange(snapshot_->private_keys, {}); !keys.empty())
    notice_(strf("the snapshot leaves out private keys: {}", listed(keys)));
  co_return snapshot_;
}

Task<std::optional<HostError>> Uploader::send_snapshot(Remote& remote, Copy what) {
  std::shared_ptr<const Snapshot> taken;
  try {
    if (!what.dry_run || !spec_.coordination) taken = co_await snapshot();
  } catch (const std::exception& error) {
    co_return HostError(protocol::Cause::bad_data, error.what(),
                        "list what the job does not need in .droverignore, or put the workspace on "
                        "the hosts and set job.sync = false");
  }
  if (!taken || what.dry_run) co_return std::nullopt;
  const std::string doing = "cannot copy the workspace";
  Remote::Running receiver;
  try {
    receiver = co_await remote.run(strf(R"(snapshot "$s/{}" "$s/$a")", spec_.snapshot.store),
                                   what.snapshot);
    FrameStream stream(remote, receiver, doing);
    co_await send_contents(stream, *taken, cancelled_);
  } catch (const HostError& error) {
    co_return error;
  } catch (const Broken&) {
    receiver.stream->end_input();
  } catch (const std::exception& error) {
    co_return HostError(protocol::Cause::preflight, strf("{}: {}", doing, error.what()), "");
  }
  co_return std::nullopt;
}

Task<std::optional<HostError>> Uploader::send(Remote& remote, protocol::Staging staging,
                                              bool dry_run) {
  const std::string what = "cannot copy the " + staging.kind;
  std::optional<HostError> failure;
  Remote::Running receiver;
  bool broken = false;
  try {
    for (const protocol::ArtifactFile& file : staging.lacking) {
      // A check sends its coordinator no files.
      if (!dry_run || !spec_.coordination) check_source(source_of(staging, file), staging, file);
    }
    if (!dry_run && !cancelled_) {
      receiver = co_await remote.receive(staging.path);
      Session session(*this, remote, staging, receiver);
      for (const protocol::ArtifactFile& file : staging.lacking) co_await session.send(file);
    }
  } catch (const HostError& error) {
    failure = error;
  } catch (const Error& error) {
    failure = HostError(protocol::Cause::preflight, error.within(what).what(), "");
  } catch (const Broken&) {
    broken = !cancelled_;
  }
  if (receiver.stream) {
    const Ending ending = co_await remote.finish(*receiver.stream);
    if (broken) failure = remote.failure(what, ending);
  }
  co_return failure;
}

Task<std::optional<Obstacle>> Uploader::deliver(Remote& remote, Copy what) {
  for (const protocol::Staging& staging : what.stagings) total_ += staging.lacking_bytes;
  while (under_way_ == most_at_once) co_await changed_->wait();
  ++under_way_;
  std::optional<HostError> failure;
  if (!what.snapshot.empty()) failure = co_await send_snapshot(remote, what);
  for (const protocol::Staging& staging : what.stagings) {
    if (!failure) failure = co_await send(remote, staging, what.dry_run);
  }
  --under_way_;
  changed_->notify();
  if (!failure) co_return std::nullopt;
  co_return Obstacle{.host = what.host,
                     .cause = failure->cause,
                     .problem = {.what = failure->what(), .advice = failure->advice},
                     .transient = failure->transient};
}

void Uploader::cancel_uploads() {
  cancelled_ = true;
  changed_->notify();
}

std::optional<std::string> Uploader::progress() const {
  if (under_way_ == 0 || total_ == 0 || cancelled_) return std::nullopt;
  return strf("{} of {}", format_size(std::min(sent_, total_)), format_size(total_));
}

}  // namespace drover::launcher
