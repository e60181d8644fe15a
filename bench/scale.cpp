// Many hosts, and jobs that share them.

#include <nlohmann/json.hpp>

#include <algorithm>
#include <csignal>

#include "base/error.hpp"
#include "base/text.hpp"
#include "bench/bench.hpp"
#include "bench/graphs.hpp"
#include "bench/workload.hpp"
#include "tests/harness/plans.hpp"
#include "tests/harness/simulation.hpp"

namespace drover::bench {
namespace {

using namespace launcher;
using namespace protocol;

constexpr int many = 128;

double time_launch(const Cluster& cluster, const std::string& file, const Words& options = {}) {
  const Instant start = Clock::now();
  const Outcome outcome = cluster.drover(Words{"launch", file} + options);
  const double time = milliseconds_since(start);
  expect_clean_end(cluster, outcome, 0);
  return time;
}

/// The cheap key exchange is asked for on the command line. In the SSH configuration, it would send
/// the launcher through OpenSSH instead of libssh.
double time_ssh(const Cluster& cluster) {
  const char* script =
      R"(seq "$1" | xargs -P 0 -I N ssh -n -F "$0" -o KexAlgorithms=curve25519-sha256 hostN true)";
  const Instant start = Clock::now();
  must_run(cluster.hub().enter() +
           Words{"sh", "-c", script, cluster.files().path("ssh_config"), std::to_string(many)});
  return milliseconds_since(start);
}

void crash_among_many(const Cluster& cluster) {
  const std::string file =
      cluster.job_file(strf("command.run = ['{}', 'hang']", built("misbehave")));
  Figure clean;
  Figure memory;
  size_t status_lines = 0;
  for (int round = 0; round < 5; ++round) {
    Program launch = cluster.start({"launch", file, "-d"});
    const std::string job(trim(launch.wait().out));
    const pid_t victim = cluster.pid_of("trainer-77");
    status_lines = lines(cluster.drover({"status", job}).out).size();
    const pid_t launcher = cluster.status()["launcher"]["pid"];
    Program waiter = cluster.start({"wait", job});
    memory.add(peak_resident_mib(launcher));
    const Instant start = Clock::now();
    kill(victim, SIGSEGV);
    const Outcome outcome = waiter.wait();
    clean.add(milliseconds_since(start));
    expect_clean_end(cluster, outcome, 1);
  }
  print("a crash to the end, with nothing left", clean.text("ms"), "2,000 ms");
  print("the launcher's peak RSS", memory.text("MiB", 1), "200 MiB");
  print("`drover status JOB`", counted(status_lines, "line"));
}

/// A job's whole life: it starts, runs for a while, and ends as `how` says.
double microseconds_an_event(int hosts, const std::function<void(Simulation&)>& how) {
  Simulation world(plan_of(runtime_file(hosts), hosts), 1);
  world.adjust = [](ProcessSnapshot& sample) {
    sample.collectives = sample.step.value_or(0) - (sample.process == 1 ? 1 : 0);
    sample.doing.activity =
        sample.process % 3 == 1 ? Activity::reducing_gradients : Activity::serving;
  };
  world.run_until_running();
  world.run_for(10s);
  how(world);
  world.run_for(5min);
  if (world.endings.empty()) fail("the simulated job did not end");
  return 1e6 * to_seconds(world.deciding) / static_cast<double>(world.events);
}

}  // namespace

void many_hosts() {
  const Cluster cluster({.hosts = many});
  const std::string file = cluster.job_file("command.run = ['true']");
  print("a first launch, which uploads the supervisor",
        strf("{:.0f} ms", time_launch(cluster, file)));
  Figure ssh;
  Figure ours;
  Figure through_openssh;
  for (int round = 0; round < 9; ++round) {
    ssh.add(time_ssh(cluster));
    ours.add(time_launch(cluster, file));
    through_openssh.add(time_launch(cluster, file, {"--set", "cluster.transport=openssh"}));
  }
  print("`ssh HOST true` to all at once", ssh.text("ms"));
  print("a launch of `true`, to its exit", ours.text("ms"));
  print("  times as long", strf("{:.2f}", ours.median() / ssh.median()), "1.5");
  print("the same through OpenSSH", through_openssh.text("ms"));
  print("  times as long", strf("{:.2f}", through_openssh.median() / ssh.median()));
  crash_among_many(cluster);
}

void wide_training() {
  for (const int hosts : {2, 16}) {
    const Cluster cluster({.hosts = hosts});
    const Run run = run_drover(cluster, small,
                               {"graph.path=" + standard_graph(hosts),
                                strf("train.batch_size={}", 2000 / hosts), "graph.cache=off"});
    print(strf("{} hosts, with a batch of 2,000 in all", hosts),
          strf("{:.2f}% test accuracy; first step after {:.1f} s; {:.0f} ms a step",
               100 * run.accuracy, run.first_step_ms / 1000, run.step_ms));
  }
}

void simulated_hosts() {
  const std::vector<std::pair<std::string, std::function<void(Simulation&)>>> ends{
      {"finishes", [](Simulation& world) { world.finish(); }},
      {"has a crash",
       [](Simulation& world) { world.die({.process = 4, .status = {.signal = SIGSEGV}}); }},
      {"stalls", [](Simulation& world) { world.freeze(1, 'S'); }}};
  for (const auto& [what, how] : ends) {
    Words costs;
    for (const int hosts : {64, 256, 1024, 4096})
      costs.push_back(strf("{:.1f}", microseconds_an_event(hosts, how)));
    print("µs an event, in a job that " + what,
          join(costs, ", ") + " for 64, 256, 1,024 and 4,096 hosts");
  }
}

void shared_hosts() {
  const Cluster cluster;
  const std::string file =
      cluster.job_file(strf("graph = {{ path = '{}', cache = '16MiB' }}\ntrain = {{ device = "
                            "'cpu', hidden = 16, epochs = 4, "
                            "embedding_dim = 4, checkpoint_steps = 10 }}",
                            standard_graph()));
  expect_clean_end(cluster, cluster.drover({"launch", file}), 0);
  const Json alone = cluster.status()["result"]["weights_digest"];
  constexpr int pairs = 5;
  for (int round = 0; round < pairs; ++round) {
    Program first = cluster.start({"launch", file});
    Program second = cluster.start({"launch", file});
    first.wait();
    expect_clean_end(cluster, second.wait(), 0);
  }
  const auto same = std::ranges::count_if(
      Json::parse(cluster.drover({"status", "--json"}).out), [&](const Json& job) {
        return job["state"] == "succeeded" && job["result"]["weights_digest"] == alone;
      });
  print("jobs run in pairs that end with its weights alone", strf("{} of {}", same - 1, 2 * pairs));
}

}  // namespace drover::bench
