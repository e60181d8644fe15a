#pragma once

// The supervisor's side of sitecustomize.py.

#include <map>
#include <set>

#include "base/async.hpp"
#include "base/files.hpp"
#include "base/process.hpp"

namespace drover::supervisor {

struct PythonThread {
  pid_t tid = 0;                    ///< 0 if Python does not know it.
  std::vector<std::string> frames;  ///< Innermost first: "barrier (dgl/distributed/rpc.py:12)".
  std::string called;               ///< The method that the innermost frame is in.
  bool polls_work = false;          ///< It loops on c10d's is_completed().
  bool polls_queue = false;         ///< It loops on a queue's empty().
  bool looks_outside = false;       ///< It checks a file or the clock when its wait times out.
};

struct PythonStacks {
  std::vector<PythonThread> threads;
  pid_t hook_tid = 0;
  int world_size = 0;
  bool socketless_backend = false;
  bool exiting = false;
};

class PythonHook {
 public:
  /// Writes the hook and its pipes into a new directory. Throws if it cannot.
  PythonHook(Loop& loop, fs::path directory, std::function<void()> on_failure);

  /// Makes every Python that starts with this environment run the hook.
  void add_to(Environment& environment) const;
  /// Returns once these processes have answered, or after stack_patience. Others may answer too.
  Task<std::map<pid_t, PythonStacks>> ask(std::set<pid_t> expected);
  /// The exceptions that have ended programs, by process.
  std::map<pid_t, std::string>& failures() { return failures_; }

 private:
  Task<> read_failures();

  Loop& loop_;
  fs::path directory_;
  std::function<void()> on_failure_;
  Descriptor failure_pipe_;
  std::map<pid_t, std::string> failures_;
};

}  // namespace drover::supervisor
