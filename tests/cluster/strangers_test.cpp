// Port scanners on the hosts' network.

#include <catch2/generators/catch_generators.hpp>

#include "tests/cluster/dgl_cluster.hpp"
#include "tests/cluster/python_cluster.hpp"

namespace drover::testing {
namespace {

/// Connects to every port of the first two hosts, from the launch machine's address.
class Stranger {
 public:
  explicit Stranger(const Cluster& cluster)
      : stop_(cluster.files().path("enough")),
        scanner_({.argv = cluster.hub().enter() +
                          Words{"python3", source_path("tests/faults/stranger.py"), stop_,
                                strf("{}=10.77.0.1", cluster.host(1).init()),
                                strf("{}=10.77.0.2", cluster.host(2).init())}}) {
    await_output(scanner_, "ready");
  }

  /// Returns how many ports it has found.
  size_t finish() {
    write_file(stop_, "");
    const Outcome outcome = scanner_.wait();
    INFO(outcome.err);
    CHECK(outcome.code == 0);
    return lines(outcome.out).size() - 1;
  }

 private:
  std::string stop_;
  Program scanner_;
};

void check_ignores_strangers(const Cluster& cluster, const std::string& file,
                             const Words& settings) {
  const Json undisturbed = train(cluster, file, settings);
  Stranger stranger(cluster);
  const Outcome outcome = cluster.drover(launch_with(file, settings + Words{"job.restarts=2"}));
  CHECK(stranger.finish() >= 4);
  check_success(cluster, outcome);
  // Gloo's port is open to all for about a millisecond.
  if (cluster.status()["attempt"] > 1)
    CHECK_THAT(outcome.err, has("was probably taken for a trainer"));
  CHECK(cluster.status()["result"]["weights_digest"] == undisturbed["weights_digest"]);
  CHECK_THAT(outcome.err, !has("SSL") && !has("andshake"));
}

TEST_CASE("A stranger who connects to every port neither ends nor stalls a job") {
  need_namespaces();
  const Cluster cluster;
  check_ignores_strangers(cluster, cluster.job_file(short_training(small_graph(cluster, 2))),
                          {"train.epochs=30", "roles.trainers=2",
                           GENERATE("cluster.encryption=tls", "cluster.encryption=off")});
}

TEST_CASE("A stranger who connects to every port neither ends nor stalls a Python job",
          "[python]") {
  PythonCluster cluster;
  check_ignores_strangers(cluster, cluster.training_job(), {});
}

TEST_CASE("During training, a host's only port that takes a connection is its server's") {
  need_namespaces();
  const Cluster cluster;
  const Program launch = cluster.start({"launch", cluster.job_file(endless_training(cluster))});
  await_training(cluster);
  const std::string sockets =
      must_run({"nsenter", "--net", "--target", std::to_string(cluster.host(1).init()),
                must(tool("ss")), "-Hltnp", "sport != :22"});
  REQUIRE(lines(sockets).size() == 2);
  for (const std::string_view socket : lines(sockets)) {
    const std::string_view end = words(socket).at(3);
    const std::string answer = cluster.host(2).shell(
        strf("timeout 5 bash -c '</dev/tcp/10.77.0.1/{}' && echo open || true",
             end.substr(end.rfind(':') + 1)));
    CAPTURE(socket);
    CHECK(answer.empty() == contains(socket, "drover-trainer"));
  }
}

TEST_CASE("If Gloo takes a stranger for a peer, the verdict says so") {
  need_namespaces();
  const Cluster cluster;
  const std::string fault = GENERATE("outsider", "insider");
  const Outcome outcome =
      cluster.drover(launch_with(cluster.job_file(preloaded("", fault) + endless_training(cluster)),
                                 {"timeouts.rendezvous=10s"}));
  CHECK(outcome.code == 3);
  CHECK_THAT(outcome.err, has("port scanner") && has("nothing is left running"));
}

TEST_CASE("Trainers connect although NAT changes one host's address") {
  need_namespaces();
  const Cluster cluster;
  cluster.host(1).shell("ip route add default dev eth0");
  cluster.host(2).shell("ip route add default dev eth0");
  for (const int number : {1, 2}) {
    cluster.host(number).shell(strf(
        "ip route add local 10.78.0.{0} dev eth0 && nft 'add table ip nat; add chain ip nat out "
        "{{ type nat hook postrouting priority 100; }}; add rule ip nat out ip daddr 10.77.0.{1} "
        "snat to 10.78.0.{0}'",
        number, 3 - number));
  }
  CHECK(train(cluster, cluster.job_file(short_training(small_graph(cluster, 2))))["test"] > 0.9);
}

TEST_CASE("If a stranger floods the Gloo of a user's command, the verdict says so", "[python]") {
  const PythonCluster cluster;
  const std::string script = cluster.files().write("reduce.py", R"(
import resource, torch, torch.distributed as dist
resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
dist.init_process_group("gloo")
dist.barrier()
print("connected", flush=True)
while True:
    dist.all_reduce(torch.ones(1))
)");
  Program job = cluster.start(
      {"launch", cluster.job_file(strf("command.run = '{} {}'", cluster.python, script))});
  await_output(job, "connected");
  Stranger stranger(cluster);
  const Outcome outcome = job.wait();
  stranger.finish();
  CHECK(outcome.code == 1);
  CHECK_THAT(outcome.err, has("look for a port scanner") && has("nothing is left running"));
}

TEST_CASE("If DGL takes a stranger for a client, the verdict gives its address", "[dgl]") {
  const DglCluster cluster;
  Stranger stranger(cluster);
  const Outcome outcome = cluster.run({"--set", "timeouts.stall=15s"});
  stranger.finish();
  CHECK(outcome.code == 1);
  CHECK_THAT(outcome.err, has("which is none of the job's hosts, had connected to port") &&
                              has("nothing is left running"));
}

}  // namespace
}  // namespace drover::testing
