#pragma once

// What GraphStorm's launcher modules run, as of its release 0.4.2.

#include <string>
#include <string_view>

namespace drover::launcher {

/// The module that takes a script of the user's own.
inline constexpr std::string_view graphstorm_script_launcher = "graphstorm.run.launch";
inline constexpr const char* graphstorm_remapper = "graphstorm.gconstruct.remap_result";

struct GraphStormTask {
  std::string module;  ///< What each server and trainer runs.
  bool needs_coo = false;
};

/// `launcher` is a module such as graphstorm.run.gs_node_classification. Throws if it is unknown.
GraphStormTask find_graphstorm_task(const std::string& launcher, bool inference, bool lm_only);

}  // namespace drover::launcher
