#pragma once

#include "supervisor/process/census.hpp"
#include "supervisor/service/errands.hpp"

namespace drover {

/// Follows the GPUs' memory through nvidia-smi, where that is installed.
class GpuWatch {
 public:
  GpuWatch(Loop& loop, Errands& errands) : loop_(loop), errands_(errands) {}

  /// The first call notes how much is in use. A later one waits until no more is, since the driver
  /// frees a process's memory some time after its death. Others may have taken some meanwhile, so
  /// it does not wait for ever.
  Task<> await_release(Spawn base);

  /// Tells the census what each process uses, for as long as the loop runs.
  Task<> follow(Spawn base, Census& census, std::function<bool()> wanted);

 private:
  /// None if the tool hangs, or is not installed.
  Task<std::optional<std::string>> ask(Spawn base, std::vector<std::string> query);

  Loop& loop_;
  Errands& errands_;
  std::optional<uint64_t> used_before_;
};

}  // namespace drover
