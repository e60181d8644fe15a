#pragma once

#include <memory>

#include "budget/part_sums.hpp"
#include "launcher/config/config.hpp"
#include "launcher/plan/lineage.hpp"
#include "launcher/workspace/snapshot.hpp"

namespace drover::launcher {

/// The bundled runtime's programs, on the launch machine or under cluster.prefix.
struct RuntimeBuild {
  /// The folder, beside the programs' directory, where they look for their libraries first.
  static constexpr const char* library_folder = "lib/drover";

  std::string directory;
  std::string own_trainer;   ///< train.program, which replaces drover-trainer.
  std::string library_hash;  ///< Of the library that train.program must load.
  // These are set if hosts may need a copy of the runtime.
  std::optional<protocol::Artifact> artifact;
  std::string program_folder;  ///< Within the artifact.
  protocol::Platform platform;

  /// Where the Python package is, from the programs' directory; and within a copy's.
  static constexpr const char* python_folder = "../lib/drover/python";
  static constexpr const char* copied_python_folder = "python";

  std::string built_in(protocol::Role role) const;
  /// The program that the job runs in this role.
  std::string program(protocol::Role role) const;
};

/// What `drover predict` adds to a plan.
struct Inference {
  protocol::PredictSpec spec;
  std::string output;  ///< Empty: under job.output.
  std::vector<std::string> class_names;
  /// Parquet is converted from CSV on the launch machine. By file, the types of the text columns.
  std::map<std::string, std::vector<std::string>> column_types;
};

/// The model that a job begins from: that of `predict`, or of train.init_from.
struct TrainedModel {
  std::string path;
  bool own_graph = true;
  /// The weights; on its own graph each part's embeddings, and on another also their keys; and
  /// last the card.
  std::vector<protocol::FileEntry> files;
};

/// What a launcher knows that runs on a coordinator, for a job that was launched elsewhere. The
/// job's paths stay those of the launch machine.
struct Coordination {
  std::string host;
  std::map<std::string, std::string> copies;  ///< By kind: the artifacts that were copied here.
  std::string first_entry;                    ///< Of the record, which the launch machine began.
};

class Workload;

/// What the user asked for. It does not change once the job has begun.
struct JobSpec {
  Config config;
  graph::Manifest graph;  ///< Empty for a user's command.
  budget::PartSums sums{graph};
  RuntimeBuild runtime;
  std::optional<TrainedModel> model;
  std::optional<Inference> inference;
  std::shared_ptr<const std::string> listing;  ///< The rows of inference->spec.listing.
  SnapshotSource snapshot;
  std::vector<protocol::RequiredFile> scripts;
  std::vector<protocol::Artifact> partition;  ///< DGL's, by host, if the launch machine has it.
  std::string manifest_text;                  ///< Kept for a coordinator.
  std::optional<Coordination> coordination;
  Lineage lineage;
  std::vector<Choice> choices;  ///< By host: the choices of the job being resumed.
  std::shared_ptr<const Workload> workload;

  /// Whether the job's result is a model from the built-in trainer.
  bool trains() const;
  /// The directory on the launch machine for the job's results and outputs.
  std::string results_directory(const std::string& job) const;
  /// The piece of `predict`'s listing that the key names; none for any other key.
  std::optional<std::string> listing_piece(std::string_view key) const;
};

/// Throws if the graph cannot be trained on.
JobSpec make_spec(Config config, graph::Manifest graph = {}, RuntimeBuild runtime = {},
                  std::optional<Inference> inference = {});

}  // namespace drover::launcher
