#pragma once

#include "dist-runtime/prepare/ingest/description.hpp"
#include "dist-runtime/prepare/partition/assign.hpp"

namespace drover::prepare {

struct PartitionOptions {
  InputOptions input;
  bool from_tensors = false;  ///< The input is a folder that the Python package has written.
  std::optional<int> parts;   ///< Not needed for a graph that is cut already.
  bool undirected = false;
  std::vector<double> split_ratios;  ///< Train, valid and test.
  std::vector<double> time_shares;   ///< The same, for a split by time.
  bool splits_per_source = false;
  std::string like;  ///< The results of a job whose model has the encoders to use.
  int seed = 0;
  Method method = Method::automatic;
  ElementType feature_type = ElementType::f32;
};

/// Reads, cuts and writes a graph into an empty directory. Notes in the workspace how the input was
/// interpreted.
graph::Manifest partition(PartitionOptions options, const fs::path& directory,
                          Workspace& workspace);

}  // namespace drover::prepare
