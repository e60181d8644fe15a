#pragma once

#include "launcher/plan/plan.hpp"

namespace drover {

/// Leaves out where and how fast the job runs.
Settings settings_of(const Plan& plan);

bool is_prediction(const Settings& settings);

/// Each as in "train.hidden was 64, and is 128".
struct Differences {
  std::vector<std::string> of_model;  ///< Those across which a job cannot be resumed.
  std::vector<std::string> others;
};

Differences compare(const Settings& before, const Settings& now);

}  // namespace drover
