#pragma once

#include "launcher/job/events.hpp"
#include "launcher/session/remote.hpp"
#include "launcher/transport/subprocess.hpp"

namespace drover::launcher {

/// Sends hosts the files of a graph, a model or the runtime that they lack.
class Uploader {
 public:
  explicit Uploader(Loop& loop) : loop_(loop), slot_freed_(loop) {}

  /// Returns what went wrong, if anything.
  Task<std::optional<Obstacle>> deliver(Remote& remote, Copy what);
  /// Ends every upload after its current piece. What has arrived is kept for the next launch.
  void cancel_uploads();
  /// Allows uploads again for the next attempt. Call once every upload has ended.
  void reopen() { cancelled_ = false; }
  /// "1.2 GiB of 8.0 GiB", while any upload goes on.
  std::optional<std::string> progress() const;

 private:
  class Session;
  /// Uploads share the launch machine's network link, and data in flight delays its heartbeats.
  static constexpr int most_at_once = 4;

  Task<std::optional<HostError>> send(Remote& remote, protocol::Staging staging, bool dry_run);

  Loop& loop_;

  Signal slot_freed_;
  std::vector<std::weak_ptr<Subprocess>> sources_;
  bool cancelled_ = false;
  int under_way_ = 0;
  uint64_t sent_ = 0;
  uint64_t total_ = 0;
};

}  // namespace drover::launcher
