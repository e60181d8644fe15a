#pragma once

// Downloading what a user's command has left in DROVER_OUTPUT.

#include "launcher/record/reader.hpp"
#include "launcher/session/remote.hpp"

namespace drover::launcher {

struct OutputsOutcome {
  uint64_t files = 0;
  std::vector<std::string> failures;  ///< A sentence for each host that still has its files.
};

/// Moves the hosts' files into `directory`. Where two have one name, the earlier host's keeps it.
Task<OutputsOutcome> collect_outputs(Loop& loop, std::vector<Remote*> hosts, Created job,
                                     fs::path directory);

/// The same over new connections, for a job that is over. Records it, and returns the failures.
std::vector<std::string> fetch_outputs(const RecordPaths& paths, const Status& status);

/// Where the files are while they arrive.
fs::path outputs_draft(const fs::path& directory);

/// The same for these hosts, which `access` reaches, and without a word in the record.
OutputsOutcome download_outputs(const Created& job, const Access& access,
                                std::span<const HostSpec> hosts, const fs::path& directory);

/// Writes metrics.json for a job that has no results of the runtime's.
void keep_metrics(const Status& status, const fs::path& directory);

}  // namespace drover::launcher
