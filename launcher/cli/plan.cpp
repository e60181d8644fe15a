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
  return make_plan(std::move(config), std::move(graph), load_runtime());
}

RuntimeBuild load_runtime() {
  RuntimeBuild runtime{.directory = program_directory()};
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
