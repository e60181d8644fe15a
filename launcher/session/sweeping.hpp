#pragma once

// Removing what a job has left on its hosts, over new connections.

#include "launcher/record/reader.hpp"
#include "launcher/session/remote.hpp"

namespace drover::launcher {

/// Clears the job from one host, and also removes `paths`. Returns why it failed, if it did.
Task<std::optional<std::string>> sweep_host(Dialer& dialer, HostSpec spec, std::string job,
                                            bool patient, std::vector<std::string> paths = {});

/// The paths, on each host, of results that were never downloaded and are useless by themselves.
std::vector<std::string> partial_results(const Status& status);
/// Removes the partial downloads and claims that a killed launcher left on this machine.
void remove_drafts(const Created& job);

/// Sweeps the hosts that may still have something of a job, and records the hosts that confirm it.
/// Unless `now` is set, running trainers save their work first. Returns a sentence for each host
/// that did not confirm.
std::vector<std::string> sweep_job(const RecordPaths& paths, const Status& status, bool now);

}  // namespace drover::launcher
