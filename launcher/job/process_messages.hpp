#pragma once

#include "launcher/job/lifecycle.hpp"

namespace drover::launcher {

/// Acts on what a process has sent through its control channel.
void handle_message(JobContext& job, Lifecycle& lifecycle, const protocol::Relay& relay);

}  // namespace drover::launcher
