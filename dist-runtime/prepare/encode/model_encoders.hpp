#pragma once

#include "dist-runtime/prepare/ingest/input_graph.hpp"

namespace drover::prepare {

/// What `--like` takes from a trained model's model.json.
struct ModelEncoders {
  struct Relation {
    std::string name;
    std::string source;
    std::string target;
    std::vector<graph::FeatureColumn> columns;
  };

  std::vector<std::string> node_types;
  std::vector<std::vector<graph::FeatureColumn>> columns;  ///< By node type.
  std::vector<Relation> edge_types;
  std::optional<bool> undirected;
};

/// `directory` has a training job's results.
ModelEncoders load_model_encoders(const fs::path& directory);

/// Gives the graph's types the model's encoders. Refuses a description whose features differ.
void adopt_encoders(InputGraph& graph, const ModelEncoders& model);

}  // namespace drover::prepare
