#include "launcher/workspace/user_files.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/hash.hpp"
#include "base/text.hpp"
#include "protocol/copy.hpp"

namespace drover::launcher {
namespace {

using FileKind = protocol::ArtifactFile::Kind;

/// The words of a command, and of any shell text in it.
std::vector<std::string> words_of(std::vector<std::string> argv) {
  std::vector<std::string> all = argv;
  for (std::string& text : argv) {
    std::ranges::replace_if(text, [](char c) { return contains("'\";&|()=", {&c, 1}); }, ' ');
    for (const std::string_view word : words(text)) all.emplace_back(word);
  }
  return all;
}

bool is_script(const fs::path& path) {
  constexpr std::array extensions{".py", ".sh", ".yaml", ".yml"};
  std::error_code absent;
  return fs::is_regular_file(path, absent) && fs::file_size(path, absent) < 4 * mib &&
         (std::ranges::count(extensions, path.extension().native()) > 0 ||
          try_read_file(path).value_or("").starts_with("#!"));
}

/// The scripts of the workspace that the commands name.
std::vector<protocol::RequiredFile> find_scripts(const Config& config,
                                                 const std::vector<std::string>& argv) {
  std::set<fs::path> paths;
  const fs::path workspace = config.workspace;
  std::string previous;
  for (std::string word : words_of(argv)) {
    if (std::exchange(previous, word) == "-m") {
      std::ranges::replace(word, '.', '/');
      paths.insert({workspace / (word + ".py"), workspace / word / "__main__.py"});
    }
    paths.insert((workspace / word).lexically_normal());
  }
  std::vector<protocol::RequiredFile> scripts;
  for (const fs::path& path : paths) {
    if (!is_within(path, workspace) || !is_script(path)) continue;
    scripts.push_back({.path = path,
                       .what = path.lexically_relative(workspace),
                       .hash = hash_bytes(try_read_file(path).value_or(""))});
  }
  return scripts;
}

/// The files of one part, by their paths, with those that GraphStorm keeps beside DGL's.
std::map<fs::path, FileKind> files_of_part(const Dgl& dgl, const DglPartition::Part& part) {
  const fs::path directory = fs::path(dgl.part_config).parent_path();
  const fs::path folder = fs::path(part.graph).parent_path();
  std::map<fs::path, FileKind> files{{dgl.part_config, FileKind::present},
                                     {part.graph, FileKind::present}};
  std::vector<fs::path> others(part.features.begin(), part.features.end());
  others.insert(others.end(), {directory / "node_mapping.pt", directory / "edge_mapping.pt"});
  for (const std::string& name :
       folder == directory ? std::vector<std::string>() : list_directory(folder))
    others.push_back(folder / name);
  for (const fs::path& other : others) {
    if (fs::is_regular_file(other)) files.emplace(other, FileKind::extra);
  }
  return files;
}

/// By host; none unless this machine has every part. Partitions are large and mostly on a shared
/// disk, so they are told apart by their files' sizes and times, and never read for a hash.
std::vector<protocol::Artifact> list_partition(const Dgl& dgl) {
  const fs::path directory = fs::path(dgl.part_config).parent_path();
  std::vector<protocol::Artifact> parts;
  Hasher stamps;
  for (const DglPartition::Part& part : dgl.partition.parts) {
    parts.push_back({.kind = "partition", .path = directory});
    for (const auto& [path, kind] : files_of_part(dgl, part)) {
      const std::string name = path.lexically_normal().lexically_relative(directory);
      if (!path_exists(path) || name.starts_with("..") || contains(name, "\n")) return {};
      const uint64_t size = fs::file_size(path);
      stamps.add(strf("{} {} {}\n", path.native(), size,
                      fs::last_write_time(path).time_since_epoch().count()));
      parts.back().files.push_back({.source = path,
                                    .name = name,
                                    .size = size,
                                    .hash = std::string(protocol::copy::unhashed),
                                    .kind = kind});
    }
  }
  for (protocol::Artifact& part : parts) part.key = stamps.digest();
  return parts;
}

SnapshotSource describe_snapshot(const JobSpec& spec, const fs::path& state) {
  const Config& config = spec.config;
  SnapshotSource source{.directory = config.workspace,
                        .store = "sources/" + hash_bytes(host_name() + ":" + config.workspace),
                        .excluded = {config.output, config.graph, state}};
  for (std::string path : {config.access.scratch, config.checkpoint_dir}) {
    if (path.starts_with("~/")) path.replace(0, 1, environment_variable("HOME").value_or("~"));
    source.excluded.push_back(path);
  }
  for (const protocol::Artifact& part : spec.partition) {
    for (const protocol::ArtifactFile& file : part.files)
      source.excluded.push_back(fs::path(file.source).lexically_normal());
  }
  for (const protocol::RequiredFile& script : spec.scripts) source.included.push_back(script.path);
  if (const Dgl* dgl = dgl_of(config)) source.included.push_back(dgl->ip_config);
  return source;
}

}  // namespace

void find_user_files(JobSpec& spec, const fs::path& state) {
  Config& config = spec.config;
  if (const Dgl* dgl = dgl_of(config)) spec.partition = list_partition(*dgl);
  if (config.command) {
    std::vector<std::string> argv = config.command->argv;
    argv.insert(argv.end(), config.command->after.begin(), config.command->after.end());
    argv.push_back(config.setup);
    spec.scripts = find_scripts(config, argv);
  }
  std::error_code absent;
  const bool has_files = !fs::is_empty(config.workspace, absent) && !absent;
  if (absent && config.sync == protocol::Sync::all)
    throw system_failure(absent.value(), "job.sync: cannot read " + config.workspace);
  if (config.sync == protocol::Sync::lacking && !has_files) config.sync = protocol::Sync::none;
  if (config.sync == protocol::Sync::none) return;
  if (config.sync == protocol::Sync::lacking && !config.command) config.sync = protocol::Sync::none;
  // A coordinator runs job.on_exit in its copy.
  if (config.sync != protocol::Sync::none || (config.coordinator && !config.on_exit.empty()))
    spec.snapshot = describe_snapshot(spec, state);
}

}  // namespace drover::launcher
