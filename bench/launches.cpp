// What it takes to start a job on hosts that have nothing, and through a coordinator.

#include "base/error.hpp"
#include "base/text.hpp"
#include "bench/bench.hpp"

namespace drover::bench {
namespace {

std::string tiny_training(const Cluster& cluster, int parts) {
  return cluster.job_file(
      strf("graph.path = '{}'\ntrain = {{ device = 'cpu', epochs = 1, hidden = 8 }}",
           make_graph(cluster.files(), parts, {"--nodes", "4000", "--features", "8"})));
}

double time_to_exit(const Cluster& cluster, const Words& arguments) {
  const Instant start = Clock::now();
  const Outcome outcome = cluster.start(arguments).wait(20min);
  if (outcome.code != 0) fail("the launch exited with {}:\n{}", outcome.code, outcome.err);
  return milliseconds_since(start);
}

uint64_t bytes_sent(const Cluster& cluster) {
  const std::string table = must_run(cluster.hub().enter() + Words{"cat", "/proc/net/dev"});
  for (const std::string_view line : lines(table)) {
    if (words(line).at(0) == "hub:") return parse_number<uint64_t>(words(line).at(9)).value_or(0);
  }
  fail("the launch machine has no link");
}

}  // namespace

void bare_hosts() {
  constexpr int hosts = 16;
  for (const bool shared : {true, false}) {
    const Cluster cluster({.hosts = hosts});
    cluster.hub().shape("hub", "tbf rate 1gbit burst 1mb latency 20ms");
    for (int number = 1; number <= hosts; ++number) {
      const FakeHost& host = cluster.host(number);
      host.shell("mount -t tmpfs none " + fs::path(built("drover")).parent_path().native());
      const std::string own = cluster.files().path(host.name() + "/home");
      if (!shared) host.shell(strf("mkdir {0} && mount --bind {0} {1}", own, host.home()));
    }
    const Words launch{"launch", tiny_training(cluster, hosts)};
    const double first = time_to_exit(cluster, launch);
    const uint64_t bytes = bytes_sent(cluster);
    print(shared ? "with one home" : "with a home each",
          strf("{:.1f} s, and {} sent; the next launch takes {:.1f} s", first / 1000,
               format_size(bytes), time_to_exit(cluster, launch) / 1000));
  }
}

void coordinated_launch() {
  const Cluster cluster({.hosts = 3});
  cluster.files().write("home/.ssh/config", read_file(cluster.files().path("ssh_config")));
  const Words plain{"launch", tiny_training(cluster, 2), "--set", "cluster.hosts=host[1-2]"};
  const Words coordinated = plain + Words{"--on", "host3"};
  time_to_exit(cluster, plain);
  print("the first, which sends the launcher",
        strf("{:.0f} ms", time_to_exit(cluster, coordinated)));
  Figure here;
  Figure there;
  for (int round = 0; round < 9; ++round) {
    here.add(time_to_exit(cluster, plain));
    there.add(time_to_exit(cluster, coordinated));
  }
  print("a plain launch, until the results are here", here.text("ms"));
  print("with --on", there.text("ms"));
  print("  longer by", strf("{:.0f} ms", there.median() - here.median()), "1,000 ms");
}

}  // namespace drover::bench
