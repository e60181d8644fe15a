#include "tests/cluster/drill.hpp"
#include "tests/harness/memory_limit.hpp"

namespace drover::testing {
namespace {

TEST_CASE("check shows the addresses that it chose, and starts nothing", "[control]") {
  const Cluster cluster;
  const std::string file = cluster.job_file("command.run = ['touch', 'started']");
  const Outcome outcome = cluster.drover({"check", file});
  CHECK(outcome.code == 0);
  CHECK_THAT(outcome.out,
             has("host2  " + cluster.host(2).address()) && has("ready to launch: 2 clients"));
  CHECK(Json::parse(cluster.drover({"check", file, "--json"}).out)["ok"] == true);
  CHECK_FALSE(path_exists(cluster.files().path("started")));
  CHECK(cluster.status().empty());
  check_nothing_left(cluster);
}

TEST_CASE("Preflight reports all problems at once, with equal ones folded over hosts",
          "[control]") {
  need_namespaces();
  const Cluster cluster({.hosts = 4});
  const std::string file = cluster.job_file(endless_training(cluster, 4));
  const std::string checkpoints = cluster.files().path("home/.local/state/drover/checkpoints");
  make_directories(checkpoints);
  for (const int host : {1, 2})
    cluster.host(host).shell("mount -t tmpfs -o ro none " + checkpoints);
  cluster.host(3).shell(strf("prlimit --pid {} --nofile=40", cluster.host(3).init()));
  cluster.configure_ssh("Host host4\nPort 2222");

  const Outcome outcome = cluster.drover({"check", file, "--json"});
  CHECK(outcome.code == 3);
  const Json problems = Json::parse(outcome.out)["problems"];
  INFO(problems.dump(2));
  REQUIRE(problems.size() == 3);
  CHECK(problems[0]["hosts"] == Json{"host4"});
  CHECK(problems[1]["hosts"] == Json{"host1", "host2"});
  CHECK_THAT(problems[1]["what"], has("read-only"));
  CHECK_THAT(problems[2]["what"], has("may open 40 files"));
  CHECK_THAT(
      check_failure(cluster, cluster.drover({"launch", file}), {"unreachable", {}, "host4", 3}),
      has("host[1-2]: cannot create"));
}

TEST_CASE("Among many hosts, one broken direction between any two is found") {
  need_namespaces();
  const Cluster cluster({.hosts = 12});
  const std::string file = cluster.job_file("command.run = 'true'");
  CHECK(cluster.drover({"check", file}).code == 0);
  cluster.host(12).drop_packets("ip saddr 10.77.0.1 tcp flags syn / syn,ack");
  cluster.host(11).shell(
      "nft 'add table ip t; add chain ip t in { type filter hook input priority 0; }; "
      "add rule ip t in ip saddr 10.77.0.1 tcp flags syn / syn,ack reject with tcp reset'");
  const Outcome outcome = cluster.drover({"check", file});
  CHECK(outcome.code == 3);
  CHECK_THAT(outcome.out, has("10.77.0.12") && has("no answer") && has("connection refused"));
}

TEST_CASE("Preflight finds a missing workspace and a failing set-up", "[control]") {
  const Cluster cluster;
  CHECK_THAT(
      check_failure(
          cluster,
          cluster.drover({"launch", cluster.job_file("command.run = 'true'\njob.workspace = "
                                                     "'absent'\njob.setup = 'source gone.sh'")}),
          {"preflight", {}, "host1", 3}),
      has("cannot enter the workspace") && has("job.setup exited with code 1") && has("gone.sh"));
}

TEST_CASE("Preflight refuses a job that cannot fit under a cgroup's limit", "[control]") {
  need_namespaces();
  const MemoryLimit limit(64 * mib);
  need(limit.works(), "the right to make a memory cgroup");
  const Cluster cluster;
  limit.add(cluster.host(2).init());
  CHECK_THAT(check_failure(cluster,
                           cluster.drover({"launch", cluster.job_file(endless_training(cluster))}),
                           {"preflight", {}, "host2", 3}),
             has("the job needs") && has("under a cgroup limit of 64 MiB"));
}

TEST_CASE(
    "An address that peers cannot use is passed over, and cluster.network overrides the choice",
    "[control]") {
  need_namespaces();
  const Cluster cluster;
  for (const int host : {1, 2}) {
    // A private bridge with one address on every host, as Docker makes, and a second real network.
    cluster.host(host).shell(
        strf("ip link add docker0 type bridge; ip address add 10.78.0.1/24 dev docker0; ip link "
             "set docker0 up; "
             "ip address add 10.79.0.{}/24 dev eth0",
             host));
    cluster.host(host).shell(strf("ip route add prohibit 10.77.0.{}", 3 - host));
  }
  const auto address = [&](const std::string& keys) {
    return Json::parse(
        cluster.drover({"check", "--json", cluster.job_file("command.run = 'true'", keys)})
            .out)["hosts"][1]["address"];
  };
  CHECK(address("") == "10.79.0.2");
  CHECK(address("network = '10.78.0.0/16'").is_null());
  CHECK_THAT(
      cluster
          .drover({"check", cluster.job_file("command.run = 'true'", "network = '10.80.0.0/16'")})
          .out,
      has("no address in 10.80.0.0/16"));
  check_success(cluster, cluster.drover({"launch", cluster.job_file(endless_training(cluster)),
                                         "--set", "train.epochs=1"}));
}

}  // namespace
}  // namespace drover::testing
