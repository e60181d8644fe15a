#pragma once

#include "supervisor/process/process_table.hpp"
#include "supervisor/service/helper_commands.hpp"

namespace drover {

/// Follows the GPUs' memory through nvidia-smi, where that is installed.
class GpuWatch {
 public:
  GpuWatch(Loop& loop, HelperCommands& helpers) : loop_(loop), helpers_(helpers) {}

  /// The first call notes how much is in use. A later one waits until no more is, since the driver
  /// frees a process's memory some time after its death. Others may have taken some meanwhile, so
  /// it does not wait for ever.
  Task<> await_release(Spawn base);

  /// Tells the process table what each process uses, for as long as the loop runs.
  Task<> follow(Spawn base, ProcessTable& process_table, std::function<bool()> wanted);

 private:
  /// None if the tool hangs, or is not installed.
  Task<std::optional<std::string>> ask(Spawn base, std::vector<std::string> query);

  Loop& loop_;
  HelperCommands& helpers_;
  std::optional<uint64_t> used_before_;
};

}  // namespace drover
