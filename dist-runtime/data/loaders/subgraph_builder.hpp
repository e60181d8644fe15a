#pragma once

#include "dist-runtime/data/loaders/id_index.hpp"
#include "dist-runtime/data/loaders/messages.hpp"
#include "dist-runtime/data/loaders/subgraph_nodes.hpp"
#include "dist-runtime/data/loaders/time_filter.hpp"
#include "dist-runtime/data/sampling/edge_sampler.hpp"
#include "dist-runtime/data/sampling/row_fetcher.hpp"
#include "dist-runtime/graph/relations.hpp"

namespace drover::data {

/// Makes a loader's batches: one subgraph around the seeds, as PyG has it. It works in two stages,
/// since the arrays' sizes must be known before they are given room.
class SubgraphBuilder {
 public:
  SubgraphBuilder(GraphAccess graph, const graph::Manifest& manifest, const IdIndex& ids,
                  SubgraphSpec spec);

  /// Samples, and fetches what other hosts hold. Returns the arrays, with no room yet. They depend
  /// on the order's seeds and key alone.
  std::vector<SubgraphArray> sample(const BatchOrder& order);
  /// Writes one of them.
  void fill(const SubgraphArray& array, std::byte* out) const;

 private:
  struct NodeColumn {
    graph::ColumnId id;
    RowFetcher rows;
  };
  struct Nodes {
    SubgraphNodes places;
    std::vector<NodeColumn> columns;
    std::vector<int64_t> counts;
    std::vector<graph::Time> times;  ///< Of the places that this hop samples for.
    size_t begin = 0;                ///< The places that this hop samples for.
    size_t end = 0;
  };
  struct Edges {
    graph::Relation relation;
    EdgeSampler sampler;
    bool timed = false;  ///< Whether the edges, or their sources, have the times that count.
    std::unique_ptr<TimeFilter> filter;  ///< For times that are not in order.
    Buffer<graph::LocalId> sources;
    Buffer<graph::LocalId> targets;
    Buffer<int64_t> ids;
    std::vector<Buffer<std::byte>> columns;
    std::vector<int64_t> counts;

    void clear();
  };

  void add_relation(const graph::Manifest& manifest, graph::Relation relation);
  EdgeSampler::Hop plan_hop(size_t relation, size_t hop, Key key) const;
  void sample_hop(size_t hop, Key key, std::span<const graph::Time> seed_times);
  void take_edges(Edges& edges, const PickedEdges& picked);
  void induce();
  std::vector<SubgraphArray> list_arrays() const;

  GraphAccess graph_;
  const IdIndex& ids_;
  SubgraphSpec spec_;
  std::vector<Nodes> nodes_;
  std::vector<Edges> edges_;
};

}  // namespace drover::data
