#include "launcher/plan/artifacts.hpp"

namespace drover::launcher {

namespace {

/// The last of the files describes the others.
protocol::Artifact indexed_artifact(std::string kind, const fs::path& directory,
                                    std::span<const protocol::FileEntry> files) {
  protocol::Artifact artifact{.kind = std::move(kind), .path = directory, .key = files.back().hash};
  for (const auto& [name, size, hash] : files) {
    artifact.files.push_back(
        {.source = directory / name, .name = name, .size = size, .hash = hash});
  }
  artifact.files.back().kind = protocol::ArtifactFile::Kind::index;
  return artifact;
}

protocol::Artifact graph_needs(const Plan& plan, size_t host) {
  std::vector<protocol::FileEntry> files;
  const Range parts = plan.hosts[host].parts;
  for (int part = parts.begin; part < parts.end; ++part) {
    for (const auto& [array, spec] : plan.spec->graph.parts[part].arrays) {
      files.push_back({.name = graph::array_path("", part, array),
                       .size = spec.bytes(),
                       .hash = spec.checksum});
    }
  }
  files.push_back({.name = graph::manifest_path(""),
                   .size = plan.spec->graph.file_bytes,
                   .hash = plan.spec->graph.file_hash});
  return indexed_artifact("graph", plan.config().graph, files);
}

protocol::Artifact model_needs(const Plan& plan, const TrainedModel& model, size_t host) {
  const std::vector<protocol::FileEntry>& all = model.files;
  if (!model.own_graph) return indexed_artifact("model", model.path, all);
  std::vector<protocol::FileEntry> files{all.front()};
  if (const Range parts = plan.hosts[host].parts; plan.config().train.embedding_dim > 0) {
    files.insert(files.end(), all.begin() + 1 + parts.begin, all.begin() + 1 + parts.end);
  }
  files.push_back(all.back());
  return indexed_artifact("model", model.path, files);
}

}  // namespace

std::vector<protocol::Artifact> artifacts_for(const Plan& plan, size_t host) {
  if (!plan.workload().has_graph()) return {};
  std::vector<protocol::Artifact> all{graph_needs(plan, host)};
  if (plan.spec->model) all.push_back(model_needs(plan, *plan.spec->model, host));
  if (plan.spec->runtime.artifact) all.push_back(*plan.spec->runtime.artifact);
  return all;
}

}  // namespace drover::launcher
