#pragma once

#include "dist-runtime/prepare/ingest/input_graph.hpp"

namespace drover::prepare {

/// Withholds the edges that would give a held-out edge away: those of an earlier split that join
/// the same two nodes, under a relation that mirrors the held-out one. A relation mirrors itself
/// and its `rev_NAME`. It mirrors another, or its own reverse, if most of their edges coincide.
void withhold_leaks(InputGraph& graph, bool undirected, uint64_t room, Workspace& workspace);

}  // namespace drover::prepare
