#pragma once

// The readers of the cluster file's larger sections. Their keys have been checked.

#include "base/document.hpp"
#include "launcher/config/config.hpp"
#include "launcher/config/config_file.hpp"

namespace drover::launcher {

void read_command(const ConfigFile& source, Config& config);
Access read_access(const ConfigFile& source);
std::optional<HostSpec> read_coordinator(const ConfigFile& source);
/// Call after read_command(), since [command] may name the hosts.
void read_cluster(const ConfigFile& source, Config& config);

/// An array is executed as it is; a string goes to a shell.
std::vector<std::string> read_program(const Value& value);

}  // namespace drover::launcher
