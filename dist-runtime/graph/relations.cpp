#include "dist-runtime/graph/relations.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace drover::graph {

std::vector<Relation> list_relations(const Manifest& graph) {
  const auto node_type = [&](const std::string& name) {
    const auto found = std::ranges::find(graph.node_types, name, &NodeType::name);
    if (found == graph.node_types.end()) fail("the graph has no node type {}", in_quotes(name));
    return static_cast<size_t>(found - graph.node_types.begin());
  };
  std::vector<Relation> all;
  all.reserve(graph.relations());
  for (const EdgeType& type : graph.edge_types)
    all.push_back({type.name, node_type(type.source), node_type(type.target)});
  for (size_t type = 0; all.size() < graph.relations(); ++type) {
    Relation inverse{"rev_" + all[type].name, all[type].target, all[type].source};
    const auto is_taken = [&](const Relation& other) {
      return other.name == inverse.name && other.source == inverse.source &&
             other.target == inverse.target;
    };
    while (std::ranges::any_of(all, is_taken)) inverse.name.insert(0, "rev_");
    all.push_back(std::move(inverse));
  }
  return all;
}

}  // namespace drover::graph
