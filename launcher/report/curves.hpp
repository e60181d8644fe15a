#pragma once

#include "launcher/record/status.hpp"
#include "launcher/report/html.hpp"

namespace drover::launcher {

/// The charts of one job's losses and metrics, or of several jobs' laid over each other.
Html draw_curves(std::span<const Status> jobs);

}  // namespace drover::launcher
