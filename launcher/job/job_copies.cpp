// Between preflight and the start, hosts get the parts of the graph that they lack.

#include "base/format.hpp"
#include "launcher/job/job.hpp"

namespace drover {

void Job::copy_graph() {
  phase_ = Phase::copying;
  std::vector<size_t> hosts;
  uint64_t bytes = 0;
  for (size_t host = 0; host < plan_.hosts.size(); ++host) {
    const GraphStock& stock = preflight_.sites()[host].prepared.graph;
    if (stock.lacking.empty()) continue;
    hosts.push_back(host);
    bytes += stock.lacking_bytes;
    act(Copy{.host = host, .stock = stock, .rehearsal = goal_ == Goal::check});
  }
  copies_ = hosts.size();
  if (hosts.empty()) return leave_preflight();
  const std::string what = strf("{} of the graph to {}, under {}", format_size(bytes),
                                plan_.host_names(hosts), plan_.config.access.scratch);
  if (goal_ == Goal::check) return warn("a launch will first copy " + what);
  act(Say{"copying " + what});
}

void Job::on(const Copied& copied) {
  --copies_;
  if (phase_ != Phase::copying) return;
  if (copied.obstacle) {
    incidents_ = {*copied.obstacle};
    stop(JobState::failed, {});
  } else if (copies_ == 0) {
    leave_preflight();
  }
}

void Job::leave_preflight() {
  if (goal_ == Goal::check) return stop(JobState::succeeded, {});
  start_processes();
}

}  // namespace drover
