#pragma once

#include "dist-runtime/prepare/ingest/input_graph.hpp"

namespace drover::prepare {

/// Fits each type's encoders on its training rows. For a type that has none, those are its rows
/// before `training_end`, or without times all of them.
void fit_encoders(InputGraph& graph, std::optional<graph::Time> training_end);

/// Once the encoders are fitted or adopted: gives the nodes their stream of features, encodes the
/// edges', and lists the edges' columns.
void encode_features(InputGraph& graph, Workspace& workspace);

}  // namespace drover::prepare
