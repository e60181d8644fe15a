#include "supervisor/service/workspace.hpp"

#include "base/hash.hpp"
#include "base/text.hpp"

namespace drover::supervisor {

Workspace::Workspace(const protocol::Prepare& order, std::span<const protocol::Staging> stagings,
                     const fs::path& snapshot, bool uses_snapshot)
    : original_(order.workspace), snapshot_(uses_snapshot ? snapshot : "") {
  for (size_t at = 0; at < stagings.size(); ++at) {
    const protocol::Artifact& artifact = order.artifacts[at];
    if (!stagings[at].lacking.empty()) continue;
    if (artifact.kind == "graph") link(artifact.path, stagings[at].path);
    if (artifact.kind != "partition") continue;
    for (const protocol::ArtifactFile& file : artifact.files) {
      const std::string here = stagings[at].locate(artifact, file.source);
      copied_[file.source] = here;
      if (path_exists(here)) link(file.source, here);
    }
  }
}

bool Workspace::needs_snapshot(const protocol::Prepare& order) {
  std::error_code unreadable;
  return order.sync == protocol::Sync::all ||
         (order.sync == protocol::Sync::lacking &&
          (fs::is_empty(order.workspace, unreadable) || unreadable));
}

std::optional<fs::path> Workspace::in_snapshot(const std::string& path) const {
  if (snapshot_.empty() || !is_within(path, original_)) return std::nullopt;
  return snapshot_.native() + path.substr(original_.size());
}

void Workspace::link(const std::string& source, const fs::path& target) const {
  const auto place = in_snapshot(source);
  if (!place || !path_exists(snapshot_)) return;
  std::error_code there;  // Any other failure is named by the program that misses the link.
  // A link on the way leads to the user's own files.
  if (!is_within(fs::weakly_canonical(place->parent_path(), there),
                 fs::canonical(snapshot_, there)))
    return;
  fs::create_directories(place->parent_path(), there);
  fs::create_symlink(target, *place, there);
}

std::string Workspace::locate(const std::string& path) const {
  if (const auto place = in_snapshot(path); place && path_exists(*place)) return *place;
  const auto copy = copied_.find(path);
  return copy == copied_.end() ? path : copy->second;
}

void Workspace::relocate(std::vector<std::string>& arguments) const {
  for (std::string& argument : arguments) {
    const size_t value = argument.starts_with("--") ? argument.find('=') + 1 : 0;
    argument = argument.substr(0, value) + locate(argument.substr(value));
  }
}

void Workspace::relocate(std::vector<protocol::EnvironmentEdit>& edits) const {
  for (protocol::EnvironmentEdit& edit : edits) {
    if (edit.name.starts_with("DROVER_")) continue;
    std::vector<std::string> entries;
    for (const std::string_view entry : split(edit.value, ':'))
      entries.push_back(locate(std::string(entry)));
    edit.value = join(entries, ":");
  }
}

std::vector<std::string> find_other_scripts(std::span<const protocol::RequiredFile> scripts) {
  std::vector<std::string> others;
  for (const protocol::RequiredFile& script : scripts) {
    const auto text = try_read_file(script.path);
    if (!text || hash_bytes(*text) != script.hash) others.push_back(script.what);
  }
  return others;
}

}  // namespace drover::supervisor
