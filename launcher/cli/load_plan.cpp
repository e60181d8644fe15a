#include "launcher/cli/load_plan.hpp"

#include "launcher/bundle/runtime.hpp"
#include "launcher/display/descriptions.hpp"

namespace drover {

void show_notices(const Config& config) {
  for (const std::string& notice : config.notices) show(2, describe_notice("drover", notice));
}

Plan load_plan(const ClusterFile& file) {
  Config config = load_config(file.path, file.overrides);
  show_notices(config);
  if (config.command) return make_plan(std::move(config));

  Manifest graph = load_manifest(config.graph);
  RuntimeBuild runtime = find_runtime(config);
  config.notices.clear();
  Plan plan = make_plan(std::move(config), std::move(graph), std::move(runtime));
  show_notices(plan.config);
  return plan;
}

}  // namespace drover
