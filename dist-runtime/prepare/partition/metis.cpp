#include "dist-runtime/prepare/partition/metis.hpp"

#include <metis.h>

#include "base/error.hpp"

namespace drover::prepare {
namespace {

static_assert(std::is_same_v<idx_t, int32_t>, "METIS must be built with 32-bit indices");

/// METIS's node weights, scaled down where their sum would overflow its integers. Kinds of load
/// that no node has are left out.
std::vector<idx_t> weights_of(std::span<const Load> loads) {
  Load total;
  for (const Load& load : loads) total += load;
  std::vector<idx_t> weights;
  for (const Load& load : loads) {
    for (size_t kind = 0; kind < Load::kinds; ++kind) {
      if (total.amounts[kind] == 0) continue;
      const uint64_t unit = (total.amounts[kind] >> 30) + 1;
      weights.push_back(static_cast<idx_t>((load.amounts[kind] + unit / 2) / unit));
    }
  }
  return weights;
}

}  // namespace

std::optional<uint64_t> metis_memory(uint64_t nodes, uint64_t edges) {
  if (std::max(edges, Load::kinds * nodes) > INT32_MAX / 2) return std::nullopt;
  // METIS keeps every level of its coarsening, and a graph with hubs shrinks slowly.
  return 64 * edges + 256 * nodes;
}

PartMap run_metis(MetisGraph graph, int parts, int seed) {
  auto nodes = static_cast<idx_t>(graph.loads.size());
  // METIS has nothing to decide here, and complains on stdout when a part would get too few nodes.
  if (graph.neighbours.empty() || nodes < 8 * parts) return PartMap(nodes, no_part);
  std::vector<idx_t> weights = weights_of(std::exchange(graph.loads, {}));
  auto constraints = static_cast<idx_t>(weights.size() / nodes);

  std::array<idx_t, METIS_NOPTIONS> options{};
  METIS_SetDefaultOptions(options.data());
  options[METIS_OPTION_SEED] = seed;
  if (graph.neighbours.size() > 1'000'000) {
    // Several times faster on a large graph, for a larger cut that refine() wins back.
    options[METIS_OPTION_NITER] = 1;
    options[METIS_OPTION_NIPARTS] = 1;
    options[METIS_OPTION_DROPEDGES] = 1;
  }
  idx_t cut = 0;
  std::vector<idx_t> assignment(nodes);
  const int status = METIS_PartGraphKway(
      &nodes, &constraints, graph.offsets.data(), graph.neighbours.data(), weights.data(), nullptr,
      graph.edge_weights.empty() ? nullptr : graph.edge_weights.data(), &parts, nullptr, nullptr,
      options.data(), &cut, assignment.data());
  if (status == METIS_ERROR_MEMORY) fail("METIS ran out of memory; --method stream needs far less");
  if (status != METIS_OK) fail("METIS failed; --method stream does not give it the whole graph");
  return {assignment.begin(), assignment.end()};
}

}  // namespace drover::prepare
