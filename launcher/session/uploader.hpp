#pragma once

#include "launcher/job/events.hpp"
#include "launcher/session/remote.hpp"
#include "launcher/transport/subprocess.hpp"

namespace drover {

/// Sends hosts the files of a graph, a model or the runtime that they lack.
class Uploader {
 public:
  explicit Uploader(Loop& loop) : loop_(loop), slot_freed_(loop) {}

  /// Returns what went wrong, if anything.
  Task<std::optional<Obstacle>> deliver(Remote& remote, Copy what);
  /// Ends every delivery after its current piece. What has arrived is kept for the next launch.
  void recall();
  /// For the next attempt, once every delivery has ended.
  void reopen() { recalled_ = false; }
  /// "1.2 GiB of 8.0 GiB", while any delivery goes on.
  std::optional<std::string> progress() const;

 private:
  class Session;
  /// All share the launch machine's link, and what they have on their way delays its heartbeats.
  static constexpr int most_at_once = 4;

  Task<std::optional<HostError>> send(Remote& remote, Staging staging, bool rehearsal);

  Loop& loop_;

  Signal slot_freed_;
  std::vector<std::weak_ptr<Subprocess>> sources_;
  bool recalled_ = false;
  int under_way_ = 0;
  uint64_t sent_ = 0;
  uint64_t total_ = 0;
};

}  // namespace drover
