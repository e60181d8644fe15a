#pragma once

#include "base/files.hpp"
#include "protocol/control.hpp"

namespace drover::supervisor {

/// Where a job works on this host: in the host's own workspace, or in a snapshot of the launch
/// machine's. It also knows where the launch machine's paths have gone.
class Workspace {
 public:
  Workspace() = default;
  /// `stagings` are those of the order's artifacts. `snapshot` is where one would be.
  Workspace(const protocol::Prepare& order, std::span<const protocol::Staging> stagings,
            const fs::path& snapshot, bool uses_snapshot);

  /// Whether the order and this host's own workspace call for a snapshot.
  static bool needs_snapshot(const protocol::Prepare& order);

  /// Where the host has what the launch machine has at this path. Any other text is unchanged.
  std::string locate(const std::string& path) const;
  /// Locates the arguments, and the entries of the variables that are not Drover's own.
  void relocate(std::vector<std::string>& arguments) const;
  void relocate(std::vector<protocol::EnvironmentEdit>& edits) const;

 private:
  /// Makes `source` appear in the snapshot, if it is a path of the workspace.
  void link(const std::string& source, const fs::path& target) const;
  std::optional<fs::path> in_snapshot(const std::string& path) const;

  std::string original_;
  fs::path snapshot_;  ///< Empty if the host's own workspace is used.
  std::map<std::string, std::string> copied_;
};

/// Those of the scripts that this host lacks, or has with other contents.
std::vector<std::string> find_other_scripts(std::span<const protocol::RequiredFile> scripts);

}  // namespace drover::supervisor
