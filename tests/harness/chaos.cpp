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
  const Instant start = Clock::now();
  const Outcome outcome = cluster_.drover(arguments_);
  length_ = std::chrono::duration_cast<Duration>(Clock::now() - start);
  if (outcome.code != 0) fail("the undisturbed job failed:\n{}", outcome.err);
  digest_ = cluster_.status()["result"]["weights_digest"];
}

bool Chaos::checkpoint_under_way() const {
  const fs::path root = cluster_.files().path("checkpoints");
  for (const std::string& job : list_directory(root)) {
    for (const std::string& name : list_directory(root / job)) {
      if (!path_exists(root / job / name / "checkpoint.json")) return true;
    }
  }
  return false;
}

std::string Chaos::strike(Blow blow, Program& launch) {
  if (!launch.running()) return "";
  if (blow == Blow::launcher) {
    launch.signal(SIGKILL);
    return "the launcher";
  }
  const int number = static_cast<int>(random_() % 2) + 1;
  const FakeHost& host = cluster_.host(number);
  std::vector<ProcessStat> victims;
  for (const pid_t pid : host.processes()) {
    const auto process = ProcFs().stat(pid);
    if (!process || !process->name.starts_with("drover-")) continue;
    if (process->name.starts_with("drover-super") == (blow != Blow::process))
      victims.push_back(*process);
  }
  if (victims.empty()) return "";
  if (blow == Blow::host) {
    host.set_link(false);
    cut_host_ = number;
    return "the link of " + host.name();
  }
  if (blow != Blow::both_supervisors) victims = {victims[random_() % victims.size()]};
  for (const ProcessStat& victim : victims) kill(victim.pid, SIGKILL);
  return strf("{}{} on {}", victims.size() > 1 ? "each " : "",
              blow == Blow::process ? victims[0].name : "drover-supervisor", host.name());
}

std::string Chaos::judge(const Outcome& outcome) const {
  if (outcome.code != 0) return strf("it exited with {}:\n{}", outcome.code, outcome.err);
  if (cluster_.status()["result"]["weights_digest"] != digest_) {
    return "its weights differ:\n" + outcome.err;
  }
  // The launcher could not confirm a host that was cut off, and a dead one nothing.
  for (const Json& job : Json::parse(cluster_.drover({"status", "--json"}).out)) {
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

std::optional<Chaos::Round> Chaos::try_round(Blow first) {
  for (const char* name : {"state", "checkpoints", "out"}) remove_tree(cluster_.files().path(name));
  Round round;
  std::optional<Program> launch = cluster_.start(arguments_);
  // Every other round has a second blow, which often lands in the recovery from the first.
  std::vector blows{first};
  if (random_() % 2 == 0) blows.push_back(Blow::process);
  for (const Blow blow : blows) {
    const Duration pause(random_() % length_.count());
    std::this_thread::sleep_for(pause);
    const bool saving = round.blows.empty() && checkpoint_under_way();
    const std::string victim = strike(blow, *launch);
    if (victim.empty()) break;
    round.during_checkpoint |= saving;
    round.blows.push_back(strf("{} after {}", victim, format_duration(pause)));
    if (blow != Blow::launcher) continue;
    launch->wait();
    launch.emplace(cluster_.start(arguments_));
  }
  const Outcome outcome = launch->wait();
  if (const auto host = std::exchange(cut_host_, std::nullopt)) cluster_.host(*host).set_link(true);
  round.failure = judge(outcome);
  return round.blows.empty() && round.failure.empty() ? std::nullopt : std::optional(round);
}

Chaos::Round Chaos::run(unsigned seed) {
  random_.seed(seed);
  for (int tries = 0; tries < 100; ++tries) {
    if (auto round = try_round(static_cast<Blow>(seed % kinds))) return std::move(*round);
  }
  return {.failure = "no blow landed"};
}

}  // namespace drover::testing
