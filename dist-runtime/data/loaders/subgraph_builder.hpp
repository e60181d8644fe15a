#pragma once

#include "dist-runtime/data/loaders/id_index.hpp"
#include "dist-runtime/data/loaders/messages.hpp"
#include "dist-runtime/data/loaders/relation_sampler.hpp"
#include "dist-runtime/data/loaders/subgraph_nodes.hpp"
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
    size_t begin = 0;  ///< The places that this hop samples for.
    size_t end = 0;
  };
  struct Edges {
    graph::Relation relation;
    RelationSampler sampler;
    Buffer<graph::LocalId> sources;
    Buffer<graph::LocalId> targets;
    Buffer<int64_t> ids;
    std::vector<Buffer<std::byte>> columns;
    std::vector<int64_t> counts;

    void clear();
  };

  void sample_hop(size_t hop, Key key);
  void take_edges(Edges& edges);
  void induce();
  std::vector<SubgraphArray> list_arrays() const;

  GraphAccess graph_;
  const IdIndex& ids_;
  SubgraphSpec spec_;
  std::vector<Nodes> nodes_;
  std::vector<Edges> edges_;
};

}  // namespace drover::data
