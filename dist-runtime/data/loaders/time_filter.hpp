#pragma once

#include "dist-runtime/data/sampling/edge_sampler.hpp"
#include "dist-runtime/data/sampling/row_fetcher.hpp"

namespace drover::data {

/// Samples one relation by times in whose order the graph does not store its edges. It fetches all
/// of each node's edges, with their times or their sources', and picks among the early ones.
class TimeFilter {
 public:
  /// One of the two columns has the times: the relation's, or its source type's.
  TimeFilter(GraphAccess graph, uint32_t relation, std::vector<uint32_t> columns,
             std::optional<uint32_t> edge_times, std::optional<graph::ColumnId> source_times);

  /// Waits for the servers. The picks are valid until the next call.
  PickedEdges sample(const EdgeSampler::Hop& hop);

 private:
  void read_times(PickedEdges& all);
  /// Narrows `early`, which has the places of a node's edges that are early enough, to the picks.
  void choose(const EdgeSampler::Hop& hop, size_t node, const PickedEdges& all,
              std::vector<uint32_t>& early);

  GraphAccess graph_;
  bool has_edge_times_;
  std::optional<graph::ColumnId> source_times_;
  EdgeSampler sampler_;
  RowFetcher fetcher_;
  std::vector<graph::Time> times_;
  std::vector<uint32_t> counts_;
  std::vector<graph::NodeId> sources_;
  std::vector<int64_t> ids_;
  std::vector<std::vector<std::byte>> rows_;
};

}  // namespace drover::data
