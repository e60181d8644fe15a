#pragma once

// The arrays that batches can have.

#include "dist-runtime/data/batch/batch_layout.hpp"

namespace drover::data {

/// An example that is an edge. Its nodes have local ids.
struct LinkLabel {
  graph::LocalId source;
  graph::LocalId target;
  int32_t relation;
  int32_t negatives;  ///< The index of the set of negatives for this example.
};

namespace field {

inline constexpr BatchField<graph::NodeId> input_ids{"input_ids"};
/// Each input's degree in the whole graph.
inline constexpr BatchField<float> degrees{"degrees"};

// A row for each example. Labels have the type of their column.
inline constexpr BatchField<int32_t> classes{"labels"};
inline constexpr BatchField<float> label_values{"labels"};
inline constexpr BatchField<int32_t> links{"links"};  ///< Each row is a LinkLabel.
inline constexpr BatchField<graph::LocalId> negatives{"negatives"};
/// Those features of an edge that its own example may see.
inline constexpr BatchField<float> example_features{"example_features"};

// By block, input layer first. Target t has the edges from offsets[t] up to offsets[t + 1].
inline constexpr BatchField<int32_t> offsets{"offsets"};
inline constexpr BatchField<graph::LocalId> sources{"sources"};
inline constexpr BatchField<int32_t> relations{"relations"};
/// 1 over the number of the target's edges that have this edge's relation.
inline constexpr BatchField<float> shares{"shares"};
/// A row for each edge; see catalog::EdgeSampling.
inline constexpr BatchField<float> edge_features{"edge_features"};

/// The inputs' rows. With `inputs_by_type`, each node type has its own array.
inline constexpr BatchField<float> features{"features"};
/// The inputs, in the order of the rows of the per-type `features` arrays.
inline constexpr BatchField<graph::LocalId> inputs_by_type{"inputs_by_type"};
/// In place of `features`: see Payload::aggregated.
inline constexpr BatchField<float> self_and_sums{"self_and_sums"};

// For a GPU, which gathers `features` or `self_and_sums` itself. A reference r >= 0 is the GPU's
// hot row r, and any other is row ~r of `cold_features`. The inputs' references come first. For
// means, the edges' references follow: input i has reference_offsets[i] up to reference_offsets[i +
// 1].
inline constexpr BatchField<float> cold_features{"cold_features"};
inline constexpr BatchField<int32_t> references{"references"};
inline constexpr BatchField<int32_t> reference_offsets{"reference_offsets"};

}  // namespace field

}  // namespace drover::data
