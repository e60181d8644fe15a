#pragma once

#include "dist-runtime/data/sampling/examples.hpp"

namespace drover::data {

/// The examples of link prediction. Each is an edge that carries messages, whose target is
/// contrasted with other nodes of its type. Edges are fetched batch by batch, so no rank holds a
/// list of them.
class EdgeExamples final : public Examples {
 public:
  /// Asks each host for its number of edges.
  EdgeExamples(GraphAccess graph, std::span<const protocol::HostLayout> hosts,
               const SeedSpec& seeds);

  uint64_t count() const override { return ends_.back(); }
  std::vector<graph::NodeId> likely_seeds(graph::Share share) override;

  /// Leaves every edge between the two ends of any example out of the neighbourhoods.
  BatchLayout sample(BatchBuilder& builder, graph::Share share, graph::Share batch,
                     BatchTag tag) override;
  void fill(const Batch& batch) const override;

 private:
  /// Fetches the edges at the ascending `positions`, and overwrites `positions`.
  std::span<const graph::Triple> fetch(std::span<uint64_t> positions);
  void draw_negatives(std::span<const graph::Triple> edges, Key key);

  GraphAccess graph_;
  SeedSpec spec_;
  std::vector<uint64_t> ends_;  ///< The end of each host's range of edges.
  std::vector<uint64_t> positions_;
  std::vector<graph::Triple> edges_;
  IdMap seeds_;
  std::vector<LinkLabel> labels_;
  std::vector<graph::LocalId> negatives_;
  std::vector<ExcludedEdge> left_out_;
};

}  // namespace drover::data
