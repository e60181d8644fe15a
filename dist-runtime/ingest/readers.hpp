#pragma once

// The stages of read_graph().

#include "dist-runtime/ingest/node_roll.hpp"

namespace drover {

/// Settles which nodes there are, if a count or the features do. Values are read later.
void find_features(Roll& roll);
bool has_labels_by_position(const Roll& roll);
void read_labels(Roll& roll);
void refuse_label_copies(const Roll& roll);
void read_splits(Roll& roll);
void read_edges(std::span<const EdgeFiles> tables, InputGraph& graph, std::span<Roll> rolls);

/// Reads all of it, unless it says how many it has.
uint64_t count_rows(const Source& table);

}  // namespace drover
