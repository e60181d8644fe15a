// Jobs in which nothing has died, and nothing moves.

#include <algorithm>

#include "base/format.hpp"
#include "base/text.hpp"
#include "launcher/diagnosis/findings.hpp"
#include "launcher/diagnosis/stacks.hpp"
#include "launcher/diagnosis/wait_graph.hpp"

namespace drover::launcher {
namespace {

std::vector<size_t> trainers_among(const Plan& plan,
                                   std::span<const protocol::ProcessSnapshot> snapshots) {
  std::vector<size_t> trainers;
  for (const protocol::ProcessSnapshot& snapshot : snapshots) {
    if (plan.processes[snapshot.process].role == protocol::Role::trainer)
      trainers.push_back(snapshot.process);
  }
  return trainers;
}

/// The only process for which `test` holds, if there are at least two processes.
template <class Test>
std::optional<size_t> only_match(std::span<const protocol::ProcessSnapshot> snapshots, Test test) {
  if (snapshots.size() < 2 || std::ranges::count_if(snapshots, test) != 1) return std::nullopt;
  return std::ranges::find_if(snapshots, test)->process;
}

/// A user's command does not say whom it waits for, so this goes by who differs from the rest.
std::optional<size_t> odd_one_out(std::span<const protocol::ProcessSnapshot> snapshots) {
  if (snapshots.size() == 1) return snapshots[0].process;
  const auto least = std::ranges::min(snapshots, {}, &protocol::ProcessSnapshot::step).step;
  if (least) {
    if (const auto behind = only_match(snapshots, [&](const protocol::ProcessSnapshot& snapshot) {
          return snapshot.step == least;
        })) {
      return behind;
    }
  }
  if (const auto busy = only_match(snapshots, [](const protocol::ProcessSnapshot& snapshot) {
        return snapshot.cpu > 0.1;
      })) {
    return busy;
  }
  // NCCL's waits spin.
  return only_match(snapshots,
                    [](const protocol::ProcessSnapshot& snapshot) { return snapshot.cpu <= 0.1; });
}

Verdict examine_hung_probe(const Case& evidence, const Absence& absence) {
  const Plan& plan = evidence.plan;
  // A trainer that waits for the probe message names the pair.
  std::set<size_t> hosts;
  for (const protocol::ProcessSnapshot& snapshot : absence.snapshots) {
    const auto peer =
        plan.find(protocol::process_name(protocol::Role::trainer, snapshot.doing.peer));
    if (snapshot.doing.activity != protocol::Activity::awaiting_probe || !peer) continue;
    if (hosts.size() < 2)
      hosts = {plan.processes[snapshot.process].host, plan.processes[*peer].host};
  }
  if (hosts.size() < 2) {
    for (const size_t process : absence.missing) hosts.insert(plan.processes[process].host);
  }
  std::vector<std::string> names(hosts.size());
  std::ranges::transform(hosts, names.begin(),
                         [&](size_t host) { return evidence.host_with_address(host); });
  Verdict verdict{.cause = protocol::Cause::network,
                  .host = plan.host_name(*hosts.begin()),
                  .summary = strf("the probe all-reduce hangs {} {}",
                                  hosts.size() > 1 ? "between" : "on", listed(names)),
                  .evidence = WaitGraph(plan, absence.snapshots).describe(absence.missing),
                  .advice =
                      "look for a firewall, or for an MTU that drops large packets; or choose "
                      "another network with cluster.network"};
  verdict.evidence.push_back(
      strf("it made no progress for {}, though the hosts could connect to each other; no data had "
           "been loaded",
           format_duration(absence.length)));
  verdict.advice +=
      "\nif it happens only now and then, look for a port scanner on one of the job's own hosts: "
      "while the trainers connect, Gloo can take it for a peer";
  return verdict;
}

Verdict examine_dead_link(const Case& evidence, const protocol::DeadLink& link,
                          const std::string& length) {
  std::string peer = printable(link.remote.address);
  for (size_t host = 0; host < evidence.sites.size(); ++host) {
    const auto& interfaces = evidence.sites[host].prepared.interfaces;
    if (std::ranges::count(interfaces, link.remote.address, &protocol::Interface::address) > 0) {
      peer = evidence.plan.host_name(host);
    }
  }
  Verdict verdict = about(evidence.plan, link.process, protocol::Cause::stalled,
                          strf("has had no answer from {} for {}: the link between them probably "
                               "drops everything",
                               peer, length));
  verdict.evidence = {
      printable(strf("data from {} port {} to {} port {} stayed unacknowledged, "
                     "while every host still answered the launcher",
                     link.local.address, link.local.port, link.remote.address, link.remote.port))};
  verdict.advice =
      "check the network and the firewalls between those hosts, or choose another with "
      "cluster.network; a longer timeouts.host rides out longer outages";
  return verdict;
}

}  // namespace

Verdict examine(const Plan& plan, const Pause& pause) {
  Verdict verdict =
      about(plan, pause.snapshot.process, protocol::Cause::stopped, "was stopped by a signal");
  verdict.evidence = {strf("pid {} stayed in state T for {}", pause.snapshot.stopped_pid,
                           format_duration(pause.length))};
  verdict.advice =
      "find out who sent SIGSTOP; to pause a job on purpose, turn timeouts.paused and "
      "timeouts.stall \"off\"";
  return verdict;
}

Verdict examine(const Plan& plan, const Stall& stall) {
  const WaitGraph graph(plan, stall.snapshots);
  std::vector<size_t> trainers = trainers_among(plan, stall.snapshots);
  const std::string length = format_duration(stall.length);
  Verdict verdict{.cause = protocol::Cause::stalled,
                  .summary = "no process made progress for " + length};
  const FoldedStacks stacks = fold_stacks(plan, stall.waits);
  if (plan.trainers().is_user_code && graph.roots(trainers).empty()) {
    std::vector<protocol::ProcessSnapshot> ranks = stall.snapshots;
    std::erase_if(ranks, [&](const protocol::ProcessSnapshot& snapshot) {
      return plan.processes[snapshot.process].role != protocol::Role::trainer;
    });
    if (const auto odd = stacks.odd_one || ranks.empty() ? stacks.odd_one : odd_one_out(ranks)) {
      verdict =
          about(plan, *odd, protocol::Cause::stalled,
                strf("is probably holding up the job, which made no progress for {}", length));
    }
    verdict.advice = strf("{}; if the job is only slow, a longer timeouts.stall",
                          stacks.lines.empty() ? "look at its processes on the hosts"
                                               : "see where the stacks differ");
  } else if (const auto roots = trainers.size() == 1 && graph.roots(trainers).empty()
                                    ? trainers
                                    : graph.roots(trainers);
             !roots.empty()) {
    verdict =
        about(plan, roots[0], protocol::Cause::stalled, strf("held up the job for {}", length));
    verdict.advice =
        "look at that host's load, disks and network; if the job is only slow, a longer "
        "timeouts.stall";
  } else {
    verdict.advice = "no trainer is behind the others, so look at the network between the hosts";
  }
  verdict.evidence = graph.describe(trainers);
  verdict.evidence.insert(verdict.evidence.end(), stacks.lines.begin(), stacks.lines.end());
  if (stall.longest_gap) {
    verdict.evidence.push_back(strf("until then, progress had come at least every {}",
                                    format_duration(*stall.longest_gap)));
  }
  return verdict;
}

Verdict examine(const Case& evidence, const Hang& hang) {
  const Plan& plan = evidence.plan;
  const FoldedStacks stacks = fold_stacks(plan, hang.waits);
  const std::string length = format_duration(hang.length);
  Verdict verdict{.cause = protocol::Cause::stalled};
  if (const auto* link = std::get_if<protocol::DeadLink>(&hang.kind)) {
    verdict = examine_dead_link(evidence, *link, length);
  } else if (const auto* gone = std::get_if<Hang::PeerGone>(&hang.kind)) {
    verdict = about(
        plan, gone->peer, protocol::Cause::stalled,
        strf("has exited, and {} has waited for it for {}", plan.where(gone->waiter), length));
    verdict.advice = "its log, for why it left before the others were done with it";
  } else if (const auto root = held_up_by_runtime(plan, hang.snapshots)) {
    verdict = about(plan, *root, protocol::Cause::stalled, "held up the job for " + length);
    verdict.advice = "look at that host's load, disks and network";
  } else {
    const std::string what = "every process has waited for another for " + length;
    verdict.summary = "deadlock: " + what;
    if (stacks.odd_one) {
      verdict = about(plan, *stacks.odd_one, protocol::Cause::stalled,
                      "is probably holding up the job: " + what);
    }
    verdict.evidence = {"no data moved between them in that time"};
    if (!hang.suspicion.empty()) verdict.evidence.push_back(hang.suspicion);
    verdict.advice =
        "see where they wait: all ranks must make the same collective calls in the same order, and "
        "each recv or get needs its sender";
  }
  if (plan.trainers().has_progress_page) {
    std::ranges::move(
        WaitGraph(plan, hang.snapshots).describe(trainers_among(plan, hang.snapshots)),
        std::back_inserter(verdict.evidence));
  }
  std::ranges::copy(describe_waits(plan, hang.waits), std::back_inserter(verdict.evidence));
  std::ranges::copy(stacks.lines, std::back_inserter(verdict.evidence));
  return verdict;
}

Verdict examine(const Case& evidence, const Absence& absence) {
  const Plan& plan = evidence.plan;
  const WaitGraph graph(plan, absence.snapshots);
  const auto roots = graph.roots(absence.missing);
  const bool all_probing =
      std::ranges::all_of(absence.snapshots, [&](const protocol::ProcessSnapshot& snapshot) {
        if (std::ranges::count(absence.missing, snapshot.process) == 0) return true;
        const protocol::Activity activity = snapshot.doing.activity;
        return snapshot.state != 'T' && snapshot.state != 't' &&
               (protocol::is_collective(activity) ||
                activity == protocol::Activity::awaiting_probe);
      });
  if (absence.gate == protocol::Gate::probed && all_probing)
    return examine_hung_probe(evidence, absence);

  std::vector<std::string> names;
  int missing_clients = 0;
  // Clients cannot arrive without their servers.
  std::vector<size_t> missing = absence.missing;
  std::ranges::stable_partition(missing, [&](size_t process) {
    return plan.processes[process].role == protocol::Role::server;
  });
  for (const size_t process : missing) {
    names.push_back(plan.where(process));
    missing_clients += plan.processes[process].role == protocol::Role::server ? 0 : 1;
  }
  Verdict verdict =
      about(plan, roots.empty() ? missing[0] : roots[0], protocol::Cause::rendezvous, "");
  verdict.summary = strf("{} of {} arrived; missing {}", plan.clients() - missing_clients,
                         counted(plan.clients(), "client"), listed(names, 4));
  verdict.evidence = graph.describe(absence.missing);
  verdict.evidence.push_back(strf("nothing had moved for {}", format_duration(absence.length)));
  verdict.advice =
      "its log, and that host's file systems and load; if it is only slow, a longer "
      "timeouts.rendezvous";
  if (absence.gate == protocol::Gate::started && plan.processes[missing[0]].traits.is_user_code)
    verdict.advice = "call drover.init() before any slow work; or a longer timeouts.rendezvous";
  // Servers that fill their caches await one another, but answer from other threads.
  const bool all_calling =
      std::ranges::count_if(absence.snapshots, [](const protocol::ProcessSnapshot& snapshot) {
        return snapshot.doing.activity == protocol::Activity::awaiting_server;
      }) == std::ssize(missing);
  if (roots.empty() && all_calling) {
    verdict.cause = protocol::Cause::network;
    verdict.summary =
        strf("{} wait for one another's answers, probably over a broken link", listed(names, 4));
    verdict.advice = "check the links between those hosts; cluster.network chooses another";
  }
  return verdict;
}

}  // namespace drover::launcher
