#pragma once

#include "dist-runtime/prepare/ingest/input_graph.hpp"

namespace drover::prepare {

/// Reads the folder in which the Python package's `drover.partition` has put a graph's tensors.
/// python/drover/partitioning.py writes it, and has checked the values.
InputGraph read_tensors(const fs::path& folder, Workspace& workspace);

}  // namespace drover::prepare
