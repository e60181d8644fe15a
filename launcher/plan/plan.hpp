#pragma once

// Who runs where. Planning does no I/O.

#include <span>

#include "launcher/config/config.hpp"
#include "launcher/plan/lineage.hpp"
#include "protocol/footprint.hpp"
#include "protocol/manifest.hpp"

namespace drover {

struct PlannedProcess {
  std::string name;
  Role role = Role::trainer;
  size_t host = 0;
  int number = 0;   ///< A server's number, or the rank of a trainer or of a sampler's trainer.
  int sampler = 0;  ///< A sampler's number among its trainer's.
};

/// The bundled runtime's programs, on the launch machine or under cluster.prefix.
struct RuntimeBuild {
  /// Beside their directory, where they look for their libraries first.
  static constexpr const char* library_folder = "lib/drover";

  std::string directory;
  std::string own_trainer;   ///< train.program, which takes drover-trainer's place,
  std::string library_hash;  ///< and the hash of the library that it must load.
  // If hosts may need a copy.
  std::optional<Cargo> cargo;
  std::string program_folder;  ///< Within that.
  Platform platform;

  std::string bundled(Role role) const;
  /// The one that the job runs.
  std::string program(Role role) const;
};

/// What `drover predict` adds to a plan.
struct Inference {
  PredictSpec spec;
  std::string model_path;
  std::vector<CargoFile> files;  ///< The model's, and then its description.
  std::string output;            ///< Empty: under job.output.
  std::vector<std::string> class_names;
  /// For Parquet, which is made of CSV on the launch machine: the program that does that, and by
  /// file the types of its columns of text.
  std::string converter;
  std::map<std::string, std::vector<std::string>> column_types;
};

struct Plan {
  Config config;
  Manifest graph;  ///< Empty for a user's command.
  PartSums sums{graph};
  RuntimeBuild runtime;
  std::optional<Inference> inference;
  Lineage lineage;
  std::vector<Choice> choices;  ///< By host: those of an earlier attempt, if it had as many hosts.
  std::vector<HostLayout> hosts;
  /// Host by host: servers, then each trainer and its samplers, then any command.after.
  std::vector<PlannedProcess> processes;
  std::map<std::string, size_t, std::less<>> by_name;

  bool bundled() const { return !config.command; }
  bool trains() const { return bundled() && !inference; }
  bool has_after_step() const { return config.command && !config.command->after.empty(); }
  /// There must be one.
  const Command& command() const;
  /// Null unless the protocol is DGL's.
  const Dgl* dgl() const { return dgl_of(config); }
  int ranks() const { return hosts.back().ranks.end; }
  /// Each trainer and each sampler is one.
  int clients() const { return ranks() * (1 + config.samplers); }

  Footprint needs(size_t host) const {
    return footprint(config.train, graph, sums, hosts[host], config.samplers, ranks());
  }
  const std::string& host_name(size_t host) const { return config.hosts[host].name; }
  /// "gpu[1-3],big".
  std::string host_names(std::span<const size_t> some) const;
  /// "trainer-1 on gpu2".
  std::string where(size_t process) const;
  /// "trainer-0, trainer-2 and 5 more".
  std::string process_names(std::span<const size_t> some) const;
  std::vector<size_t> in_role(Role role) const;
  std::optional<size_t> find(std::string_view name) const;

  /// Places the processes again, and settles the device. Hosts whose number of trainers is not set
  /// get one per GPU.
  void place(std::span<const int> gpus);
};

/// Assumes that no host has a GPU. Throws if the graph cannot be trained on.
Plan make_plan(Config config, Manifest graph = {}, RuntimeBuild runtime = {},
               std::optional<Inference> inference = {});

}  // namespace drover
