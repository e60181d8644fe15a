#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

namespace drover::launcher {

/// A command line of DGL's or GraphStorm's launcher, turned into a cluster file.
struct DglLaunch {
  std::string cluster_file;  ///< Its text.
  std::string workspace;
  bool detach = false;
  bool print_config = false;
  /// GraphStorm's form with no --ip-config: a file that must be written, for one local machine.
  std::optional<std::string> local_ip_config;
};

/// Returns none if help was asked for.
std::optional<DglLaunch> translate_dgl_flags(std::span<const std::string> arguments);
extern const char* const dgl_usage;

}  // namespace drover::launcher
