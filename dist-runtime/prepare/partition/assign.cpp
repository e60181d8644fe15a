#include "dist-runtime/prepare/partition/assign.hpp"

#include "base/error.hpp"
#include "dist-runtime/prepare/partition/clusters.hpp"
#include "dist-runtime/prepare/partition/metis.hpp"
#include "dist-runtime/prepare/partition/refine.hpp"

namespace drover::prepare {
namespace {

MetisGraph load_whole(const PartitionProblem& graph) {
  MetisGraph whole;
  whole.offsets.reserve(graph.nodes() + 1);
  whole.loads.reserve(graph.nodes());
  whole.neighbours.reserve(graph.symmetric.pairs);
  graph.symmetric.for_each(graph.workspace, "loading edges", [&](uint32_t node, auto neighbours) {
    for (const graph::InputId neighbour : neighbours) {
      if (index(neighbour) != node) whole.neighbours.push_back(static_cast<int32_t>(neighbour));
    }
    whole.offsets.push_back(static_cast<int32_t>(whole.neighbours.size()));
    whole.loads.push_back(graph.load(node));
  });
  return whole;
}

}  // namespace

PartMap assign_parts(const PartitionProblem& graph, Method method, uint64_t room,
                     Workspace& workspace) {
  if (graph.parts == 1) return PartMap(graph.nodes(), 0);
  const auto needed = metis_memory(graph.nodes(), graph.symmetric.pairs);
  std::string obstacle;
  if (!needed) {
    obstacle = "the graph is past METIS's 32-bit indices";
  } else if (*needed > room) {
    obstacle =
        strf("METIS would need {}, and the limit is {}",
             format_size(*needed + workspace.memory() - room), format_size(workspace.memory()));
  }
  if (method == Method::metis && !obstacle.empty()) fail("--method metis: {}", obstacle);

  const bool whole = method != Method::stream && obstacle.empty();
  const std::string how = whole              ? "METIS"
                          : obstacle.empty() ? "streaming"
                                             : "streaming, since " + obstacle;
  workspace.say(strf("cutting by {}", how));
  workspace.note("method", how);
  PartMap part_of =
      whole ? run_metis(load_whole(graph), graph.parts, graph.seed) : cut_by_clusters(graph, room);
  refine(graph, part_of);
  return part_of;
}

}  // namespace drover::prepare
