#include "launcher/cli/load_plan.hpp"

#include "launcher/bundle/runtime.hpp"
#include "launcher/display/descriptions.hpp"

namespace drover {

Plan load_plan(const ClusterFile& file) {
  Config config = load_config(file.path, file.overrides);
  for (const std::string& notice : config.notices) show(2, describe_notice("drover", notice));
  if (config.command) return make_plan(std::move(config));

  Manifest graph = load_manifest(config.graph);
  RuntimeBuild runtime = find_runtime(config);
  return make_plan(std::move(config), std::move(graph), std::move(runtime));
}

}  // namespace drover
