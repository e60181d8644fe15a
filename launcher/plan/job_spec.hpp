#pragma once

#include <memory>

#include "budget/part_sums.hpp"
#include "launcher/config/config.hpp"
#include "launcher/plan/lineage.hpp"

namespace drover {

/// The bundled runtime's programs, on the launch machine or under cluster.prefix.
struct RuntimeBuild {
  /// Beside their directory, where they look for their libraries first.
  static constexpr const char* library_folder = "lib/drover";

  std::string directory;
  std::string own_trainer;   ///< train.program, which takes drover-trainer's place,
  std::string library_hash;  ///< and the hash of the library that it must load.
  // If hosts may need a copy.
  std::optional<Artifact> artifact;
  std::string program_folder;  ///< Within that.
  Platform platform;

  std::string built_in(Role role) const;
  /// The one that the job runs.
  std::string program(Role role) const;
};

/// What `drover predict` adds to a plan.
struct Inference {
  PredictSpec spec;
  std::string model_path;
  std::vector<FileEntry> files;  ///< The model's, and then its description.
  std::string output;            ///< Empty: under job.output.
  std::vector<std::string> class_names;
  /// For Parquet, which is made of CSV on the launch machine: the program that does that, and by
  /// file the types of its columns of text.
  std::string converter;
  std::map<std::string, std::vector<std::string>> column_types;
};

class Workload;

/// What the user asked for. It does not change once the job has begun.
struct JobSpec {
  Config config;
  Manifest graph;  ///< Empty for a user's command.
  PartSums sums{graph};
  RuntimeBuild runtime;
  std::optional<Inference> inference;
  Lineage lineage;
  std::vector<Choice> choices;  ///< By host: those of the job that it resumes.
  std::shared_ptr<const Workload> workload;

  /// Whether its result is a model of the built-in trainer's.
  bool trains() const;
};

/// Throws if the graph cannot be trained on.
JobSpec make_spec(Config config, Manifest graph = {}, RuntimeBuild runtime = {},
                  std::optional<Inference> inference = {});

}  // namespace drover
