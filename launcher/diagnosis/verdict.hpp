#pragma once

#include <optional>
#include <string>
#include <vector>

#include "protocol/cause.hpp"

namespace drover::launcher {

/// The one failure that caused the others.
struct Verdict {
  protocol::Cause cause = protocol::Cause::exit;
  std::optional<std::string> process;
  std::optional<std::string> host;
  std::string summary;
  std::vector<std::string> evidence;
  std::string aftermath;  ///< What became of the rest of the job.
  std::string advice;
  std::string unknown_cause;  ///< A cause that only a later release knows.

  std::string_view cause_name() const {
    return unknown_cause.empty() ? name(cause) : unknown_cause;
  }
};

}  // namespace drover::launcher
