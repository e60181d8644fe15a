#pragma once

// Removing what a job has left, over connections of their own.

#include "launcher/record/reader.hpp"
#include "launcher/session/remote.hpp"

namespace drover {

/// Also removes `paths`. Returns why it failed, if it did.
Task<std::optional<std::string>> sweep_host(Dialer& dialer, HostSpec spec, std::string job,
                                            bool patient, std::vector<std::string> paths = {});

/// On each host: the results that never arrived, and are worth nothing by themselves.
std::vector<std::string> partial_results(const Status& status);
/// On this machine: what a launcher that was killed has left of its results and its claims.
void remove_drafts(const Created& job);

/// Sweeps the hosts that may still have something of a job, and records those that confirm it.
/// Unless it is to be done `now`, trainers that still run save their work first. Returns a sentence
/// for each host that did not confirm it.
std::vector<std::string> sweep_job(const RecordPaths& paths, const Status& status, bool now);

}  // namespace drover
