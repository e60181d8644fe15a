#pragma once

// model.json, which describes a trained model. docs/training.md specifies it.

#include "launcher/plan/plan.hpp"

namespace drover {

struct ModelCard {
  static constexpr int current_version = 2;

  int version = current_version;
  /// `task`, and the keys whose rows say that the card stores them. Every version has had these
  /// two.
  TrainSpec train{.hidden = 0, .fanout = {}};
  std::string graph;
  /// Its nodes and edges, by which it is known if it is cut again; none if a split of its edges
  /// would then be another.
  std::vector<uint64_t> graph_size;
  std::vector<std::string> node_types;
  std::vector<uint64_t> features;                   ///< By node type.
  std::vector<std::vector<FeatureColumn>> columns;  ///< Likewise; none for a graph without names.
  std::vector<std::vector<FeatureScale>> scales;
  std::optional<bool> undirected;  ///< Version 1 did not record it.
  std::vector<std::string> relations;
  std::vector<std::string> class_names;
  bool signed_sums = true;  ///< As InputMap has it.
  bool expected_relations = false;
  std::vector<FileEntry> files;
};

/// With only what a model takes from its graph.
ModelCard describe_inputs(const Manifest& graph);
/// Of the model that the plan trains, without its files.
ModelCard describe_model(const Plan& plan);
std::string to_text(const ModelCard& card);

/// Reads the description in a model's directory, and makes the configuration that model's. Throws
/// if the model does not fit the graph.
Inference take_model(const fs::path& directory, PredictSpec spec, const Manifest& graph,
                     Config& config);

}  // namespace drover
