#pragma once

#include "launcher/job/lifecycle.hpp"

namespace drover {

/// Acts on what a process has sent through its control channel.
void handle_message(JobContext& job, Lifecycle& lifecycle, const Relay& relay);

}  // namespace drover
