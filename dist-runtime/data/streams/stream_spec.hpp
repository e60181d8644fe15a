#pragma once

#include "dist-runtime/data/sampling/examples.hpp"

namespace drover::data {

/// For a stream whose trainer lists the seeds: the batches are those of an evaluation.
struct ListedSeeds {
  uint64_t seed = 0;
  /// None if they go through all layers, around an ExampleList. A batch that is too large for its
  /// share of the ring is then left empty.
  std::optional<uint64_t> layer = 0;
  std::optional<size_t> edge_type;
  uint64_t batch_limit = 0;
};

/// A stream of batches that a trainer asks of its samplers. Unless the seeds are listed, all ranks
/// open the same streams, and each gets its share of the seeds.
struct StreamSpec {
  SeedSpec seeds;
  std::optional<ListedSeeds> listed;  ///< In place of `seeds` and `batch_size`.
  BatchSpec batch;
  int batch_size = 1;
  int epochs = 1;
  int most_samplers = INT32_MAX;  ///< The trainer's other samplers take no part.
  uint64_t first_batch = 0;       ///< The batch to start from, counted over all epochs.
  /// The steps that the trainer took before `first_batch`; its samplers count on from here. The two
  /// numbers differ once a job has been resumed with another number of steps to an epoch.
  uint64_t steps_before = 0;
};

/// The parts of a stream's description that grow with the graph.
struct StreamArrays {
  std::span<const graph::Share> runs;  ///< Listed seeds: each batch's run of `nodes`.
  std::span<const graph::NodeId> nodes;
  // As in an ExampleList.
  std::span<const graph::Time> times;
  std::span<const float> features;
  /// A HotSet, if batches are to refer to the rows that the trainer's GPU holds.
  std::span<std::byte> hot;

  /// That of listed seeds.
  Schedule schedule() const { return {runs.size(), 1, 1}; }
};

}  // namespace drover::data
