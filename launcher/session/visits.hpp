#pragma once

// Reaching the hosts of a job that has no launcher any more.

#include "launcher/record/facts.hpp"
#include "launcher/session/remote.hpp"

namespace drover::launcher {

/// Runs `helper` for all of the hosts at once, each over a new connection. Returns the failures, by
/// index in `hosts`.
std::map<size_t, std::string> visit_hosts(const Created& job, const std::vector<HostSpec>& hosts,
                                          const std::function<Task<>(Dialer&, size_t)>& helper);

}  // namespace drover::launcher
