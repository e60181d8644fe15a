#pragma once

#include "launcher/job/stop_requests.hpp"

namespace drover::launcher {

/// Acts on a supervisor's report, which is of the present attempt and fits its plan.
void handle_report(JobContext& job, Lifecycle& lifecycle, StopRequests& stops, size_t host,
                   const protocol::Report& report);

}  // namespace drover::launcher
