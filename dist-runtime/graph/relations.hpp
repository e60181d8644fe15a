#pragma once

#include <string>
#include <vector>

#include "dist-runtime/graph/manifest.hpp"

namespace drover::graph {

/// A type of the edges that carry messages.
struct Relation {
  std::string name;
  size_t source = 0;  ///< Node types.
  size_t target = 0;
};

/// The graph's edge types, and then their inverses if it has them, as "rev_NAME".
std::vector<Relation> list_relations(const Manifest& graph);

}  // namespace drover::graph
