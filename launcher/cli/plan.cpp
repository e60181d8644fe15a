#include <unistd.h>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "launcher/cli/load_plan.hpp"
#include "launcher/display/reports.hpp"
#include "launcher/plan/explain.hpp"

namespace drover {

Plan load_plan(const ClusterFile& file) {
  Config config = load_config(file.path, file.overrides);
  for (const std::string& notice : config.notices) show(2, describe_notice("drover", notice));
  if (config.command) return make_plan(std::move(config));

  Manifest graph = load_manifest(config.graph);
  RuntimeBuild runtime = load_runtime(config);
  return make_plan(std::move(config), std::move(graph), std::move(runtime));
}

RuntimeBuild load_runtime(const Config& config) {
  RuntimeBuild runtime{.directory = program_directory(), .own_trainer = config.program};
  if (!config.program.empty()) {
    if (access(config.program.c_str(), X_OK) != 0)
      fail_errno("train.program: cannot run {}", config.program);
    runtime.library_hash = hash_file(runtime.directory + "/../lib/libdrover.so");
  }
  for (const Role role : {Role::server, Role::trainer, Role::sampler}) {
    runtime.hashes[role] = hash_file(runtime.program(role));
  }
  return runtime;
}

int plan_command(const ClusterFile& file, bool json) {
  const Plan plan = load_plan(file);
  show(1, json ? explain_as_json(plan) : explain(plan));
  return exit_code::succeeded;
}

}  // namespace drover
