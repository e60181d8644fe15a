#include "tests/harness/chaos.hpp"

#include <nlohmann/json.hpp>

#include <csignal>
#include <thread>

#include "base/error.hpp"
#include "base/procfs.hpp"
#include "base/text.hpp"

namespace drover::testing {

// NOLINTNEXTLINE(bugprone-random-generator-seed): each round seeds it.
Chaos::Chaos() {
  const std::string graph =
      make_graph(cluster_.files(), 4, {"--nodes", "4000", "--features", "8", "--train", "0.5"});
  arguments_ = {"launch", "--resume", "auto",
                cluster_.job_file(strf(R"(
      job = {{ restarts = 9, checkpoint_dir = 'checkpoints' }}
      graph.path = '{}'
      timeouts = {{ host = '3s', stop = '1s' }}
      [train]
      device = 'cpu'
      hidden = 16
      embedding_dim = 16
      batch_size = 100
      epochs = 6
      eval_every = 2
      checkpoint_steps = 3)",
                                       graph),
                                  "hosts = ['host[1-2]']\nspares = ['host3']")};
  for (const int number : {1, 2, 3}) cluster_.host(number).shell("mount -t tmpfs none " + graph);
  const Outcome outcome = cluster_.drover(arguments_);
  if (outcome.code != 0) fail("the undisturbed job failed:\n{}", outcome.err);
  digest_ = cluster_.status()["result"]["weights_digest"];
}

int Chaos::checkpoint_step(bool whole) const {
  const fs::path root = cluster_.files().path("checkpoints");
  int step = 0;
  for (const std::string& job : list_directory(root)) {
    for (const std::string& name : list_directory(root / job)) {
      if (path_exists(root / job / name / "checkpoint.json") != whole) continue;
      step = std::max(step, parse_number<int>(split(name, '-').back()).value_or(0));
    }
  }
  return step;
}

Words Chaos::job_directories() const {
  return list_directory(cluster_.files().path("home/.cache/drover/jobs"));
}

std::string Chaos::await_moment(Moment moment, Program& launch) {
  constexpr int steps = 60;
  const int step = static_cast<int>(random_() % (steps - 6)) + 1;
  const auto has_come = [&] {
    if (moment == Moment::copy || moment == Moment::fetch) return gate_.held().has_value();
    if (moment != Moment::start) return checkpoint_step(moment == Moment::step) >= step;
    return std::ranges::any_of(ProcFs().descendants(cluster_.host(1).init()),
                               [](const ProcessStat& one) { return one.name == "drover-server"; });
  };
  // A checkpoint takes a few milliseconds, so this looks more often than eventually() does.
  for (const Instant deadline = Clock::now() + 4min; !has_come();
       std::this_thread::sleep_for(500us)) {
    if (!launch.running() || Clock::now() > deadline) return "";
  }
  const bool counted = moment == Moment::step || moment == Moment::checkpoint;
  return counted ? strf("at the {} after step {}", name(moment), step)
                 : strf("at the {}", name(moment));
}

std::string Chaos::strike_processes(Blow blow, const FakeHost& host) {
  const ProcFs proc;
  std::vector<ProcessStat> victims = proc.descendants(host.init());
  std::erase_if(victims, [&](const ProcessStat& process) {
    if (!process.name.starts_with("drover-") || process.dying) return true;
    return blow == Blow::process ? process.name.starts_with("drover-super")
                                 : !proc.has_argument(process.pid, "serve");
  });
  if (victims.empty()) return "";
  if (blow != Blow::both_supervisors) victims = {victims[random_() % victims.size()]};
  for (const ProcessStat& victim : victims) kill(victim.pid, SIGKILL);
  right_verdicts_.insert((blow == Blow::process ? "signal " : "supervisor-lost ") + host.name());
  return strf("{}{} on {}", victims.size() > 1 ? "each " : "",
              blow == Blow::process ? victims[0].name : "drover-supervisor", host.name());
}

std::string Chaos::strike(Blow blow, int number, Program& launch) {
  const FakeHost& host = cluster_.host(number);
  const auto expect_loss_of = [&](const Words& names) {
    for (const std::string& name : names) {
      right_verdicts_.insert({"host-lost " + name, "unreachable " + name});
    }
  };
  switch (blow) {
    case Blow::connection:
      expect_loss_of({host.name()});
      break_connections(host);
      return "the connection to " + host.name();
    case Blow::transfer:
      right_verdicts_.insert("signal " + host.name());
      gate_.break_transfer(cluster_);
      return "the transfer of " + host.name();
    case Blow::host_link:
      expect_loss_of({host.name()});
      host.set_link(false);
      cut_host_ = number;
      return "the link of " + host.name();
    case Blow::launcher:
      launch.signal(SIGKILL);
      return "the launcher";
    case Blow::launcher_paused:
      expect_loss_of({"host1", "host2"});
      launch.signal(SIGSTOP);
      return "SIGSTOP to the launcher";
    case Blow::launcher_link:
      expect_loss_of({"host1", "host2", ""});
      cluster_.hub().ip("address del 10.77.0.254/24 dev hub");
      return "the launcher's link";
    default:
      return strike_processes(blow, host);
  }
}

