#include "dist-runtime/prepare/partition/degree_classes.hpp"

#include <bit>

namespace drover::prepare {

std::vector<graph::DegreeClass> count_degree_classes(const InputGraph& graph,
                                                     const Adjacency& messages,
                                                     const Workspace& workspace) {
  std::vector<uint8_t> class_of(messages.nodes());
  for (size_t node = 0; node < class_of.size(); ++node)
    class_of[node] = static_cast<uint8_t>(std::bit_width(messages.degree(node)));
  const size_t count = std::ranges::max(class_of) + 1;
  std::vector<graph::DegreeClass> classes(count, {.sources = std::vector<uint64_t>(count)});
  for (const InputNodes& nodes : graph.nodes) {
    for (uint32_t node = 0; node < nodes.ids.size(); ++node) {
      graph::DegreeClass& own = classes[class_of[nodes.first + node]];
      ++own.nodes;
      own.training_nodes += nodes.splits[node] == graph::Split::train ? 1 : 0;
    }
  }
  messages.for_each(workspace, "counting degrees",
                    [&](uint32_t node, std::span<const graph::InputId> sources) {
                      std::vector<uint64_t>& counts = classes[class_of[node]].sources;
                      for (const graph::InputId source : sources) ++counts[class_of[index(source)]];
                    });
  return classes;
}

}  // namespace drover::prepare
