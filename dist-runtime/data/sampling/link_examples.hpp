#pragma once

#include "dist-runtime/data/sampling/edge_table.hpp"
#include "dist-runtime/data/sampling/examples.hpp"

namespace drover::data {

/// The examples of link prediction. Each is an edge, whose target is contrasted with other nodes of
/// its type. Edges are fetched batch by batch, so no rank holds a list of them.
class LinkExamples final : public Examples {
 public:
  /// Asks each host for its number of edges.
  LinkExamples(GraphAccess graph, std::span<const protocol::HostLayout> hosts,
               const SeedSpec& seeds);

  uint64_t count() const override { return table_ ? table_->count() : ends_.back(); }
  std::vector<graph::NodeId> likely_seeds(graph::Share share) override;

  /// Unless time hides them, leaves every edge between the two ends of any example out of the
  /// neighbourhoods.
  BatchLayout sample(BatchBuilder& builder, graph::Share share, graph::Share batch,
                     BatchTag tag) override;
  void fill(const Batch& batch) const override;

 private:
  /// Fills `edges_`, and perhaps `times_`, from the ascending `positions`, which it overwrites.
  void fetch(std::span<uint64_t> positions);
  void seed_without_time(Key key);
  /// Without `keeps_times`, the seeds all get one time.
  void seed_by_time(Key key, bool keeps_times);
  graph::NodeId draw_negative(size_t node_type, Key key) const;
  /// Draws again, a few times, each negative that is not earlier than its group, which begins with
  /// the edge in `firsts`. One that still is not becomes that edge's target.
  void replace_late(std::span<graph::NodeId> drawn, std::span<const size_t> firsts, Key key) const;
  bool has_timed_targets() const;

  GraphAccess graph_;
  SeedSpec spec_;
  std::optional<EdgeTable> table_;
  std::vector<uint64_t> ends_;  ///< Without a table: the end of each host's range of edges.
  std::vector<graph::Triple> edges_;
  std::vector<graph::Time> times_;
  TimedIdMap seeds_;
  std::vector<LinkLabel> labels_;
  std::vector<graph::LocalId> negatives_;
  std::vector<ExcludedEdge> left_out_;
};

}  // namespace drover::data
