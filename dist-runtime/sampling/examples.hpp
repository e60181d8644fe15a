#pragma once

#include <memory>

#include "dist-runtime/sampling/batch_builder.hpp"
#include "dist-runtime/sampling/schedule.hpp"

namespace drover {

/// A job's training examples: the train split's nodes, or the edges that carry messages. One thread
/// uses it, with its own access to the graph.
class Examples {
 public:
  virtual ~Examples() = default;

  /// Of all ranks.
  virtual uint64_t count() const = 0;
  /// The nodes from which the batches of a run of the examples will mostly start.
  virtual std::vector<NodeId> likely_seeds(Share share) = 0;
  /// What a builder is to fetch for each seed, if anything.
  virtual std::optional<ColumnId> labels() const = 0;

  /// Has the builder sample one batch, which is a run of a rank's share as its epoch shuffles that.
  virtual BatchShape sample(BatchBuilder& builder, Share share, Share batch, BatchTag tag) = 0;
  /// Writes what the builder does not.
  virtual void fill(const Batch& /*batch*/) const {}
};

/// The arguments must outlive it.
std::unique_ptr<Examples> make_examples(GraphAccess graph, const Manifest& manifest,
                                        std::span<const HostLayout> hosts, const TrainSpec& train);

/// A run of a split's nodes, in order of id, from whichever hosts hold them.
std::vector<NodeId> fetch_split(GraphAccess graph, const Manifest& manifest,
                                std::span<const HostLayout> hosts, Split split, Share share,
                                size_t node_type = 0);

}  // namespace drover
