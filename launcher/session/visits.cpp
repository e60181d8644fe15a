#include "launcher/session/visits.hpp"

#include <csignal>

#include "launcher/session/driver.hpp"

namespace drover::launcher {
namespace {

Task<> run_errand(Remote& remote, const Errand& errand, ErrandOutcome& outcome) {
  for (const std::string& job : errand.awaited) {
    const bool running = co_await remote.is_running(job);
    outcome.still_running |= running;
  }
  for (const std::string& job : errand.fenced) co_await remote.fence(job);
  for (const std::string& job : errand.swept) co_await remote.sweep(job, errand.patient);
  if (!errand.paths.empty())
    outcome.sizes = co_await remote.measure(errand.paths, errand.removes, errand.forced);
  if (errand.uninstalls) co_await remote.uninstall();
  if (!remote.was_connected()) co_await remote.ping();
}

}  // namespace

std::map<size_t, std::string> visit_hosts(const Access& access, const std::string& machine,
                                          size_t count,
                                          const std::function<Task<>(Dialer&, size_t)>& helper) {
  std::map<size_t, std::string> failures;
  if (access.traits().one_machine && machine != host_name()) {
    for (size_t host = 0; host < count; ++host) {
      failures[host] = strf("it is local to {}; run the command there", machine);
    }
    return failures;
  }
  if (count == 0) return failures;
  std::signal(SIGPIPE, SIG_IGN);
  raise_descriptor_limit();
  Loop loop;
  Dialer dialer(loop, access, connect_patience({}));
  size_t pending = count;
  const auto visit = [&](size_t host) -> Task<> {
    try {
      co_await helper(dialer, host);
    } catch (const std::exception& error) {
      failures[host] = error.what();
    }
    if (--pending == 0) loop.stop();
  };
  for (size_t host = 0; host < count; ++host) start(loop, visit(host));
  loop.run();
  return failures;
}

std::vector<ErrandOutcome> run_errands(const Errands& errands) {
  std::vector<ErrandOutcome> outcomes(errands.all.size());
  const auto helper = [&](Dialer& dialer, size_t at) -> Task<> {
    Remote remote(dialer, errands.all[at].host);
    try {
      co_await run_errand(remote, errands.all[at], outcomes[at]);
    } catch (const HostError& error) {
      outcomes[at] = {.failure = error.what(), .advice = error.advice};
    }
    remote.close();
  };
  for (auto& [at, failure] : visit_hosts(errands.access, errands.machine, outcomes.size(), helper))
    outcomes[at].failure = std::move(failure);
  return outcomes;
}

}  // namespace drover::launcher
