#include "launcher/session/frame_stream.hpp"

namespace drover::launcher {

FrameStream::FrameStream(Remote& remote, const Remote::Running& command, std::string what)
    : remote_(remote), stream_(command.stream), what_(std::move(what)) {
  frames_.feed(command.unread);
}

Task<> FrameStream::send(std::string wire) {
  const bool written = co_await remote_.write(*stream_, wire);
  if (written) co_return;
  ending_ = co_await remote_.finish(*stream_);
  throw remote_.failure(what_, ending_);
}

Task<std::optional<protocol::Frame>> FrameStream::next() {
  std::vector<char> buffer;
  for (;;) {
    while (auto frame = frames_.next()) {
      if (frame->head != protocol::busy_head) co_return frame;
    }
    buffer.resize(64 * kib);
    const size_t count = co_await remote_.read(*stream_, buffer);
    if (count == 0) break;
    frames_.feed({buffer.data(), count});
  }
  ending_ = co_await remote_.finish(*stream_);
  if (!ending_.status || !ending_.status->success()) throw remote_.failure(what_, ending_);
  co_return std::nullopt;
}

Task<protocol::Frame> FrameStream::expect() {
  auto frame = co_await next();
  if (!frame) throw remote_.failure(what_, ending_);
  co_return std::move(*frame);
}

Task<> FrameStream::finish() {
  for (auto frame = co_await next(); frame;) frame = co_await next();
}

}  // namespace drover::launcher
