#pragma once

// systemd-logind can be set to kill all processes of a login session when that ends.

#include <optional>
#include <string>

#include "base/files.hpp"

namespace drover::launcher {

/// Goes by logind's configuration under `root`.
bool kills_at_logout(const fs::path& root, const std::string& user);

/// Where logind would kill this process, tries to leave the session. Returns a warning if it stays.
std::optional<std::string> outlive_logout();

}  // namespace drover::launcher
