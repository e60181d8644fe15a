// What is particular to the slurm and openssh transports. The suite that all four share is in
// commands_test.cpp.

#include <csignal>
#include <set>

#include "tests/cluster/drill.hpp"

namespace drover::testing {
namespace {

TEST_CASE("Under sbatch the hosts come from Slurm, and scancel is an orderly stop", "[slurm]") {
  need_transport("slurm");
  Cluster cluster({.transport = "slurm"});
  REQUIRE(cluster.slurm().run({"scancel", cluster.environment["SLURM_JOB_ID"]}).code == 0);
  for (const char* name : {"SLURM_JOB_ID", "SLURM_JOB_NODELIST"}) cluster.environment.erase(name);
  const std::string file = cluster.files().write("job.toml", endless_training(cluster));
  CHECK_THAT(cluster.drover({"launch", file, "--set", "cluster.transport=slurm"}).err,
             has("inside an allocation"));

  const Outcome submitted = cluster.slurm().run(
      {"env", "HOME=" + cluster.environment["HOME"],
       "DROVER_STATE_DIR=" + cluster.environment["DROVER_STATE_DIR"],
       strf("PATH={}:/usr/bin:/bin", fs::path(built("drover")).parent_path().string()), "sbatch",
       "--parsable", "--nodes=2", "--chdir", cluster.files().path(),
       source_path("configs/slurm.sbatch"), file});
  REQUIRE(submitted.code == 0);
  await_training(cluster);
  CHECK(process_in(cluster.status(), "trainer-1")["host"] == "host2");
  CHECK_THAT(cluster.host(2).sshd_log(), !has("Accepted"));

  SECTION("scancel") {
    REQUIRE(cluster.slurm().run({"scancel", std::string(trim(submitted.out))}).code == 0);
  }
  SECTION("drover kill, from the login node") {
    CHECK(cluster.drover({"kill", "last"}).code == 0);
  }
  const Outcome waited = cluster.drover({"wait", "last"});
  INFO(cluster.drover({"logs", "last"}).out);
  CHECK(waited.code == 130);
  CHECK(cluster.status()["checkpoint"]["step"] > 0);
  CHECK_THAT(waited.err, has("nothing is left running"));
  await_nothing_left(cluster);
}

TEST_CASE("However an allocation asks for GPUs, each host gets all that it has there", "[slurm]") {
  need_transport("slurm");
  const Cluster cluster({.transport = "slurm"});
  REQUIRE(cluster.slurm().run({"scancel", cluster.environment.at("SLURM_JOB_ID")}).code == 0);
  const std::string file =
      cluster.job_file("command.run = 'echo sees ${CUDA_VISIBLE_DEVICES-none}.'");
  const std::string all = "0,1,2,3";
  for (const auto& [flags, first, second] :
       std::vector<std::tuple<Words, std::string, std::string>>{
           {{"--ntasks-per-node=4", "--gpus-per-task=1"}, all, all},
           {{"--gpus=8"}, all, all},
           {{"--gpus=5"}, all, "0"},
           {{"--gpus-per-node=4", "--ntasks-per-gpu=1"}, all, all},
           {{"--gres=gpu:2"}, "0,1", "0,1"},
           {{"--exclusive"}, all, all},
           {{}, "none", "none"}}) {
    const Outcome outcome =
        cluster.slurm().run(Words{"env", "HOME=" + cluster.environment.at("HOME"),
                                  "DROVER_STATE_DIR=" + cluster.environment.at("DROVER_STATE_DIR"),
                                  "salloc", "--nodes=2"} +
                            flags + Words{built("drover"), "launch", file});
    INFO(join(flags, " ") << "\n" << outcome.err);
    CHECK(outcome.code == 0);
    std::multiset<std::string> seen;
    for (const std::string_view line : lines(outcome.out)) {
      if (contains(line, "sees")) seen.emplace(words(line).back());
    }
    CHECK(seen == std::multiset{first + ".", second + "."});
  }
}

TEST_CASE("A spare stands in for a Slurm node that fails", "[slurm][drill]") {
  need_transport("slurm");
  const Cluster cluster({.hosts = 3, .transport = "slurm"});
  Program job =
      cluster.start({"launch", cluster.job_file("job.restarts = 1\n" + endless_training(cluster),
                                                "spares = ['host3']")});
  await_training(cluster);
  CHECK_THAT(job.err(), has("needs an allocation made with --no-kill"));
  REQUIRE(cluster.slurm()
              .run({"scontrol", "update", "NodeName=host2", "State=DOWN", "Reason=drill"})
              .code == 0);
  cluster.await("the spare trains", [](const Json& now) {
    return process_in(now, "trainer-1")["host"] == "host3" &&
           process_in(now, "trainer-1")["step"] > 0;
  });
  job.signal(SIGINT);
  CHECK(job.wait().code == 130);
}

TEST_CASE("SIGTERM to one of the runtime's processes stops the whole job in order") {
  const Cluster cluster;
  Program job = cluster.start({"launch", cluster.job_file(endless_training(cluster))});
  await_training(cluster);
  send_signal(cluster, "server-1", SIGTERM);
  const Outcome outcome = job.wait();
  CHECK(outcome.code == 130);
  CHECK_THAT(outcome.err, has("server-1 on host2 got SIGTERM"));
  check_nothing_left(cluster);
}

TEST_CASE("openssh logs in once a host, and refuses an unknown key with ssh's own words") {
  const Cluster cluster({.transport = "openssh"});
  const std::string file = cluster.job_file("command.run = ['true']");
  check_success(cluster, cluster.drover({"launch", file}));
  const std::string log = cluster.host(1).sshd_log();
  CHECK(log.find("Accepted") == log.rfind("Accepted"));

  cluster.files().write("known_hosts", "");
  CHECK_THAT(
      check_failure(cluster, cluster.drover({"launch", file}), {"unreachable", {}, "host1", 3}),
      has("Host key verification failed"));
  const Words accepting = launch_with(file, {"cluster.accept_new_host_keys=true"});
  const Outcome first = cluster.drover(accepting);
  check_success(cluster, first);
  CHECK_THAT(first.err, has("recorded the new host key of '") && has(cluster.host(2).address()));
  CHECK_THAT(cluster.drover(accepting).err, !has("recorded"));
}

TEST_CASE("openssh uses a ControlMaster that the user has logged in, with no login of its own") {
  need_namespaces();
  const Cluster cluster({.hosts = 1, .transport = "openssh"});
  const std::string socket = cluster.files().path("master");
  cluster.configure_ssh("ControlPath " + socket);
  Program master(
      {.argv = cluster.hub().enter() +
               Words{"ssh", "-F", cluster.files().path("ssh_config"), "-M", "-N", "host1"}});
  eventually("the master is up", [&] { return path_exists(socket); });
  cluster.files().write("user_key.pub", "");  // As a one-time password is spent.
  check_success(cluster, cluster.drover({"launch", cluster.job_file("command.run = ['true']")}));
  CHECK(master.running());
}

}  // namespace
}  // namespace drover::testing
