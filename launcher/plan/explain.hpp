#pragma once

#include "launcher/plan/plan.hpp"

namespace drover::launcher {

/// "8 clients = 2 hosts x 2 trainers x (1 + 1 sampler)".
std::string client_sum(const Plan& plan);

/// What `drover plan` prints.
std::string explain(const Plan& plan);
std::string explain_as_json(const Plan& plan);

}  // namespace drover::launcher
