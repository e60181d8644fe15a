#pragma once

#include "launcher/session/remote.hpp"
#include "protocol/transfer.hpp"

namespace drover::launcher {

/// Frames to and from a command on a host. Its calls throw HostError.
class FrameStream {
 public:
  /// `what` begins the errors, as in "cannot fetch the outputs".
  FrameStream(Remote& remote, const Remote::Running& command, std::string what);

  Task<> send(std::string wire);
  /// Passes over busy frames. None once the command has ended with success.
  Task<std::optional<protocol::Frame>> next();
  /// Like next(), for a frame that must come.
  Task<protocol::Frame> expect();
  /// Waits for the command to end with success.
  Task<> finish();
  /// Once it has ended.
  const Ending& ending() const { return ending_; }

 private:
  Remote& remote_;
  std::shared_ptr<ProgramStream> stream_;
  std::string what_;
  protocol::FrameReader frames_;
  Ending ending_;
};

}  // namespace drover::launcher
