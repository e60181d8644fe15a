// Finds a model's inputs, by name, in the graph that it is to run on.
#pragma once

#include "launcher/plan/model_card.hpp"

namespace drover::launcher {

struct Match {
  catalog::InputMap inputs;
  size_t target = 0;                 ///< The graph's number for the node type that is predicted.
  std::optional<uint32_t> relation;  ///< The same for the relation.
  std::vector<uint32_t> edge_slots;  ///< As EdgeSampling has them.
  std::vector<int> labels;           ///< As PredictSpec has them.
  std::vector<std::string> notices;
};

/// Unnamed columns are matched by position. Throws if the graph lacks an input, or was partitioned
/// differently.
Match match_inputs(const ModelCard& card, const graph::Manifest& graph,
                   const std::string& graph_path);

}  // namespace drover::launcher
