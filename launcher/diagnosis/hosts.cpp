// Hosts that cannot take part, cannot reach each other, or go away.

#include <algorithm>

#include "base/format.hpp"
#include "base/text.hpp"
#include "launcher/diagnosis/findings.hpp"

namespace drover::launcher {
namespace {

constexpr size_t most_paths = 6;

std::vector<FoldedProblem> path_problems(const Case& evidence) {
  std::vector<BrokenPath> paths = evidence.all<BrokenPath>();
  std::vector<FoldedProblem> problems;
  for (const BrokenPath& path : paths) {
    const protocol::Problem problem{
        .what = strf("cannot reach {} at {}: {}", evidence.plan.host_name(path.to.host),
                     path.to.address, path.to.reason),
        .advice =
            "allow TCP between the hosts on all ports, or choose another network with "
            "cluster.network"};
    const auto same = std::ranges::find(
        problems, problem.what, [](const FoldedProblem& other) { return other.problem.what; });
    if (same != problems.end()) {
      same->hosts.push_back(path.from);
    } else if (problems.size() < most_paths) {
      problems.push_back(
          {.hosts = {path.from}, .cause = protocol::Cause::network, .problem = problem});
    }
  }
  return problems;
}

std::string last_line(std::string_view text) {
  const auto all = lines(trim(text));
  return all.empty() ? "" : printable(all.back());
}

Verdict examine_hangup(const Plan& plan, const Hangup& hangup) {
  const std::string& host = plan.host_name(hangup.host);
  if (!hangup.status) {
    return {
        .cause = protocol::Cause::host_lost,
        .host = host,
        .summary = strf("the connection to {} broke", host),
        .evidence = {hangup.errors.empty() ? "it was closed from the other end"
                                           : last_line(hangup.errors)},
        .advice = "check whether the host restarted, or its sshd or your session there was ended"};
  }
  return {.cause = protocol::Cause::supervisor_lost,
          .host = host,
          .summary = strf("the supervisor on {} died", host),
          .evidence = {hangup.status->code == protocol::worker_died_code && !hangup.errors.empty()
                           ? last_line(hangup.errors)
                           : "its keeper " +
                                 (signal_behind(*hangup.status)
                                      ? "was killed by " +
                                            signal_name(signal_behind(*hangup.status).value_or(0))
                                      : hangup.status->describe())},
          .advice =
              "find out who killed it: a person, a clean-up script, or the OOM killer (see `dmesg` "
              "on the host)"};
}

Verdict examine_supervisor_exit(const Plan& plan, const SupervisorExit& supervisor_exit) {
  const std::string& host = plan.host_name(supervisor_exit.host);
  const protocol::StopReason reason = supervisor_exit.why.reason;
  if (reason == protocol::StopReason::launcher_silent ||
      reason == protocol::StopReason::launcher_gone) {
    return {.cause = protocol::Cause::host_lost,
            .host = host,
            .summary = strf("{} lost touch with the launcher, and ended its processes", host),
            .evidence = {reason == protocol::StopReason::launcher_silent
                             ? "it had heard nothing for longer than timeouts.host"
                             : "its connection from the launcher was closed"},
            .advice =
                "check the link to the host, and that the launcher was not suspended; or a longer "
                "timeouts.host"};
  }
  const bool signalled = reason == protocol::StopReason::signalled;
  return {
      .cause = protocol::Cause::supervisor_lost,
      .host = host,
      .summary = strf("the supervisor on {} {}", host, signalled ? "was told to stop" : "died"),
      .evidence = {signalled ? "it got " + signal_name(supervisor_exit.why.signal)
                             : "its keeper was killed, and its worker ended the host's processes"},
      .advice =
          "find out who sent the signal: a person, a clean-up script, or the host shutting down"};
}

Verdict examine_silences(const Plan& plan, std::vector<Silence> silences) {
  std::ranges::sort(silences, {}, &Silence::host);
  std::vector<size_t> hosts(silences.size());
  std::ranges::transform(silences, hosts.begin(), &Silence::host);
  const std::string length = format_duration(silences[0].length);
  if (hosts.size() > 1 && hosts.size() == plan.hosts.size()) {
    return {
        .cause = protocol::Cause::host_lost,
        .summary = "all hosts went silent together: probably the launcher's own link is down",
        .evidence = {strf("nothing came from {} for {}", plan.host_names(hosts), length)},
        .advice =
            plan.config().coordinator
                ? strf("check the network of the coordinator {}", plan.config().coordinator->name)
                : "run a long job's launcher on the cluster, with `drover launch --on HOST`"};
  }
  return {
      .cause = protocol::Cause::host_lost,
      .host = plan.host_name(hosts[0]),
      .summary = strf("{} went silent", plan.host_names(hosts)),
      .evidence = {strf("nothing came from it for {}, where a heartbeat is due twice a second{}",
                        length, plan.hosts.size() > 1 ? "; the other hosts still answered" : "")},
      .advice =
          "check whether the host is up, and its network; a longer timeouts.host rides out longer "
          "outages"};
}

}  // namespace

std::vector<FoldedProblem> fold_problems(const Case& evidence) {
  std::vector<Obstacle> obstacles = evidence.all<Obstacle>();
  std::ranges::stable_sort(obstacles, {}, [](const Obstacle& obstacle) {
    return std::pair(obstacle.cause != protocol::Cause::unreachable, obstacle.host);
  });
  std::vector<FoldedProblem> problems;
  for (const Obstacle& obstacle : obstacles) {
    auto same = std::ranges::find(problems, obstacle.problem.what,
                                  [](const FoldedProblem& other) { return other.problem.what; });
    if (same == problems.end()) {
      same = problems.insert(same, {.cause = obstacle.cause, .problem = obstacle.problem});
    }
    same->hosts.push_back(obstacle.host);
  }
  for (FoldedProblem& path : path_problems(evidence)) problems.push_back(std::move(path));
  return problems;
}

std::optional<Verdict> examine_start(const Case& evidence) {
  const std::vector<FoldedProblem> problems = fold_problems(evidence);
  if (problems.empty()) return std::nullopt;
  Verdict verdict{.cause = problems[0].cause,
                  .host = evidence.plan.host_name(problems[0].hosts[0])};
  std::vector<std::string> advice;
  for (const auto& [hosts, cause, problem] : problems) {
    verdict.evidence.push_back(
        strf("{}: {}", evidence.plan.host_names(hosts), printable(problem.what)));
    if (!problem.advice.empty() && std::ranges::count(advice, problem.advice) == 0) {
      advice.push_back(problem.advice);
    }
  }
  const std::string hosts = evidence.plan.host_names(problems[0].hosts);
  if (verdict.cause == protocol::Cause::unreachable) {
    verdict.summary = "cannot connect to " + hosts;
  } else if (verdict.cause == protocol::Cause::network) {
    verdict.summary = strf("{} {}", hosts, problems[0].problem.what);
  } else {
    verdict.summary = problems.size() == 1
                          ? verdict.evidence[0]
                          : "preflight found " + counted(problems.size(), "problem");
  }
  verdict.advice = join(advice, "\n");
  return verdict;
}

std::optional<Verdict> examine_links(const Case& evidence) {
  // A supervisor's own report comes first: the other incidents may only be effects of its exit.
  if (const auto found = evidence.all<SupervisorExit>(); !found.empty()) {
    return examine_supervisor_exit(evidence.plan,
                                   std::ranges::min(found, {}, &SupervisorExit::host));
  }
  if (const auto found = evidence.all<Hangup>(); !found.empty()) {
    return examine_hangup(evidence.plan, std::ranges::min(found, {}, &Hangup::host));
  }
  if (auto found = evidence.all<Silence>(); !found.empty()) {
    return examine_silences(evidence.plan, std::move(found));
  }
  return std::nullopt;
}

}  // namespace drover::launcher
