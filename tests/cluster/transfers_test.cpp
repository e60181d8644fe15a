// Uploads, copies and fetches that break on their way.

#include <catch2/generators/catch_generators.hpp>

#include <csignal>

#include "tests/cluster/drill.hpp"
#include "tests/harness/gate.hpp"

namespace drover::testing {
namespace {

using Transfer = TransferGate::Transfer;

/// Hosts that lack the graph, and a job whose model is large enough to be held on its way.
struct Gated {
  explicit Gated(const std::string& transport = "ssh")
      : cluster((need_namespaces(),
                 ClusterOptions{.transport = transport, .sshd_settings = gate.sshd_settings()})),
        graph(small_graph(cluster, 2)),
        file(cluster.job_file(short_training(graph) + "embedding_dim = 8")) {
    hide(cluster, graph);
  }

  Program start_until(Transfer transfer, const Words& arguments) const {
    gate.close_on(transfer);
    Program job = cluster.start(arguments);
    await_transfer(job);
    return job;
  }

  void await_transfer(Program& job) const {
    eventually("the transfer is held", [&] { return gate.held() || !job.running(); });
    INFO(job.err());
    REQUIRE(gate.held());
  }

  TransferGate gate;
  Cluster cluster;
  std::string graph;
  std::string file;
};

TEST_CASE("A copy or a fetch that breaks is tried again, with no restart to spend", "[drill]") {
  const Gated hosts(GENERATE("ssh", "openssh"));
  const Transfer transfer = GENERATE(Transfer::copy, Transfer::fetch);
  Program job = hosts.start_until(transfer, {"launch", hosts.file});
  SECTION("Its process is killed") {
    hosts.gate.break_transfer(hosts.cluster);
  }
  SECTION("Its connection breaks") {
    break_connections(hosts.cluster.host(must(hosts.gate.held())));
  }
  hosts.gate.open();
  const Outcome outcome = job.wait();
  await_nothing_left(hosts.cluster);
  check_success(hosts.cluster, outcome);
  CHECK(hosts.cluster.drover({"predict", hosts.file, "--model", "last"}).code == 0);
}

TEST_CASE("A copy that breaks every time is the verdict, with its host and its cause", "[drill]") {
  const Gated hosts;
  const Words arguments = launch_with(hosts.file, {"cluster.hosts=host2"});
  Program job = hosts.start_until(Transfer::copy, arguments);
  for (int tries = 0; tries < 4; ++tries) {
    hosts.await_transfer(job);
    hosts.gate.break_transfer(hosts.cluster);
    hosts.gate.close_on(Transfer::copy);
  }
  const Outcome outcome = job.wait();
  await_nothing_left(hosts.cluster);
  CHECK_THAT(check_failure(hosts.cluster, outcome, {"signal", {}, "host2", 3}),
             has("cannot copy the graph") && has("SIGKILL") && has("tried 4 times"));
}

TEST_CASE("A finished model stays on the hosts until it has arrived, with checkpoints off",
          "[drill]") {
  const Gated hosts;
  const Cluster& cluster = hosts.cluster;
  Program job =
      hosts.start_until(Transfer::fetch, launch_with(hosts.file, {"train.checkpoint_every=off"}));
  const fs::path kept = cluster.files().path("home/.cache/drover/results/" +
                                             cluster.status()["job"].get<std::string>());
  SECTION("The launcher is killed") {
    job.signal(SIGKILL);
    job.wait();
    hosts.gate.open();
  }
  SECTION("The host no longer lets the launcher in") {
    const std::string key = read_file(cluster.files().path("user_key.pub"));
    cluster.files().write("user_key.pub", "");
    break_connections(cluster.host(1));
    hosts.gate.open();
    CHECK_THAT(check_verdict(cluster, job.wait(), {"host-lost", {}, "host1"}),
               has("could not be fetched from host1") && has("no key was accepted") &&
                   has("host1 could not be confirmed clean") &&
                   has("copy it from " + kept.native()));
    cluster.files().write("user_key.pub", key);
  }
  CHECK(cluster.drover({"kill", "last"}).code == 0);
  CHECK(cluster.drover({"clean", "last", "--yes"}).code == 0);
  await_nothing_left(cluster);
  CHECK(must_run({"find", cluster.files().path("out"), "-name", "model*", "-o", "-name", ".*"})
            .empty());
  CHECK(cluster.drover({"predict", hosts.file, "--model", kept}).code == 0);

  train(cluster, hosts.file, {"train.checkpoint_every=off"});
  CHECK(list_directory(kept.parent_path()).size() == 1);
}

TEST_CASE("A second prediction into one directory is refused, and a killed one leaves nothing",
          "[drill]") {
  const Gated hosts;
  const Cluster& cluster = hosts.cluster;
  train(cluster, hosts.file);
  const Words predict{"predict", hosts.file,    "--model", cluster.status()["job"],
                      "--out",   "scores/today"};
  Program first = hosts.start_until(Transfer::fetch, predict);
  const Outcome second = cluster.drover(predict);
  CHECK(second.code == 2);
  CHECK_THAT(second.err, has("another prediction is writing to"));

  first.signal(SIGKILL);
  first.wait();
  hosts.gate.open();
  CHECK(cluster.drover(GENERATE(Words{"kill", "last"}, Words{"clean", "last", "--yes"})).code == 0);
  await_nothing_left(cluster);
  CHECK(list_directory(cluster.files().path("scores")).empty());
  check_success(cluster, cluster.drover(predict));
  CHECK(list_directory(cluster.files().path("scores")) == Words{"today"});
}

TEST_CASE("The shards of a prediction that did not finish go with kill, and finished ones stay",
          "[drill]") {
  const Cluster cluster;
  const std::string file = cluster.job_file(short_training(small_graph(cluster, 2)));
  train(cluster, file);
  const Words predict{"predict", file, "--model", cluster.status()["job"], "--on-hosts"};
  check_success(cluster, cluster.drover(predict));
  const std::string finished = cluster.status()["job"];

  Program second = cluster.start(
      predict + Words{"--set", "env.LD_PRELOAD=" + built("libpreload.so"), "--set",
                      "env.FAULTY_PROCESS=trainer-1", "--set", "env.FAULT=never-start"});
  eventually("it has begun", [&] { return cluster.status()["job"] != finished; });
  const Json job = cluster.status();
  cluster.files().write(strf("out/shards/{}/predictions-0.csv", job["job"].get<std::string>()),
                        "half");
  for (const std::string& id : {job["job"].get<std::string>(), finished}) {
    CHECK(cluster.drover({"kill", id}).code == 0);
  }
  CHECK(list_directory(cluster.files().path("out/shards")) == Words{finished});
}

TEST_CASE("A supervisor that was half uploaded goes with kill", "[drill]") {
  const Gated hosts;
  Program job = hosts.start_until(Transfer::upload, {"launch", hosts.file});
  const FakeHost& host = hosts.cluster.host(must(hosts.gate.held()));
  const auto has_upload = [&] {
    return contains(join(hosts.cluster.leftovers(), "\n"), "the upload");
  };
  eventually("a part has arrived", has_upload);
  for (const pid_t pid : host.processes()) kill(pid, SIGSTOP);
  job.signal(SIGKILL);
  job.wait();
  for (const pid_t pid : host.processes()) kill(pid, SIGKILL);
  hosts.gate.open();
  CHECK(has_upload());
  CHECK(hosts.cluster.drover({"kill", "last"}).code == 0);
  await_nothing_left(hosts.cluster);
}

TEST_CASE("On a shared home, an upload never replaces a supervisor that is running", "[control]") {
  const Gated hosts;
  Program job = hosts.start_until(Transfer::upload,
                                  {"launch", hosts.cluster.job_file(rank_one_does("hang"))});
  const pid_t running = hosts.cluster.supervisor_pids(3 - must(hosts.gate.held()))[0];
  hosts.gate.open();
  await_running(hosts.cluster);
  const fs::path bin = hosts.cluster.files().path("home/.cache/drover/bin");
  CHECK(fs::equivalent(strf("/proc/{}/exe", running), bin / list_directory(bin).at(0)));
  job.signal(SIGINT);
  CHECK(job.wait().code == 130);
}

}  // namespace
}  // namespace drover::testing
