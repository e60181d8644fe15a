#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "dist-runtime/graph/ids.hpp"
#include "protocol/manifest.hpp"

namespace drover {

/// Which host holds which nodes.
class Placement {
 public:
  Placement(const Manifest& manifest, std::span<const HostLayout> hosts);

  size_t hosts() const { return ends_.size(); }
  uint32_t nodes() const { return ends_.back(); }
  size_t host_of(NodeId node) const {
    return static_cast<size_t>(std::ranges::upper_bound(ends_, index(node)) - ends_.begin());
  }

 private:
  std::vector<uint32_t> ends_;
};

}  // namespace drover
