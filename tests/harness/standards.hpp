#pragma once

// The figures that the settings in configs/standards must reach on real graphs.

#include "tests/harness/cluster.hpp"

namespace drover::testing {

struct Standard {
  std::string graph;
  std::string model;
  double least = 0;  ///< For the mean of the test split's figure.
  int seeds = 5;

  std::string name() const { return graph + "-" + model; }
  /// Trains on the cluster's two hosts, and returns each seed's result.
  std::vector<Json> run(const Cluster& cluster) const;
};

const std::vector<Standard>& standards();

}  // namespace drover::testing
