#pragma once

#include "dist-runtime/prepare/partition/adjacency.hpp"

namespace drover::prepare {

/// Counts the nodes by in-degree over the edges that carry messages.
std::vector<graph::DegreeClass> count_degree_classes(const InputGraph& graph,
                                                     const Adjacency& messages,
                                                     const Workspace& workspace);

}  // namespace drover::prepare
