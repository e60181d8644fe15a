#include "launcher/cli/load_spec.hpp"

#include "launcher/bundle/runtime.hpp"
#include "launcher/cli/find_model.hpp"
#include "launcher/display/descriptions.hpp"
#include "launcher/plan/model_card.hpp"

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
  if (std::string& earlier = spec.config.train.init_from; !earlier.empty()) {
    const fs::path beside = fs::path(spec.config.file).parent_path() / earlier;
    // A resumed job must have the same one, since its features keep that model's scales.
    earlier = find_finished_model(path_exists(beside) ? fs::absolute(beside).native() : earlier,
                                  spec.config.output);
    spec.model = continue_model(earlier, spec.graph, spec.config);
  }
  show_notices(spec.config);
  return spec;
}

}  // namespace drover::launcher
