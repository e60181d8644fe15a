#include "launcher/session/visits.hpp"

#include <csignal>

#include "launcher/session/driver.hpp"

namespace drover::launcher {

std::map<size_t, std::string> visit_hosts(const Created& job, const std::vector<HostSpec>& hosts,
                                          const std::function<Task<>(Dialer&, size_t)>& helper) {
  std::map<size_t, std::string> failures;
  if (job.access.traits().one_machine && job.machine != host_name()) {
    for (size_t host = 0; host < hosts.size(); ++host) {
      failures[host] = strf("it is local to {}; run the command there", job.machine);
    }
    return failures;
  }
  if (hosts.empty()) return failures;
  std::signal(SIGPIPE, SIG_IGN);
  raise_descriptor_limit();
  Loop loop;
  Dialer dialer(loop, job.access, connect_patience({}));
  size_t pending = hosts.size();
  const auto visit = [&](size_t host) -> Task<> {
    try {
      co_await helper(dialer, host);
    } catch (const std::exception& error) {
      failures[host] = error.what();
    }
    if (--pending == 0) loop.stop();
  };
  for (size_t host = 0; host < hosts.size(); ++host) start(loop, visit(host));
  loop.run();
  return failures;
}

}  // namespace drover::launcher
