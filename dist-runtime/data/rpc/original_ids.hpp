#pragma once

#include "dist-runtime/data/rpc/graph_access.hpp"

namespace drover::data {

/// The ids that the input gave these nodes, which are of one type, from the hosts' servers.
std::vector<std::string> fetch_original_ids(GraphAccess graph, size_t node_type,
                                            std::span<const graph::NodeId> nodes);

}  // namespace drover::data
