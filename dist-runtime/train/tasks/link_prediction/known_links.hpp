#pragma once

#include "dist-runtime/train/rank.hpp"

namespace drover::train {

/// A source whose targets are ranked, and the time from which it is seen.
struct Query {
  graph::Time time = 0;
  graph::NodeId source{};
  uint32_t relation = 0;

  auto operator<=>(const Query&) const = default;
};

struct HeldOutLink {
  Query query;
  graph::NodeId target{};

  auto operator<=>(const HeldOutLink&) const = default;
};

/// A split's edges of the task's relations, on all ranks, in order of their targets' types and then
/// of their queries. Unless times are ignored, a query's time is that of its source's first edge in
/// the split. All ranks call it together.
std::vector<HeldOutLink> list_held_out(const Rank& rank, graph::Split split);
/// The queries of these edges, each once, in their order.
std::vector<Query> queries_of(std::span<const HeldOutLink> links);

/// The edges of all splits that answer some queries with one of this rank's candidates.
class KnownLinks {
 public:
  /// All ranks construct it together.
  KnownLinks(const Rank& rank, std::span<const Query> queries, graph::NodeRange candidates);

  /// The places, in the matrix of queries by ascending candidates, of the edges that are in a split
  /// before `before`; without that, of all edges. They are in ascending order.
  std::vector<int64_t> places(std::span<const Query> queries,
                              std::span<const graph::NodeId> candidates,
                              std::optional<graph::Split> before = {}) const;

 private:
  struct Known {
    graph::Triple edge;
    std::optional<graph::Split> split;
  };

  std::vector<Known> known_;
};

}  // namespace drover::train
