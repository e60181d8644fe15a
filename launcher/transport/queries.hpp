#pragma once

#include <map>

#include "launcher/transport/transport.hpp"

namespace drover::launcher {

struct Answer {
  std::string output;
  Ending ending;

  bool success() const { return ending.status && ending.status->success(); }
};

/// Runs a program on this machine for its output.
Task<Answer> query(Loop& loop, std::vector<std::string> argv, Duration patience);

/// Caches the queries that are the same for every host: each runs once, unless it fails.
class SharedQueries {
 public:
  explicit SharedQueries(Loop& loop) : loop_(loop), answered_(loop) {}

  Task<Answer> ask(std::vector<std::string> argv, Duration patience);

 private:
  Loop& loop_;
  Signal answered_;
  bool asking_ = false;
  std::map<std::vector<std::string>, Answer> answers_;
};

}  // namespace drover::launcher
