#pragma once

#include <string>

#include "base/files.hpp"
#include "dist-runtime/ingest/input_graph.hpp"

namespace drover {

/// Reads OGB's CSV layout: raw/edge.csv.gz and its neighbours, and split/NAME/. With no `split`
/// named, takes the only one. With `read_split` false, takes none.
InputGraph read_ogb(const fs::path& folder, const std::string& split, bool read_split);

}  // namespace drover
