#pragma once

#include <string>
#include <vector>

#include "protocol/control.hpp"

namespace drover::supervisor {

/// The addresses of the interfaces that are up. `ssh_connection` is the variable of that name.
std::vector<protocol::Interface> list_interfaces(std::string_view ssh_connection);
/// The cores that this process may use, within its CPU quota.
int count_cores();
/// The NVIDIA GPUs within CUDA_VISIBLE_DEVICES.
int count_gpus(const Environment& environment);

/// The program that prints the version of the host's glibc.
Spawn glibc_query();

/// Why the runtime cannot run here, if it cannot, given the output of glibc_query().
std::optional<protocol::Problem> check_platform(const protocol::Platform& needs,
                                                std::string_view printed);

/// Which of the programs and files that the job needs are missing here, or differ.
std::vector<protocol::Problem> check_requirements(const protocol::Prepare& order,
                                                  const Environment& environment,
                                                  const std::string& directory);

}  // namespace drover::supervisor
