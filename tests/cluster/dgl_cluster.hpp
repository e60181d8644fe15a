#pragma once

#include "tests/cluster/drill.hpp"

namespace drover::testing {

/// The Python that has DGL and PyTorch. Skips the test if there is none.
std::string python();

/// Two hosts, with a workspace that has tests/dgl/train.py, its partition and an ip_config.
struct DglCluster : Cluster {
  explicit DglCluster(int parts = 2);

  /// `arguments` are the script's.
  Words flags(const Words& more, const std::string& arguments) const;
  Outcome run(const Words& more = {}, const std::string& arguments = "") const {
    return drover(flags(more, arguments));
  }
  /// Returns once it has trained an epoch. It goes on until something ends it.
  Program start_training(const Words& more = {}) const;

  std::string workspace;
};

}  // namespace drover::testing
