#pragma once

#include <string>

namespace drover::catalog {

/// The lines of [train] that `drover init` writes.
std::string settings_for_init();
/// The entries of [train] in drover.toml(5), in Markdown.
std::string settings_for_manual();

}  // namespace drover::catalog
