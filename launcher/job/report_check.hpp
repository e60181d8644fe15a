#pragma once

#include "launcher/plan/plan.hpp"
#include "protocol/control.hpp"

namespace drover {

/// Whether every process and host that a host's report names is one that it can speak of. All that
/// comes after may then index by them.
bool fits_plan(const Plan& plan, size_t host, const Report& report);

}  // namespace drover
