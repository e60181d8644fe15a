#include "dist-runtime/graph/placement.hpp"

#include "dist-runtime/graph/part.hpp"

namespace drover {

Placement::Placement(const Manifest& manifest, std::span<const HostLayout> hosts) {
  for (const HostLayout& host : hosts) ends_.push_back(node_range(manifest, host.parts).end);
}

}  // namespace drover
