#pragma once

#include "launcher/config/config.hpp"
#include "protocol/manifest.hpp"

namespace drover {

/// Completes `config.train.task` from the graph. Throws, with the fix, if a setting does not fit.
void settle_task(Config& config, const Manifest& graph);

}  // namespace drover
