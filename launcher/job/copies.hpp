#pragma once

#include "launcher/job/context.hpp"

namespace drover::launcher {

/// Orders the copies that the hosts need, and returns how many those are. With `share`, hosts that
/// have one scratch directory get each file once between them.
size_t order_copies(JobContext& job, bool share);

}  // namespace drover::launcher
