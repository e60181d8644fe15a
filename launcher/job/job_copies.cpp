// Between preflight and the start, hosts get what they lack of the graph, the model and the
// runtime.

#include <algorithm>

#include "base/format.hpp"
#include "base/text.hpp"
#include "launcher/job/job.hpp"

namespace drover {

bool Job::must_bring_runtime() const {
  return goal_ == Goal::run && !attempt_->runtime_sent && preflight_->problems().empty() &&
         std::ranges::any_of(preflight_->sites(),
                             [](const Site& site) { return site.prepared.lacks_runtime(); });
}

void Job::copy_cargo() {
  phase_ = Phase::copying;
  copying_began_ = true;
  recovery_.reset();
  std::vector<size_t> hosts;
  uint64_t bytes = 0;
  std::set<std::string> kinds;
  for (size_t host = 0; host < plan_.hosts.size(); ++host) {
    Copy copy{.host = host, .rehearsal = goal_ == Goal::check};
    for (const Stock& stock : preflight_->sites()[host].prepared.stocks) {
      if (stock.lacking.empty()) continue;
      bytes += stock.lacking_bytes;
      kinds.insert("the " + stock.kind);
      copy.stocks.push_back(stock);
    }
    if (copy.stocks.empty()) continue;
    hosts.push_back(host);
    act(copy);
  }
  copies_ = hosts.size();
  if (hosts.empty()) return leave_preflight();
  const std::string what = strf("{} of {} to {}, under {}", format_size(bytes),
                                listed(std::vector(kinds.begin(), kinds.end())),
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
  if (!must_bring_runtime()) return start_processes();

  // Only the runtime can examine a host's GPUs, and the plan depends on those.
  attempt_->runtime_sent = true;
  phase_ = Phase::preflight;
  preflight_ = std::make_unique<Preflight>(plan_, identity_, placed_);
  for (size_t host = 0; host < plan_.hosts.size(); ++host) {
    act(Send{.host = host, .order = prepare_order(plan_, identity_, host)});
  }
}

}  // namespace drover
