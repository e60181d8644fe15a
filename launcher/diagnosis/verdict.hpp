#pragma once

#include <optional>
#include <string>
#include <vector>

#include "protocol/cause.hpp"

namespace drover {

/// The one failure that caused the others.
struct Verdict {
  Cause cause = Cause::exit;
  std::optional<std::string> process;
  std::optional<std::string> host;
  std::string summary;
  std::vector<std::string> evidence;
  std::string aftermath;  ///< What became of the rest of the job.
  std::string advice;
};

}  // namespace drover
