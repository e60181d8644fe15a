#include "dist-runtime/partition/assign.hpp"

#include <metis.h>

#include <array>
#include <limits>

#include "base/error.hpp"
#include "base/units.hpp"

namespace drover {

std::vector<int32_t> assign_parts(const Adjacency& symmetric, const Adjacency& stored,
                                  std::span<const InputId> training, int parts, int seed) {
  const size_t nodes = symmetric.nodes();
  // METIS has nothing to decide here, and complains on stdout when a part would get too few nodes.
  if (parts == 1 || symmetric.sources.empty() || nodes < 8 * static_cast<size_t>(parts)) {
    std::vector<int32_t> in_turn(nodes);
    for (size_t node = 0; node < nodes; ++node) in_turn[node] = static_cast<int32_t>(node % parts);
    return in_turn;
  }
  constexpr uint64_t limit = std::numeric_limits<idx_t>::max();
  if (std::max({symmetric.sources.size(), stored.sources.size(), 3 * nodes}) > limit) {
    fail("the graph is too large for METIS, which counts up to {} edges", format_count(limit));
  }

  // A few training nodes cannot be spread evenly, and trying only spoils the cut.
  const size_t constraints = training.size() >= 4 * static_cast<size_t>(parts) ? 3 : 2;
  std::vector<idx_t> weights(nodes * constraints);
  std::vector<idx_t> offsets{0};
  std::vector<idx_t> neighbours;
  offsets.reserve(nodes + 1);
  neighbours.reserve(symmetric.sources.size());
  for (size_t node = 0; node < nodes; ++node) {
    for (const InputId neighbour : symmetric.neighbours(node)) {
      if (index(neighbour) != node) neighbours.push_back(static_cast<idx_t>(neighbour));
    }
    offsets.push_back(static_cast<idx_t>(neighbours.size()));
    weights[node * constraints] = 1;
    weights[node * constraints + 1] = static_cast<idx_t>(stored.neighbours(node).size());
  }
  if (constraints == 3) {
    for (const InputId node : training) weights[index(node) * constraints + 2] = 1;
  }

  std::array<idx_t, METIS_NOPTIONS> options{};
  METIS_SetDefaultOptions(options.data());
  options[METIS_OPTION_SEED] = seed;
  if (neighbours.size() > 1'000'000) {
    // Several times faster on a large graph, for a slightly larger cut.
    options[METIS_OPTION_NITER] = 1;
    options[METIS_OPTION_NIPARTS] = 1;
    options[METIS_OPTION_DROPEDGES] = 1;
  }
  auto node_count = static_cast<idx_t>(nodes);
  auto constraint_count = static_cast<idx_t>(constraints);
  idx_t part_count = parts;
  idx_t cut = 0;
  std::vector<idx_t> assignment(nodes);
  const int status = METIS_PartGraphKway(
      &node_count, &constraint_count, offsets.data(), neighbours.data(), weights.data(), nullptr,
      nullptr, &part_count, nullptr, nullptr, options.data(), &cut, assignment.data());
  if (status != METIS_OK) {
    fail("METIS {}", status == METIS_ERROR_MEMORY ? "ran out of memory" : "failed");
  }
  return {assignment.begin(), assignment.end()};
}

}  // namespace drover
