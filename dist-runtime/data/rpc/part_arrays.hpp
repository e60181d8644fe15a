#pragma once

#include <span>
#include <string>

#include "dist-runtime/data/rpc/graph_access.hpp"

namespace drover::data {

/// Reads the first `out.size()` bytes of a part's array, from whichever host holds it.
void read_array(GraphAccess graph, int part, const std::string& name, std::span<std::byte> out);

}  // namespace drover::data
