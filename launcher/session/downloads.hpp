#pragma once

#include "launcher/session/remote.hpp"
#include "protocol/transfer.hpp"

namespace drover::launcher {

/// A job's outputs include what it has written into its snapshot.
enum class Tree { plain, outputs };

/// Copies a folder under the host's scratch directory into `draft`, going on from what is there
/// already. It passes over the files in `known`. Throws HostError, or Error for this machine's
/// disk.
Task<> download_tree(Remote& remote, Tree kind, std::string folder, fs::path draft,
                     protocol::FileSizes known = {});

/// Moves a draft's files into a directory, and replaces none: a name that is taken gets `label`
/// before its extension. A directory that is absent or empty appears whole; otherwise a model's
/// card arrives last.
void merge_into(const fs::path& draft, const fs::path& directory, const std::string& label);

}  // namespace drover::launcher
