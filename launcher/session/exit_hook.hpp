#pragma once

#include "launcher/config/config.hpp"
#include "launcher/record/status.hpp"

namespace drover::launcher {

/// Runs job.on_exit in `directory`, with the status JSON on its stdin and its output
/// appended to `log`, for at most a minute. Returns what went wrong, if anything.
std::optional<std::string> run_exit_hook(const Config& config, const Status& status,
                                         const fs::path& directory, const fs::path& log);

}  // namespace drover::launcher
