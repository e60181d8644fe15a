#pragma once

// What only a program's main() may do: signal handlers, the allocator's settings, and exiting.
// No library includes this.

#include "dist-runtime/data/process/control_channel.hpp"

namespace drover::data {

/// The whole of a runtime program's main(). It sets up signals and the allocator, and runs `work`,
/// which ends with exit_when_dismissed().
int run_program(const std::function<void(ControlChannel&)>& work);

/// Tells the launcher of the failure and ends the process at once, since its other threads may be
/// waiting for peers that will never answer.
[[noreturn]] void exit_with(ControlChannel& channel, const std::exception_ptr& failure);
/// Runs `work`, and calls exit_with() if it throws. The caller's objects, which other threads may
/// use, are not destroyed.
void exit_on_failure(ControlChannel& channel, const std::function<void()>& work) noexcept;

/// Stays until the job is over, since peers may still need this process, and then exits. Skips the
/// destructors, which would only wait for threads and connections that are going anyway.
[[noreturn]] void exit_when_dismissed(ControlChannel& channel);

}  // namespace drover::data
