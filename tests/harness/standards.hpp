#pragma once

// The metrics that the settings in configs/standards must reach on real graphs.

#include "tests/harness/cluster.hpp"

namespace drover::testing {

struct Standard {
  std::string graph;
  std::string model;
  // Targets for the test split's metric.
  double worst_mean = 0;    ///< Over five seeds, in the benchmark.
  double worst_of_one = 0;  ///< For one seed, in the tests.
  bool is_slow = false;     ///< The benchmark trains one seed, and the tests another graph.

  std::string name() const { return graph + "-" + model; }
  /// Trains on the cluster's two hosts, and returns the job's result.
  Json run(const Cluster& cluster, const std::string& graph_path, int seed) const;
};

/// One for each file in the folder. Throws if a file has no targets.
std::vector<Standard> standards();

}  // namespace drover::testing
