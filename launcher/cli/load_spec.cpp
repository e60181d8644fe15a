#include "launcher/cli/load_spec.hpp"

#include "base/document.hpp"
#include "base/encoding.hpp"
#include "launcher/bundle/runtime.hpp"
#include "launcher/cli/find_model.hpp"
#include "launcher/display/descriptions.hpp"
#include "launcher/plan/model_card.hpp"
#include "launcher/record/reader.hpp"
#include "launcher/workspace/user_files.hpp"

namespace drover::launcher {

void show_notices(const Config& config) {
  for (const std::string& notice : config.notices) show(2, describe_notice("drover", notice));
}

OpenedFile open_cluster_file(std::string_view text, const fs::path& path,
                             std::span<const std::string> overrides) {
  const auto address = find_coordinator(text, path, overrides);
  const auto coordinator = address ? std::make_shared<Coordinator>(*address) : nullptr;
  if (address && address->uses_slurm && !environment_variable("SLURM_JOB_NODELIST")) {
    // The file is then read as if this machine were inside the allocation.
    const coordinator::FindAllocation request{environment_variable("SLURM_JOB_ID").value_or("")};
    const std::vector<std::string> found = coordinator->ask(request).lines;
    // NOLINTBEGIN(concurrency-mt-unsafe): no other thread reads variables.
    setenv("SLURM_JOB_ID", found.at(0).c_str(), 1);
    setenv("SLURM_JOB_NODELIST", found.at(1).c_str(), 1);
    // NOLINTEND(concurrency-mt-unsafe)
  }
  return {.config = parse_config(text, path, overrides), .coordinator = coordinator};
}

OpenedFile open_cluster_file(const ClusterFile& file) {
  std::vector<std::string> overrides = file.overrides;
  if (file.on) overrides.push_back("cluster.coordinator=" + toml_string(*file.on));
  return open_cluster_file(read_text_file(file.path), file.path, overrides);
}

std::string read_manifest(const OpenedFile& file) {
  const std::string& graph = file.config.graph;
  if (!file.coordinator || path_exists(graph)) return graph::read_manifest(graph);
  try {
    return file.coordinator->read_file(graph::manifest_path(graph));
  } catch (const HostError& error) {
    fail("there is no graph at {} on this machine; and on {}: {}", graph, file.coordinator->name(),
         error.what());
  }
}

void pack_job(JobSpec& spec) {
  pack_runtime(spec, hash_memo());
  find_user_files(spec, jobs_directory().parent_path());
}

JobSpec load_spec(const OpenedFile& file) {
  Config config = file.config;
  show_notices(config);
  if (config.graph.empty()) return make_spec(std::move(config));

  std::string manifest = read_manifest(file);
  graph::Manifest graph = graph::parse_manifest(manifest, graph::manifest_path(config.graph));
  RuntimeBuild runtime = find_runtime(config);
  config.notices.clear();
  JobSpec spec = make_spec(std::move(config), std::move(graph), std::move(runtime));
  if (file.coordinator) spec.manifest_text = std::move(manifest);
  if (std::string& earlier = spec.config.train.init_from; !earlier.empty()) {
    const fs::path beside = fs::path(spec.config.file).parent_path() / earlier;
    // A resumed job must have the same one, since its features keep that model's scales.
    earlier = find_finished_model(path_exists(beside) ? fs::absolute(beside).native() : earlier,
                                  fs::path(spec.config.file).parent_path(), spec.config.output);
    spec.model = continue_model(earlier, spec.graph, spec.config);
  }
  show_notices(spec.config);
  return spec;
}

}  // namespace drover::launcher
