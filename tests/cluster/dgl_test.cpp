// Real DistDGL and real PyTorch.

#include <catch2/generators/catch_generators.hpp>

#include <csignal>

#include "base/procfs.hpp"
#include "tests/cluster/dgl_cluster.hpp"
#include "tests/harness/memory_limit.hpp"

namespace drover::testing {
namespace {

void check_trained(const Cluster& cluster, const Outcome& outcome) {
  check_success(cluster, outcome);
  CHECK_THAT(outcome.out,
             has("[trainer-0] epoch 2 accuracy 0.9") || has("[trainer-0] epoch 2 accuracy 1.0"));
  CHECK(cluster.status()["warnings"].dump() == "[]");
}

TEST_CASE("A DistDGL job trains unchanged, with each number of samplers, trainers and servers",
          "[dgl]") {
  const auto [samplers, trainers, servers] =
      GENERATE(table<int, int, int>({{0, 2, 2}, {2, 1, 2}, {2, 2, 1}}));
  const DglCluster cluster;
  check_trained(cluster, cluster.run({strf("--num_samplers={}", samplers),
                                      strf("--num_trainers={}", trainers),
                                      strf("--num-servers={}", servers)}));
  const Json status = cluster.status();
  CHECK(status["clients"] == 2 * trainers * (1 + samplers));
  for (const Json& process : status["processes"]) CHECK(process["peak_memory_bytes"] > 10 * mib);
}

TEST_CASE("Hosts that lack the workspace get it with their own part, also through a coordinator",
          "[dgl]") {
  const DglCluster cluster;
  cluster.files().write("home/.ssh/config", read_file(cluster.files().path("ssh_config")));
  hide(cluster, cluster.workspace);
  const std::string scratch = cluster.files().path("scratch");
  make_directories(scratch);
  hide(cluster, scratch);
  const bool coordinated = GENERATE(false, true);
  const Outcome outcome = cluster.run(Words{"--set", "cluster.scratch=" + scratch} +
                                      (coordinated ? Words{"--on", "host1"} : Words()));
  await_nothing_left(cluster);
  check_trained(cluster, outcome);
  CHECK(cluster.host(2).shell(strf("ls {}/partitions/*", scratch)) == "part1\nsmall.json\n");
}

TEST_CASE("The command is never rewritten, and the printed cluster file is equivalent", "[dgl]") {
  const DglCluster cluster;
  Words flags = cluster.flags({"--print-config"}, "");
  flags.back() = strf(
      R"(cd parts && echo "$TOLD" 'a  b' && {} "../train.py" --ip_config ../ip_config.txt | tee "log $RANK")",
      python());
  const Outcome outcome =
      cluster.drover({"launch", cluster.files().write("printed.toml", cluster.drover(flags).out)});
  check_trained(cluster, outcome);
  CHECK_THAT(outcome.err, has("recorded the new host key of '10.77.0.2' (ED25519)"));
  CHECK_THAT(outcome.out, has("[server-1] " + cluster.host(2).home() + "/x a  b"));
  CHECK_THAT(read_file(cluster.workspace + "/parts/log 1"), has("epoch 2"));
}

TEST_CASE("GraphStorm's form runs a script with its flags appended, here on one local machine",
          "[dgl]") {
  const DglCluster cluster(1);
  Spawn request =
      cluster.command({"dgl", "--num-trainers", "1", "--part-config", "parts/small.json",
                       "--python", python(), "--extra-envs", "DGLBACKEND=pytorch", "--do-nid-remap",
                       "False", "train.py", "--epochs", "3"});
  request.directory = cluster.workspace;
  // The launch machine gets a /dev/shm and processes of its own, as the other tests' hosts have.
  const Words alone{"unshare", "--mount",      "--pid",
                    "--fork",  "--kill-child", "--mount-proc",
                    "sh",      "-c",           R"(mount -t tmpfs shm /dev/shm; "$@"; exit)",
                    "sh"};
  request.argv.insert(std::ranges::find(request.argv, built("drover")), alone.begin(), alone.end());
  const Outcome outcome = Program(request).wait();
  check_trained(cluster, outcome);
  CHECK_THAT(outcome.out, has("local rank 0"));
}

TEST_CASE("What DGL would hang on or misread is caught before the launch", "[dgl]") {
  const DglCluster cluster;
  cluster.host(1).shell(
      "mount -o remount,size=128k /dev/shm; touch /dev/shm/node~_N~features-kvdata-");
  cluster.host(2).shell("ip address add 10.77.0.22/24 dev eth0");
  cluster.configure_ssh("Host 10.77.0.22\nHostName 10.77.0.2");
  cluster.files().write("my work/ip_config.txt", "10.77.0.1 22\n10.77.0.22\n");
  const Program rival({.argv = {"nsenter", "--target", std::to_string(cluster.host(2).init()),
                                "--pid", "env", "DGL_ROLE=server", built("misbehave"), "hang"}});
  eventually("the rival runs", [&] {
    return std::ranges::any_of(processes_marked("DGL_ROLE=server"), [](pid_t pid) {
      return contains(try_read_file(strf("/proc/{}/comm", pid)).value_or(""), "misbehave");
    });
  });
  Words flags = cluster.flags({}, "");
  flags.back() = "cd parts && python3.99 train.py";
  const Outcome outcome = cluster.drover(flags);
  CHECK_THAT(check_verdict(cluster, outcome, {"preflight", {}, "10.77.0.1", 3}),
             has("10.77.0.1,10.77.0.22: the program python3.99 is not in PATH") &&
                 has("10.77.0.1: port 22 is in use by pid 1 (sshd") &&
                 has("10.77.0.1: its partition needs at least") &&
                 has("10.77.0.22: another DGL job is running") &&
                 has("ip_config has 10.77.0.22, but DGL would find 10.77.0.2"));
  CHECK_THAT(outcome.err, has("stale") && has("node~_N~features-kvdata-"));
  CHECK(cluster.host(1).shm_files().size() == 1);
}

TEST_CASE("A DistDGL process that is killed is the verdict, whatever DGL then says",
          "[dgl][drill]") {
  const auto [process, host] =
      GENERATE(table<std::string, std::string>({{"trainer-0", "10.77.0.1"},
                                                {"trainer-1", "10.77.0.2"},
                                                {"server-1", "10.77.0.2"},
                                                {"sampler-1.0", "10.77.0.2"}}));
  const DglCluster cluster;
  Program job =
      cluster.start_training({"--num_samplers", process.starts_with("sampler") ? "1" : "0"});
  const Json status = cluster.status();
  CHECK(process_in(status, process)["memory_bytes"] > 10 * mib);
  CHECK(process_in(status, "trainer-0")["connected_to"] == Json{"server-0", "server-1"});
  send_signal(cluster, process, SIGKILL);
  CHECK_THAT(check_failure(cluster, job.wait(), {"signal", process, host}), has("SIGKILL"));
}

TEST_CASE(
    "A death is seen on the left of a pipe that samplers hold open, and so is a sampler's SIGTERM",
    "[dgl][drill]") {
  const DglCluster cluster;
  Program job = cluster.start(cluster.flags({"--num_samplers", "1"}, "--epochs 100000 | cat"));
  await_output(job, "[trainer-1] epoch 0 ");
  const pid_t sampler = cluster.pid_of("sampler-1.0");
  SECTION("The trainer") {
    kill(must(ProcFs().stat(sampler)).parent, SIGKILL);
    CHECK_THAT(check_failure(cluster, job.wait(), {"exit", "trainer-1", "10.77.0.2"}),
               has("ended, status unknown"));
  }
  SECTION("The sampler") {
    kill(sampler, SIGTERM);
    CHECK_THAT(check_failure(cluster, job.wait(), {"signal", "sampler-1.0", "10.77.0.2"}),
               has("find out who sent it"));
  }
  SECTION("The sampler, if DGL's handler hangs") {
    cluster.files().write("my work/trouble", "sampler hangs in its handler");
    CHECK_THAT(check_failure(cluster, job.wait(), {"signal", "sampler-1.0", "10.77.0.2"}),
               has("got SIGTERM, and hung on its way out"));
  }
}

TEST_CASE("A DistDGL trainer that is stopped, or deadlocks, or fills /dev/shm is named",
          "[dgl][drill]") {
  const DglCluster cluster;
  Program job =
      cluster.start_training({"--set", "timeouts.paused=2s", "--set", "timeouts.stall=20s"});
  SECTION("Stopped") {
    send_signal(cluster, "trainer-1", SIGSTOP);
    check_failure(cluster, job.wait(), {"stopped", "trainer-1", "10.77.0.2"});
  }
  SECTION("Deadlocked, with its Python stack") {
    cluster.files().write("my work/trouble", "deadlock");
    CHECK_THAT(check_failure(cluster, job.wait(), {"stalled", "trainer-1", "10.77.0.2"}),
               has("the Python stack of trainer-1:\n              misbehave (train.py:") &&
                   has("the Python stack of trainer-0:"));
  }
  SECTION("A full /dev/shm") {
    cluster.files().write("my work/trouble", "embed");
    check_failure(cluster, job.wait(), {"shm-full", "trainer-1", "10.77.0.2"});
  }
}

TEST_CASE("A DistDGL trainer that runs out of memory is named", "[dgl][drill][oom]") {
  const MemoryLimit limit(1500 * mib);
  need(limit.works(), "the right to make a memory cgroup");
  const DglCluster cluster;
  limit.add(cluster.host(2).init());
  Program job = cluster.start_training();
  cluster.files().write("my work/trouble", "grow");
  check_failure(cluster, job.wait(), {"out-of-memory", "trainer-1", "10.77.0.2"});
}

TEST_CASE("A DistDGL job with an unreachable host, or a client that never connects, ends",
          "[dgl][drill]") {
  const DglCluster cluster;
  SECTION("An unreachable host") {
    cluster.host(2).set_link(false);
    check_failure(cluster, cluster.run(), {"unreachable", {}, "10.77.0.2", 3});
  }
  SECTION("A client that never connects") {
    CHECK_THAT(
        check_failure(
            cluster, cluster.run({"--set", "env.ABSENT_RANK=1", "--set", "timeouts.rendezvous=8s"}),
            {"rendezvous", "trainer-1", "10.77.0.2", 3}),
        has("1 of 2 clients arrived; missing trainer-1 on 10.77.0.2") &&
            has("connected to no server"));
  }
}

TEST_CASE("A PyTorch DDP script runs as under torchrun, and a rank's exception is the verdict",
          "[dgl]") {
  const std::string body =
      strf("command.run = ['{}', '{}']", python(), source_path("tests/dgl/ddp.py").string());
  const Cluster cluster;
  const std::string file =
      cluster.job_file(body, "hosts = ['host1', {address = 'host2', trainers = 2}]");
  const Outcome outcome = cluster.drover({"launch", file});
  check_success(cluster, outcome);
  CHECK_THAT(outcome.out, has("[trainer-0] weight 1.000") && has("[trainer-2] weight 1.000"));
  CHECK_THAT(
      check_failure(cluster, cluster.drover({"launch", file, "--set", "env.FAILING_RANK=2"}),
                    {"exit", "trainer-2", "host2"}),
      has("exited with code 1: ValueError: a bad batch") || has("failed: ValueError: a bad batch"));
}

// Not part of `./dev test`: whether the race is lost depends on the machine.
TEST_CASE("DGL 7753: the real import race gives a verdict that quotes the real exception",
          "[.race]") {
  const DglCluster cluster;
  const Outcome outcome = cluster.run(
      {"--num_samplers", "2", "--set", "env.RACE_THE_IMPORT=1", "--set", "timeouts.stall=30s"});
  WARN(outcome.err.substr(outcome.err.rfind("\njob ") + 1));
  INFO(outcome.err);
  CHECK_THAT(cluster.status()["verdict"].dump(), has("Traceback") && has("import"));
  check_nothing_left(cluster);
}

}  // namespace
}  // namespace drover::testing
