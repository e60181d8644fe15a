#pragma once

// Reads the trained model that a job begins from.

#include "dist-runtime/client/checkpoint/named_array.hpp"
#include "dist-runtime/client/session.hpp"

namespace drover::client {

std::vector<NamedArray> read_weights(const Session& session, const protocol::ModelFiles& model);

/// Copies the model's embeddings into the rank's parts; on another graph, by the nodes' ids.
/// Returns the number of nodes that the model does not know, whose rows stay as they were.
uint64_t load_embeddings(const Session& session, const protocol::ModelFiles& model);

}  // namespace drover::client
