#pragma once

// What the workloads that run Drover's servers and samplers share.

#include "launcher/plan/orders.hpp"
#include "launcher/plan/variables.hpp"

namespace drover::launcher {

/// Adds the host's parts and the programs in these roles to its preflight.
void require_runtime(const Plan& plan, std::initializer_list<protocol::Role> roles,
                     protocol::Prepare& order);

/// The role's program as the host has it. Adds what it needs to find its libraries there.
std::string place_program(const Plan& plan, const Site& site, protocol::Role role,
                          Variables& variables);

/// The directory in which the host has the Python package.
std::string place_python_package(const Plan& plan, const Site& site);

}  // namespace drover::launcher
