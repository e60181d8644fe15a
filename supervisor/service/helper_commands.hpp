#pragma once

#include <deque>
#include <map>

#include "base/async.hpp"
#include "protocol/control.hpp"
#include "supervisor/process/tree.hpp"

namespace drover::supervisor {

/// Runs the supervisor's own helpers, such as the user's set-up and nvidia-smi.
class HelperCommands {
 public:
  explicit HelperCommands(Loop& loop) : loop_(loop), ended_(loop) {}

  /// `extra` becomes the helper's descriptor 3. A helper that cannot be started ends with code 127,
  /// and its output says why.
  Task<protocol::HelperResult> run(Spawn request, Timeout patience, int extra = -1);
  void reaped(std::span<const Reaped> processes);
  /// Whether `pid` is one of the latest helpers, and so not a process of the job.
  bool started(pid_t pid) const;

 private:
  Loop& loop_;
  Signal ended_;
  std::map<pid_t, std::optional<ExitStatus>> running_;
  std::deque<pid_t> latest_;
};

/// At most the last `most` bytes of a file that a helper has written.
std::string read_back(const Fd& file, off_t most);

}  // namespace drover::supervisor
