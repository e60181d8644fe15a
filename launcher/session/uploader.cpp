#include "launcher/session/uploader.hpp"

#include "base/text.hpp"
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
  } else if (staging.kind == "runtime") {
    advice = "launch again, once any build or install has finished";
  }
  throw HostError(protocol::Cause::bad_data, "on the launch machine, " + what, advice);
}

void check_source(const protocol::Staging& staging, const protocol::ArtifactFile& file) {
  const fs::path path = file.source;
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
    blame_source(strf("{} is damaged: its checksum is not the expected one", file.source),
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

  Task<> send_rest(protocol::ArtifactFile file, uint64_t from) {
    if (from == file.size) co_return;
    const fs::path path = file.source;
    // Another process reads, so that a slow disk does not hold up the loop.
    const auto source = std::make_shared<Subprocess>(
        uploader_.loop_, Spawn{.argv = {"tail", "-c", strf("+{}", from + 1), path},
                               .new_session = true,
                               .die_with_parent = true});
    std::erase_if(uploader_.sources_, [](const auto& earlier) { return earlier.expired(); });
    uploader_.sources_.push_back(source);
    Alarm silence(uploader_.loop_);
    int ahead = 0;
    while (from < file.size || ahead > 0) {
      if (from == file.size || ahead == protocol::copy::pieces_ahead) {
        const std::string answer = co_await next_answer();
        if (answer != protocol::copy::got) throw Broken();
        --ahead;
        continue;
      }
      std::string piece(std::min<uint64_t>(protocol::copy::piece_bytes, file.size - from), 0);
      for (size_t filled = 0; filled < piece.size();) {
        silence.set(protocol::copy::patience / 2, [&] { source->close(); });
        const size_t count = co_await source->read(std::span(piece).subspan(filled));
        silence.cancel();
        if (uploader_.cancelled_) throw Broken();
        if (count == 0) {
          const std::string_view said = trim(source->errors());
          blame_source(strf("{} cannot be read: {}", path.native(),
                            said.empty() ? "its disk does not answer" : said),
                       staging_);
        }
        filled += count;
      }
      from += piece.size();
      uploader_.sent_ += piece.size();
      ++ahead;
      co_await write(std::move(piece));
    }
  }

  Uploader& uploader_;
  Remote& remote_;
  const protocol::Staging& staging_;
  Remote::Running receiver_;
};

Task<std::optional<HostError>> Uploader::send(Remote& remote, protocol::Staging staging,
                                              bool dry_run) {
  const std::string what = "cannot copy the " + staging.kind;
  std::optional<HostError> failure;
  Remote::Running receiver;
  bool broken = false;
  try {
    for (const protocol::ArtifactFile& file : staging.lacking) check_source(staging, file);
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
  while (under_way_ == most_at_once) co_await slot_freed_.wait();
  ++under_way_;
  std::optional<HostError> failure;
  for (const protocol::Staging& staging : what.stagings) {
    if (!failure) failure = co_await send(remote, staging, what.dry_run);
  }
  --under_way_;
  slot_freed_.notify();
  if (!failure) co_return std::nullopt;
  co_return Obstacle{.host = what.host,
                     .cause = failure->cause,
                     .problem = {.what = failure->what(), .advice = failure->advice},
                     .transient = failure->transient};
}

void Uploader::cancel_uploads() {
  cancelled_ = true;
  for (const auto& weak : sources_) {
    if (const auto source = weak.lock()) source->close();
  }
}

std::optional<std::string> Uploader::progress() const {
  if (under_way_ == 0 || cancelled_) return std::nullopt;
  return strf("{} of {}", format_size(std::min(sent_, total_)), format_size(total_));
}

}  // namespace drover::launcher
