#pragma once

#include "launcher/plan/job_spec.hpp"

namespace drover::launcher {

struct CheckReport {
  std::string text;
  int exit_code = 0;
};

/// Runs a launch's preflight alone, from this machine.
CheckReport run_check(JobSpec spec, bool json);

}  // namespace drover::launcher
