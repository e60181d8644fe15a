#pragma once

// model.json, which describes a trained model. docs/training.md specifies it.

#include "launcher/plan/plan.hpp"

namespace drover::launcher {

/// What a model takes from one type of edge.
struct EdgeInputs {
  std::string name;
  std::string source;
  std::string target;
  std::vector<graph::FeatureColumn> columns;
  bool timed = false;
  bool weighted = false;
};

struct ModelCard {
  static constexpr int current_version = 3;

  int version = current_version;
  /// `task`, and the settings that the settings table marks as stored in the card. `hidden` and
  /// `fanout` are in every version of the card.
  catalog::TrainSpec train{.hidden = 0, .fanout = {}};
  std::string graph;
  /// The graph's node and edge counts, which identify it after it is partitioned again. Empty if
  /// its edges would then be split differently.
  std::vector<uint64_t> graph_size;
  std::vector<std::string> node_types;
  std::vector<uint64_t> features;                          ///< By node type.
  std::vector<std::vector<graph::FeatureColumn>> columns;  ///< By node type; empty if unnamed.
  std::vector<std::vector<graph::FeatureScale>> scales;
  std::optional<bool> undirected;  ///< Version 1 did not record it.
  std::vector<std::string> relations;
  std::vector<EdgeInputs> edge_types;
  std::vector<std::string> timed_nodes;      ///< The node types that have times.
  std::optional<graph::Time> trained_until;  ///< No training example was this late.
  std::vector<std::string> class_names;
  bool signed_sums = true;  ///< As InputMap has it.
  bool expected_relations = false;
  std::vector<protocol::FileEntry> files;
};

/// A card with only the fields that a model takes from its graph.
ModelCard describe_inputs(const graph::Manifest& graph);
/// The card of the model that the plan trains, without its files.
ModelCard describe_model(const Plan& plan);
std::string to_text(const ModelCard& card);

/// Reads the card in a model's directory, and sets `config` to that model's settings, and the
/// request's labels and class names to its. Throws if the model does not fit the graph.
TrainedModel take_model(const fs::path& directory, const graph::Manifest& graph, Config& config,
                        Inference& inference);

/// For train.init_from, in a job whose task is resolved. Throws unless that model has the job's
/// shape and inputs. The job takes over its features' scales.
TrainedModel continue_model(const fs::path& directory, const graph::Manifest& graph,
                            Config& config);

}  // namespace drover::launcher
