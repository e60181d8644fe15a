#pragma once

#include "launcher/cli/commands.hpp"
#include "launcher/coordinator/client.hpp"

namespace drover::launcher {

/// A cluster file that has been read.
struct OpenedFile {
  Config config;
  std::shared_ptr<Coordinator> coordinator;  ///< Null if the launcher runs here.
};

OpenedFile open_cluster_file(const ClusterFile& file);
OpenedFile open_cluster_file(std::string_view text, const fs::path& path,
                             std::span<const std::string> overrides = {});
/// The text of the graph's manifest, from the coordinator if only that has the graph.
std::string read_manifest(const OpenedFile& file);

void show_notices(const Config& config);
/// Also shows the notices.
JobSpec load_spec(const OpenedFile& file);
/// Lists the files that hosts may need.
void pack_job(JobSpec& spec);

}  // namespace drover::launcher
