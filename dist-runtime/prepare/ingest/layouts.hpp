#pragma once

// The layouts of several files, or of several arrays, that Drover knows.

#include "dist-runtime/prepare/ingest/sources.hpp"

namespace drover::prepare {

/// None unless the folder, or its raw/, is in one of OGB's three layouts.
std::optional<Description> describe_ogb(const fs::path& folder, const Sources& sources);
/// The arrays of an .npz file, by the names that PyG, DGL, OGB and SciPy give them.
Description describe_npz(const fs::path& file, const Sources& sources);
/// The JSON file of DGL's partition_graph.
Description describe_distdgl(const fs::path& file, const Sources& sources);
/// docs/graphs.md specifies the file.
Description describe_toml(const fs::path& file, const Sources& sources);

}  // namespace drover::prepare
