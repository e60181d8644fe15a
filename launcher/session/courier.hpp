#pragma once

#include "launcher/job/events.hpp"
#include "launcher/session/remote.hpp"

namespace drover {

/// Sends hosts the files of the graph that they lack.
class Courier {
 public:
  Courier(Loop& loop, fs::path graph) : loop_(loop), graph_(std::move(graph)) {}

  /// Returns what went wrong, if anything.
  Task<std::optional<Obstacle>> deliver(Remote& remote, Copy what);
  /// Ends every delivery after its current piece. What has arrived is kept for the next launch.
  void recall() { recalled_ = true; }
  /// "1.2 GiB of 8.0 GiB", while any delivery goes on.
  std::optional<std::string> progress() const;

 private:
  class Session;

  void check_source(const GraphFile& file) const;

  Loop& loop_;
  fs::path graph_;
  bool recalled_ = false;
  int under_way_ = 0;
  uint64_t sent_ = 0;
  uint64_t total_ = 0;
};

}  // namespace drover
