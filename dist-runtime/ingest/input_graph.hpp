#pragma once

#include <array>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "dist-runtime/ingest/adjacency.hpp"

namespace drover {

/// What a reader makes of the user's files.
struct InputGraph {
  using RowSink = std::function<void(InputId, std::span<const float>)>;

  size_t nodes = 0;
  std::vector<Edge> edges;
  std::vector<int32_t> labels;  ///< -1 for a node that has none; empty if no node has.
  size_t classes = 0;
  std::array<std::vector<InputId>, 3> splits;  ///< By Split; they do not overlap.
  size_t feature_width = 0;
  /// Streams every node's features, in order of id, since they need not fit in memory.
  std::function<void(const RowSink&)> read_features;
  std::vector<std::string> warnings;
};

}  // namespace drover
