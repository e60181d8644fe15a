#pragma once

// What a model takes from a graph: features, embeddings, and the edges' times, weights and
// features.

#include "catalog/train_spec.hpp"
#include "dist-runtime/graph/manifest.hpp"

namespace drover::catalog {

/// Completes the settings for a new model, whose task is resolved. Returns notices for the user.
/// Throws, with the fix, if a setting does not fit the graph at `path`.
std::vector<std::string> resolve_inputs(TrainSpec& train, const graph::Manifest& graph,
                                        const std::string& path);

/// Sets `edges` and `embedded_types` from the keys, for a new model or a trained one.
void derive_inputs(TrainSpec& train, const graph::Manifest& graph, const std::string& path);

/// The features of an edge that its own example may see: all but those made from its label.
std::vector<uint32_t> own_features(const graph::EdgeType& type);

}  // namespace drover::catalog
