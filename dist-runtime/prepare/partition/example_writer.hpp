#pragma once

#include "dist-runtime/prepare/partition/graph_writer.hpp"

namespace drover::prepare {

/// Writes each row of the edge types that have labels or times, in its target's part and under its
/// split. `new_id` is by InputId.
void write_examples(const fs::path& directory, const CutGraph& graph,
                    std::span<const graph::NodeId> new_id, graph::Manifest& manifest,
                    Workspace& workspace);

}  // namespace drover::prepare
