#include "dist-runtime/prepare/partition/clusters.hpp"

#include <numeric>

#include "base/random.hpp"
#include "dist-runtime/prepare/partition/metis.hpp"
#include "dist-runtime/prepare/partition/tally.hpp"

namespace drover::prepare {
namespace {

constexpr int most_passes = 10;
/// A part is made of at least so many clusters, so that METIS can balance it.
constexpr uint64_t clusters_per_part = 16;
constexpr uint32_t no_cluster = UINT32_MAX;

/// Each node's cluster, which is named after a node.
std::vector<uint32_t> propagate_labels(const PartitionProblem& graph) {
  const Adjacency& edges = graph.symmetric;
  // One measure of size bounds both the nodes and the edges of a cluster.
  const uint64_t mean_degree = edges.sources.size() / graph.nodes() + 1;
  const auto size_of = [&](size_t node) { return mean_degree + edges.degree(node); };
  const uint64_t most =
      (mean_degree * graph.nodes() + edges.sources.size()) / (clusters_per_part * graph.parts);
  std::vector<uint32_t> cluster_of(graph.nodes());
  std::vector<uint64_t> sizes(graph.nodes());
  for (uint32_t node = 0; node < graph.nodes(); ++node)
    sizes[cluster_of[node] = node] = size_of(node);

  Tally tally(graph.nodes());
  for (int pass = 0; pass < most_passes; ++pass) {
    uint64_t moved = 0;
    edges.for_each(graph.workspace, "finding clusters", [&](uint32_t node, auto neighbours) {
      for (const graph::InputId neighbour : neighbours) {
        if (index(neighbour) != node) tally.add(cluster_of[index(neighbour)]);
      }
      const uint32_t own = cluster_of[node];
      const Key ties = Key(graph.seed, Purpose::partition).at(pass).at(node);
      const auto rank = [&](uint32_t cluster) {
        return uint64_t{tally[cluster]} << 32 | ties.at(cluster).bits() >> 32;
      };
      uint32_t best = own;
      uint64_t best_rank = rank(own);
      for (const uint32_t cluster : tally.groups()) {
        if (rank(cluster) <= best_rank || sizes[cluster] + size_of(node) > most) continue;
        best_rank = rank(best = cluster);
      }
      tally.clear();
      sizes[own] -= size_of(node);
      sizes[cluster_of[node] = best] += size_of(node);
      moved += best != own ? 1 : 0;
    });
    if (moved <= graph.nodes() / 20) break;
  }
  return cluster_of;
}

/// Numbers the largest clusters from 0, takes the nodes of the rest out of theirs, and returns how
/// many are left.
uint32_t keep_largest(std::vector<uint32_t>& cluster_of, uint64_t most) {
  std::vector<uint32_t> members(cluster_of.size());
  for (const uint32_t cluster : cluster_of) ++members[cluster];
  uint32_t least = 1;
  while (std::cmp_greater(std::ranges::count_if(members, [&](uint32_t n) { return n >= least; }),
                          most)) {
    least += (least + 1) / 2;
  }
  uint32_t kept = 0;
  for (uint32_t& count : members) count = count >= least ? kept++ : no_cluster;
  for (uint32_t& cluster : cluster_of) cluster = members[cluster];
  return kept;
}

/// Pairs of clusters, both ways and sorted: one for each edge between two, or for a sample of about
/// `most` of them.
std::vector<uint64_t> sample_links(const PartitionProblem& graph,
                                   std::span<const uint32_t> cluster_of, uint64_t most) {
  const auto for_each_link = [&](auto visit) {
    graph.symmetric.for_each(graph.workspace, "joining clusters",
                             [&](uint32_t node, auto neighbours) {
                               const uint32_t own = cluster_of[node];
                               for (const graph::InputId neighbour : neighbours) {
                                 if (own == no_cluster || index(neighbour) >= node) break;
                                 const uint32_t other = cluster_of[index(neighbour)];
                                 if (other != own && other != no_cluster)
                                   visit(uint64_t{own}, uint64_t{other});
                               }
                             });
  };
  uint64_t count = 0;
  for_each_link([&](uint64_t, uint64_t) { count += 2; });
  std::vector<uint64_t> links;
  links.reserve(std::min(count, most + most / 16));
  const Key draws = Key(graph.seed, Purpose::partition).at(most_passes);
  uint64_t seen = 0;
  for_each_link([&](uint64_t own, uint64_t other) {
    if (draws.at(seen++).below(count) >= most) return;
    links.push_back(own << 32 | other);
    links.push_back(other << 32 | own);
  });
  std::ranges::sort(links);
  return links;
}

MetisGraph contract(const PartitionProblem& graph, std::span<const uint32_t> cluster_of,
                    uint32_t clusters, uint64_t most_links) {
  MetisGraph coarse{.offsets = std::vector<int32_t>(clusters + 1),
                    .loads = std::vector<Load>(clusters)};
  for (size_t node = 0; node < graph.nodes(); ++node) {
    if (cluster_of[node] != no_cluster) coarse.loads[cluster_of[node]] += graph.load(node);
  }
  std::optional<uint64_t> previous;
  for (const uint64_t link : sample_links(graph, cluster_of, most_links)) {
    if (std::exchange(previous, link) != link) {
      ++coarse.offsets[(link >> 32) + 1];
      coarse.neighbours.push_back(static_cast<int32_t>(link));
      coarse.edge_weights.push_back(0);
    }
    ++coarse.edge_weights.back();
  }
  std::inclusive_scan(coarse.offsets.begin(), coarse.offsets.end(), coarse.offsets.begin());
  return coarse;
}

}  // namespace

PartMap cut_by_clusters(const PartitionProblem& graph, uint64_t room) {
  std::vector<uint32_t> cluster_of = propagate_labels(graph);
  // Half of the room for each. More than a hundred million would make METIS the slow stage.
  const auto affordable = [&](std::optional<uint64_t> each) {
    return std::min<uint64_t>(room / 2 / each.value_or(1), 100'000'000);
  };
  const uint32_t clusters = keep_largest(cluster_of, affordable(metis_memory(1, 0)));
  const PartMap coarse =
      run_metis(contract(graph, cluster_of, clusters, affordable(metis_memory(0, 1))), graph.parts,
                graph.seed);
  PartMap part_of(graph.nodes(), no_part);
  for (size_t node = 0; node < graph.nodes(); ++node) {
    if (cluster_of[node] != no_cluster) part_of[node] = coarse[cluster_of[node]];
  }
  return part_of;
}

}  // namespace drover::prepare
