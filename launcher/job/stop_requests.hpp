#pragma once

#include <csignal>

#include "launcher/job/lifecycle.hpp"

namespace drover::launcher {

/// What the job does when a person or a scheduler asks it to stop, or to save its work.
class StopRequests {
 public:
  StopRequests(JobContext& job, Lifecycle& lifecycle) : job_(job), lifecycle_(lifecycle) {}

  void interrupt(const Interrupted& interruption);
  /// `who` has got the signal, as in "the launcher".
  void terminate(const std::string& who, int signal = SIGTERM);
  void ask_for_checkpoint(int signal);

 private:
  JobContext& job_;
  Lifecycle& lifecycle_;
  bool interrupted_ = false;
};

}  // namespace drover::launcher
