#pragma once

#include "dist-runtime/data/process/control_channel.hpp"

namespace drover::data {

/// Installs a handler for SIGTERM, so only a program's main() and the Python package call it.
///
/// A scheduler sends SIGTERM to every process at once. To die of it would look like a failure, so
/// it is passed to the launcher, which stops the job in order, through the supervisor's own
/// SIGTERM.
void pass_on_termination(const ControlChannel& channel);

}  // namespace drover::data
