#pragma once

#include <span>

#include "protocol/control.hpp"

namespace drover::supervisor {

void apply_edits(std::span<const protocol::EnvironmentEdit> edits, Environment& environment);

/// As in /proc/PID/environ: "NAME=value", each ended by NUL.
std::string serialize(const Environment& environment);
Environment parse_environment(std::string_view text);

}  // namespace drover::supervisor
