#pragma once

#include "base/files.hpp"

namespace drover::launcher {

/// `drover coordinate`: answers a launch machine on stdin and stdout, as messages.hpp describes. It
/// lasts as long as that connection; a job that it is handed goes on in a detached process.
int serve_launch_machine(const fs::path& scratch);

}  // namespace drover::launcher
