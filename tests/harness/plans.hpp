#pragma once

#include "launcher/plan/plan.hpp"

namespace drover::testing {

/// The plan of a cluster file's text, on a graph of small parts unless it has a [command].
launcher::Plan plan_of(const std::string& text, size_t parts = 4);

/// Hosts gpu1 and so on, with the bundled runtime or with a user's command.
std::string runtime_file(int hosts, int trainers = 1, int samplers = 1);
std::string command_file(int hosts, int trainers = 1);

}  // namespace drover::testing
