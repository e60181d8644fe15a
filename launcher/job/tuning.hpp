#pragma once

#include "launcher/plan/plan.hpp"
#include "protocol/runtime.hpp"

namespace drover::launcher {

/// The setting that would most shorten an epoch that went like this; empty if none plainly would.
std::string tuning_advice(const Plan& plan, const protocol::EpochReport& epoch);

}  // namespace drover::launcher
