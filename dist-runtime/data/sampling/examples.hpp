#pragma once

#include <memory>

#include "dist-runtime/data/sampling/batch_builder.hpp"
#include "dist-runtime/data/sampling/schedule.hpp"

namespace drover::data {

/// Which seeds the batches start from, and in which order.
struct SeedSpec {
  enum class Kind {
    nodes,           ///< The nodes of a split.
    links,           ///< The edges that carry messages, each with negatives.
    timed_links,     ///< The stored examples of a split, each with negatives.
    labelled_edges,  ///< The stored examples of a split, with their labels.
  };

  Kind kind = Kind::nodes;
  size_t node_type = 0;
  std::optional<uint32_t> relation;  ///< For links, none stands for all.
  graph::Split split = graph::Split::train;
  int negatives = 0;
  bool shared_negatives = true;
  bool early_negatives = false;  ///< Whether a negative must be earlier than its examples.
  bool shuffle = true;           ///< In each epoch. Otherwise seeds come in order of id.
  uint64_t seed = 0;             ///< The random seed of the order, the negatives and the samples.
};

/// The examples that the job's task trains on.
SeedSpec training_seeds(const catalog::TrainSpec& train, const graph::Manifest& manifest);

/// The ascending positions of a batch's edges, from a keyed permutation of the rank's share.
std::vector<uint64_t> batch_positions(const SeedSpec& seeds, graph::Share share, graph::Share batch,
                                      BatchTag tag);
/// Up to a million positions, spread evenly over the share.
std::vector<uint64_t> spread_over(graph::Share share);
/// The nodes in ascending order, each once.
std::vector<graph::NodeId> distinct(std::vector<graph::NodeId> nodes);

/// The examples that a SeedSpec names. One thread uses them, with its own access to the graph.
class Examples {
 public:
  virtual ~Examples() = default;

  /// The number of examples over all ranks.
  virtual uint64_t count() const = 0;
  /// The nodes from which the batches of a run of the examples will mostly start.
  virtual std::vector<graph::NodeId> likely_seeds(graph::Share share) = 0;

  /// Has the builder sample one batch: the range `batch` of the rank's `share`, in the epoch's
  /// order.
  virtual BatchLayout sample(BatchBuilder& builder, graph::Share share, graph::Share batch,
                             BatchTag tag) = 0;
  /// Writes the batch's arrays that the builder does not.
  virtual void fill(const Batch& /*batch*/) const {}
};

/// The manifest and the hosts must outlive the result.
std::unique_ptr<Examples> make_examples(GraphAccess graph, const graph::Manifest& manifest,
                                        std::span<const protocol::HostLayout> hosts,
                                        const SeedSpec& seeds);

/// A run of a split's nodes, in order of id, from whichever hosts hold them.
std::vector<graph::NodeId> fetch_split(GraphAccess graph, const graph::Manifest& manifest,
                                       std::span<const protocol::HostLayout> hosts,
                                       graph::Split split, graph::Share share,
                                       size_t node_type = 0);

}  // namespace drover::data
