#pragma once

#include "launcher/plan/plan.hpp"
#include "protocol/control.hpp"

namespace drover::launcher {

/// Whether a host's report names only processes and hosts that the plan allows it to name. Later
/// code may then use them as indices.
bool fits_plan(const Plan& plan, size_t host, const protocol::Report& report);

}  // namespace drover::launcher
