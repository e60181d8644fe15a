#pragma once

// The columns that say which nodes a rank's listed results are of. All ranks make each together.

#include "dist-runtime/graph/relations.hpp"
#include "dist-runtime/train/results/listing.hpp"
#include "dist-runtime/train/results/prediction_formats.hpp"

namespace drover::train {

/// The original ids of nodes of one type.
TextColumn id_column(const Rank& rank, const std::string& name, size_t node_type,
                     std::span<const graph::NodeId> nodes);
TextColumn integer_column(const std::string& name, std::vector<int64_t> values);
/// `source`, `target`, and `time` if any rank's pairs have one.
std::vector<TextColumn> pair_columns(const Rank& rank, const graph::Relation& relation,
                                     const ListedRows& pairs);

}  // namespace drover::train
