#pragma once

#include <functional>
#include <vector>

#include "base/random.hpp"
#include "dist-runtime/graph/share.hpp"
#include "dist-runtime/prepare/cli/generate.hpp"

namespace drover::prepare {

/// A Chung-Lu graph with planted communities. All of it follows from the options and their seed.
class SyntheticGraph {
 public:
  /// What a random number is for.
  enum class Draw : uint64_t { order, weights, edges, centres, noise, splits };

  explicit SyntheticGraph(const GenerateOptions& options);

  const GenerateOptions& options() const { return options_; }
  /// By node.
  std::span<const uint32_t> communities() const { return community_of_; }
  /// Calls `visit` with each edge's source and target, once for each edge.
  void for_each_edge(const std::function<void(uint32_t, uint32_t)>& visit) const;

  Key key(Draw draw) const;
  std::vector<uint32_t> shuffled_ids(Draw draw) const;

 private:
  uint32_t pick(graph::Share places, Key draw) const;

  const GenerateOptions& options_;
  /// Nodes are laid out community by community; their ids are a shuffle of their places.
  std::vector<uint32_t> id_at_;
  std::vector<uint32_t> community_of_;
  std::vector<double> weight_before_;
};

/// From the standard normal distribution.
double gaussian(Key key);

}  // namespace drover::prepare
