#include "launcher/plan/artifacts.hpp"

#include <algorithm>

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

protocol::Artifact graph_needs(const JobSpec& spec, Range parts) {
  std::vector<protocol::FileEntry> files;
  for (int part = parts.begin; part < parts.end; ++part) {
    for (const auto& [array, stored] : spec.graph.parts[part].arrays) {
      files.push_back({.name = graph::array_path("", part, array),
                       .size = stored.bytes(),
                       .hash = stored.checksum});
    }
  }
  files.push_back({.name = graph::manifest_path(""),
                   .size = spec.graph.file_bytes,
                   .hash = spec.graph.file_hash});
  return indexed_artifact("graph", spec.config.graph, files);
}

protocol::Artifact model_needs(const JobSpec& spec, const TrainedModel& model, Range parts) {
  const std::vector<protocol::FileEntry>& all = model.files;
  if (!model.own_graph) return indexed_artifact("model", model.path, all);
  std::vector<protocol::FileEntry> files{all.front()};
  if (spec.config.train.embedding_dim > 0) {
    files.insert(files.end(), all.begin() + 1 + parts.begin, all.begin() + 1 + parts.end);
  }
  files.push_back(all.back());
  return indexed_artifact("model", model.path, files);
}

/// `hosts` choose among DGL's parts, and `parts` among those of Drover's graph.
std::vector<protocol::Artifact> needs_of(const JobSpec& spec, Range hosts, Range parts) {
  std::vector<protocol::Artifact> all;
  for (int host = hosts.begin; host < hosts.end && !spec.partition.empty(); ++host) {
    const protocol::Artifact& part = spec.partition.at(host);
    if (all.empty()) all.push_back(part);
    for (const protocol::ArtifactFile& file : part.files) {
      if (std::ranges::count(all[0].files, file.name, &protocol::ArtifactFile::name) == 0)
        all[0].files.push_back(file);
    }
  }
  if (!spec.workload->has_graph()) return all;
  all.push_back(graph_needs(spec, parts));
  if (spec.model) all.push_back(model_needs(spec, *spec.model, parts));
  if (spec.runtime.artifact) all.push_back(*spec.runtime.artifact);
  return all;
}

}  // namespace

std::vector<protocol::Artifact> artifacts_for(const Plan& plan, size_t host) {
  const auto number = static_cast<int>(host);
  return needs_of(*plan.spec, {.begin = number, .end = number + 1}, plan.hosts[host].parts);
}

std::vector<protocol::Artifact> all_artifacts(const JobSpec& spec) {
  return needs_of(spec, {.end = static_cast<int>(spec.partition.size())}, spec.graph.all_parts());
}

std::vector<std::string> copy_paths(const JobSpec& spec) {
  std::vector<std::string> paths;
  for (const protocol::Artifact& artifact : all_artifacts(spec))
    paths.push_back(artifact.copy_path());
  if (const auto& runtime = spec.runtime.artifact)
    paths.push_back(runtime->copy_path() + "/" + spec.runtime.program_folder);
  if (!spec.snapshot.store.empty()) paths.push_back(spec.snapshot.store);
  return paths;
}

}  // namespace drover::launcher
