#pragma once

#include "launcher/config/config.hpp"
#include "launcher/config/document.hpp"

namespace drover {

/// Reads [train], whose keys have been checked.
void read_train(const Value& section, Config& config);

/// For a setting that the cluster file's format has and this release cannot honour.
[[noreturn]] void refuse_as_unavailable(const Value& value, std::string_view instead);

}  // namespace drover
