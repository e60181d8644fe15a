#include "launcher/cli/load_spec.hpp"

#include "launcher/bundle/runtime.hpp"
#include "launcher/display/descriptions.hpp"

namespace drover::launcher {

void show_notices(const Config& config) {
  for (const std::string& notice : config.notices) show(2, describe_notice("drover", notice));
}

JobSpec load_spec(const ClusterFile& file) {
  Config config = load_config(file.path, file.overrides);
  show_notices(config);
  if (config.graph.empty()) return make_spec(std::move(config));

  graph::Manifest graph = graph::load_manifest(config.graph);
  RuntimeBuild runtime = find_runtime(config);
  config.notices.clear();
  JobSpec spec = make_spec(std::move(config), std::move(graph), std::move(runtime));
  show_notices(spec.config);
  return spec;
}

}  // namespace drover::launcher
