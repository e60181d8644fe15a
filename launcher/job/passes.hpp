#pragma once

#include <map>
#include <optional>

#include "launcher/diagnosis/incident.hpp"
#include "launcher/plan/plan.hpp"
#include "protocol/runtime.hpp"

namespace drover::launcher {

/// Checks that the ranks of the user's command iterate the same loaders. Each gets only its share
/// of a loader's seeds, so a rank that goes its own way would cover a fraction of them, in silence.
class PassCheck {
 public:
  explicit PassCheck(const Plan& plan) : plan_(plan) {}

  /// Returns the fault if another rank began this pass with other seeds.
  std::optional<LocalFault> note(size_t process, const protocol::PassBegun& pass);
  /// The fault if some rank has begun more passes than another. Ask when none can catch up.
  std::optional<LocalFault> unmatched() const;

 private:
  const Plan& plan_;
  std::vector<std::pair<size_t, protocol::PassBegun>>
      passes_;                      ///< Each with the first to begin it.
  std::map<size_t, size_t> begun_;  ///< By process.
};

}  // namespace drover::launcher
