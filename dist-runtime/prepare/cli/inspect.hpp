#pragma once

#include <string>

#include "dist-runtime/graph/manifest.hpp"

namespace drover::prepare {

/// What `drover inspect` prints, and `drover partition` when it is done.
std::string describe_graph(const graph::Manifest& manifest);
std::string graph_json(const graph::Manifest& manifest);

/// Reads every part, and returns what is wrong with each damaged one.
std::vector<std::string> find_damage(const fs::path& graph, const graph::Manifest& manifest);

}  // namespace drover::prepare
