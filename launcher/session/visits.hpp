#pragma once

// Reaching the hosts of a job that has no launcher any more.

#include "launcher/record/facts.hpp"
#include "launcher/session/remote.hpp"

namespace drover {

/// Does the helper command on all of the hosts at once, each over a new connection. Returns why it
/// failed, by place in `hosts`.
std::map<size_t, std::string> visit_hosts(const Created& job, const std::vector<HostSpec>& hosts,
                                          const std::function<Task<>(Dialer&, size_t)>& helper);

}  // namespace drover
