#pragma once

#include "supervisor/process/process_table.hpp"
#include "supervisor/service/helper_commands.hpp"

namespace drover::supervisor {

/// Follows the GPUs' memory through nvidia-smi, where that is installed.
class GpuWatch {
 public:
  GpuWatch(Loop& loop, HelperCommands& helpers) : loop_(loop), helpers_(helpers) {}

  /// The first call notes how much GPU memory is in use. Later calls wait until use is back at that
  /// level on the first `gpus` that the job sees, since the driver frees a process's memory some
  /// time after its death. The wait is bounded, since other jobs may have taken memory meanwhile.
  Task<> await_release(Spawn base, size_t gpus);

  /// Tells the process table what each process uses, for as long as the loop runs.
  Task<> follow(Spawn base, ProcessTable& process_table, std::function<bool()> wanted);

 private:
  /// Returns none if nvidia-smi hangs, or is not installed.
  Task<std::optional<std::string>> ask(Spawn base, std::vector<std::string> query);

  Loop& loop_;
  HelperCommands& helpers_;
  std::vector<uint64_t> used_before_;
};

}  // namespace drover::supervisor
