#pragma once

#include "launcher/plan/plan.hpp"

namespace drover {

/// Why the host cannot run its share of the plan: devices, memory, descriptors.
std::vector<Problem> check_fitness(const Plan& plan, size_t host, const Prepared& prepared);
/// Why it would run it badly.
std::optional<std::string> fitness_warning(const Plan& plan, size_t host, const Prepared& prepared);

/// "the limit is 16 GiB (the host has 180 GiB free)".
std::string describe_limit(const HostMemory& memory);

}  // namespace drover
