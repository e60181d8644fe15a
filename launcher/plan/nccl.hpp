#pragma once

#include "launcher/plan/plan.hpp"

namespace drover::launcher {

/// Settings that NCCL is probed with, in an attempt of their own.
struct NcclRung {
  std::vector<std::pair<const char*, const char*>> variables;
  std::string_view suspect;  ///< What is at fault if they are needed.

  /// "NCCL_IB_DISABLE=1".
  std::string text() const;
};

/// The rungs, in the order in which they are tried for as long as the probe fails. The first two
/// are the user's own settings: a second start is warmer, and may work whatever it is given.
std::vector<NcclRung> nccl_ladder(const Plan& plan);

/// The host's limits that NCCL may run into. Whether it does depends on the links that it picks.
std::vector<std::string> nccl_warnings(const Plan& plan, size_t host,
                                       const protocol::Prepared& prepared);

}  // namespace drover::launcher