void Chaos::relent(Blow blow, Moment moment, std::optional<Program>& launch) {
  if (!launch) return;
  if (blow == Blow::launcher) {
    launch->wait();
    launch.emplace(cluster_.start(arguments_));
  } else if (blow == Blow::launcher_paused || blow == Blow::launcher_link) {
    eventually("the hosts have given the launcher up", [&] { return job_directories().empty(); });
    if (blow == Blow::launcher_link) cluster_.hub().ip("address add 10.77.0.254/24 dev hub");
    if (launch->running()) launch->signal(SIGCONT);
  } else if (cut_host_ && moment == Moment::fetch) {
    // No spare has the results that were on their way.
    eventually("the host has given the launcher up", [&] { return job_directories().size() < 2; });
    cluster_.host(*cut_host_).set_link(true);
  }
}

std::string Chaos::judge(const Outcome& outcome) const {
  if (outcome.code != 0) return strf("it exited with {}:\n{}", outcome.code, outcome.err);
  if (cluster_.status()["result"]["weights_digest"] != digest_) {
    return "its weights differ:\n" + outcome.err;
  }
  for (const Json& job : Json::parse(cluster_.drover({"status", "--json"}).out)) {
    const Json attempts = cluster_.status(job["job"])["attempts"];
    for (const Json& attempt : attempts) {
      const Json& verdict = attempt["verdict"];
      if (verdict.is_null()) continue;
      const std::string said =
          strf("{} {}", verdict["cause"].get<std::string>(),
               verdict["host"].is_null() ? "" : verdict["host"].get<std::string>());
      if (!right_verdicts_.contains(said)) return strf("it blamed {}:\n{}", said, outcome.err);
    }
    // The launcher could not confirm a host that was cut off, and a dead one nothing.
    const Outcome swept = cluster_.drover({"kill", job["job"]});
    if (swept.code != 0) return swept.err;
  }
  try {
    eventually("nothing is left", [&] { return cluster_.leftovers().empty(); }, 30s);
  } catch (const Error&) {
    return strf("it left {}:\n{}", listed(cluster_.leftovers()), outcome.err);
  }
  return "";
}

std::optional<Chaos::Round> Chaos::try_round(Blow first, Moment moment) {
  for (const char* name : {"state", "checkpoints", "out"}) remove_tree(cluster_.files().path(name));
  right_verdicts_.clear();
  if (moment == Moment::copy) {
    remove_tree(cluster_.files().path("home/.cache/drover/graphs"));
    gate_.close_on(TransferGate::Transfer::copy);
  } else if (moment == Moment::fetch) {
    gate_.close_on(TransferGate::Transfer::fetch);
  }
  Round round{.moment = moment};
  std::optional<Program> launch = cluster_.start(arguments_);
  // Every other round has a second blow, at the start of the recovery from the first.
  std::vector<std::pair<Blow, Moment>> blows{{first, moment}};
  if (random_() % 2 == 0)
    blows.emplace_back(Blow::process, random_() % 2 == 0 ? Moment::start : Moment::step);
  for (const auto& [blow, when] : blows) {
    const std::string time = await_moment(when, *launch);
    const int number = gate_.held().value_or(static_cast<int>(random_() % 2) + 1);
    const std::string victim = time.empty() ? "" : strike(blow, number, *launch);
    gate_.open();
    if (victim.empty()) break;
    round.blows.push_back(strf("{} {}", victim, time));
    relent(blow, when, launch);
  }
  const Outcome outcome = launch->wait();
  if (const auto host = std::exchange(cut_host_, std::nullopt)) cluster_.host(*host).set_link(true);
  round.failure = judge(outcome);
  return round.blows.empty() && round.failure.empty() ? std::nullopt : std::optional(round);
}

Chaos::Round Chaos::run(unsigned seed) {
  random_.seed(seed);
  const auto blow = static_cast<Blow>(seed % kinds);
  auto moment = static_cast<Moment>((seed + 2) % moments);
  if (blow == Blow::transfer) moment = seed % 2 == 0 ? Moment::copy : Moment::fetch;
  // None of the job's processes runs during a transfer.
  if (blow == Blow::process && (moment == Moment::copy || moment == Moment::fetch)) {
    moment = Moment::checkpoint;
  }
  for (int tries = 0; tries < 20; ++tries) {
    if (auto round = try_round(blow, moment)) return std::move(*round);
  }
  return {.failure = "no blow landed"};
}

std::string_view name(Chaos::Moment moment) {
  static constexpr std::array names{"copy", "start", "step", "checkpoint", "fetch"};
  return names.at(static_cast<size_t>(moment));
}

}  // namespace drover::testing
