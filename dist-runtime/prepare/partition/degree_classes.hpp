#pragma once

#include "dist-runtime/prepare/partition/adjacency.hpp"

namespace drover {

/// Of the edges that carry messages.
std::vector<DegreeClass> count_degree_classes(const InputGraph& graph, const Adjacency& messages,
                                              const Workspace& workspace);

}  // namespace drover
