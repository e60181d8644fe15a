
#include "launcher/bundle/runtime.hpp"
#include "launcher/cli/load_plan.hpp"
#include "launcher/display/reports.hpp"
#include "launcher/plan/explain.hpp"

namespace drover {

Plan load_plan(const ClusterFile& file) {
  Config config = load_config(file.path, file.overrides);
  for (const std::string& notice : config.notices) show(2, describe_notice("drover", notice));
  if (config.command) return make_plan(std::move(config));

  Manifest graph = load_manifest(config.graph);
  RuntimeBuild runtime = find_runtime(config);
  return make_plan(std::move(config), std::move(graph), std::move(runtime));
}

int plan_command(const ClusterFile& file, bool json) {
  const Plan plan = load_plan(file);
  show(1, json ? explain_as_json(plan) : explain(plan));
  return exit_code::succeeded;
}

}  // namespace drover
