// Jobs whose launcher runs on a host of the cluster.

#include <catch2/generators/catch_generators.hpp>

#include <csignal>

#include "tests/cluster/laptop.hpp"

namespace drover::testing {
namespace {

const Words on_host3{"--on", "host3"};

/// Returns the job's id.
std::string launch_detached(const Cluster& cluster, const Words& arguments) {
  const Outcome outcome = cluster.drover(arguments + Words{"-d"});
  INFO(outcome.err);
  REQUIRE(outcome.code == 0);
  return std::string(trim(outcome.out));
}

void check_cleans_all(const LaptopCluster& cluster) {
  const Outcome outcome = cluster.drover({"clean", "--older-than", "0", "--yes"});
  INFO(outcome.out << outcome.err);
  CHECK(outcome.code == 0);
  await_nothing_left(cluster);
  CHECK_THAT(join(cluster.stored_on_hosts(), " "), Catch::Matchers::Equals(""));
  CHECK_THAT(join(list_directory(cluster.path("state/jobs")), " "), Catch::Matchers::Equals(""));
}

TEST_CASE("With the laptop gone a job restarts, ends with the undisturbed weights, and is fetched",
          "[drill]") {
  const LaptopCluster cluster;
  const Words launch = launch_with(
      cluster.training(), {"job.restarts=1", "train.epochs=100", "train.checkpoint_steps=7",
                           "timeouts.paused=off", "timeouts.stall=off"});
  Program laptop = cluster.start(launch + on_host3);
  cluster.await("there is a checkpoint",
                [](const Json& job) { return !job["checkpoint"].is_null(); });
  const std::string job = cluster.status()["job"];
  const pid_t trainer = cluster.pid_of("trainer-1");
  REQUIRE(kill(trainer, SIGSTOP) == 0);  // So that the job cannot end first.

  cluster.set_online(false);
  laptop.signal(SIGKILL);
  laptop.wait();
  const Json stale = cluster.status();
  CHECK(stale["state"] == "running");
  CHECK(stale["coordinator"]["reachable"] == false);
  CHECK_THAT(cluster.drover({"status", job}).out,
             has("the coordinator host3 cannot be reached") && has("the last known state"));
  CHECK(cluster.drover({"fetch", job}).code == 4);
  REQUIRE(kill(trainer, SIGKILL) == 0);
  CHECK(cluster.look_at(3, {"wait", job}).code == 0);
  CHECK_FALSE(path_exists(cluster.path("out/" + job + "/model.safetensors")));

  cluster.set_online(true);
  CHECK_THAT(cluster.drover({"status", job}).out, has("`drover fetch " + job + "` brings them"));
  for (int time = 0; time < 3; ++time) {
    if (time == 2) fs::remove(cluster.path("out/" + job + "/model.safetensors"));
    CHECK(cluster.drover({"fetch", job}).out == cluster.path("out/" + job) + "\n");
    CHECK(list_directory(cluster.path("out/" + job)) ==
          Words{"events.out.tfevents.drover", "metrics.json", "model.json", "model.safetensors"});
  }
  const Json ended = cluster.status();
  CHECK(ended["attempts"][0]["verdict"]["process"] == "trainer-1");
  CHECK(ended["attempts"][1]["resumed_step"] > 0);
  const std::string weights = cluster.result("model.safetensors");
  CHECK_THAT(cluster.drover({"logs", job, "launcher"}).out, has("attempt 1 failed"));
  CHECK_THAT(cluster.drover({"report", job, "-o", "-"}).out, has("<strong>succeeded</strong>"));
  await_nothing_left(cluster);

  check_success(cluster, cluster.drover(launch));
  CHECK(cluster.status()["result"]["weights_digest"] == ended["result"]["weights_digest"]);
  CHECK((cluster.result("model.safetensors") == weights));
  check_cleans_all(cluster);
}

TEST_CASE("An attached screen comes back from a broken link with no line lost or repeated",
          "[drill]") {
  const LaptopCluster cluster;
  const std::string file = cluster.job(shell_job(strf(
      R"([ $RANK = 0 ] || exit 0
      for part in 0 1 2; do seq $((part * 500 + 1)) $((part * 500 + 500)); $MISBEHAVE await={}/go$part; done)",
      cluster.files().path())));
  std::string expected;
  for (int line = 1; line <= 1500; ++line) expected += strf("[trainer-0] {}\n", line);

  Program launch = cluster.start(Words{"launch", file} + on_host3);
  await_output(launch, "[trainer-0] 500\n");
  cluster.set_online(false);
  cluster.files().write("go0", "");
  await_output(launch, "the job needs no link to this machine");
  cluster.set_online(true);
  await_output(launch, "[trainer-0] 1000\n");
  CHECK_THAT(launch.err(), has("coordinated by host3") && has("host3 answers again"));

  Program viewer = cluster.start({"attach", "last"});
  await_output(viewer, "[trainer-0] 1000\n");
  viewer.signal(SIGINT);
  CHECK_THAT(viewer.wait().err, has("detached; `drover attach job-"));
  CHECK(cluster.status()["state"] == "running");

  Program second = cluster.start({"attach", "last"});
  for (const char* gate : {"go1", "go2"}) cluster.files().write(gate, "");
  for (Program* screen : {&launch, &second}) {
    const Outcome outcome = screen->wait();
    CHECK(outcome.code == 0);
    CHECK(outcome.out.starts_with(expected + "job job-"));
  }
  check_cleans_all(cluster);
}

TEST_CASE("Ctrl-C and kill stop a coordinator's job, a closed terminal does not, and it resumes",
          "[control]") {
  const LaptopCluster cluster;
  const std::string file = cluster.training("coordinator = 'host1'");
  Program launch = cluster.start(launch_with(file, {"train.epochs=1000000"}));
  await_training(cluster);
  SECTION("Ctrl-C") {
    launch.signal(SIGINT);
    const Outcome outcome = launch.wait();
    CHECK(outcome.code == 130);
    CHECK_THAT(outcome.err, has("wrote a checkpoint of step") && has("--resume job-"));
  }
  SECTION("A closed terminal") {
    launch.signal(SIGHUP);
    launch.wait();
    const Json step = process_in(cluster.status(), "trainer-0")["step"];
    cluster.await("it goes on",
                  [&](const Json& job) { return process_in(job, "trainer-0")["step"] > step; });
    Program waiter = cluster.start({"wait", "last"});
    CHECK_THAT(cluster.drover({"kill", "last"}).out, has("nothing is left running"));
    CHECK(waiter.wait().code == 130);
  }
  await_nothing_left(cluster);
  const Json stopped = cluster.status();
  const Outcome resumed =
      cluster.drover(launch_with(file, {strf("train.epochs={}", stopped["epoch"].get<int>() + 2)}) +
                     Words{"--resume", "last"});
  INFO(resumed.err);
  REQUIRE(resumed.code == 0);
  CHECK(cluster.status()["attempts"][0]["resumed_step"] == stopped["checkpoint"]["step"]);

  const Outcome predicted = cluster.drover(
      {"predict", file, "--model", "last", "--format", "parquet", "--out", cluster.path("scores")});
  INFO(predicted.err);
  CHECK(predicted.code == 0);
  CHECK(list_directory(cluster.path("scores")) ==
        Words{"embeddings.parquet", "predictions.parquet"});
  check_cleans_all(cluster);
}

TEST_CASE("With the laptop gone, a bare spare gets the runtime and the graph from the coordinator",
          "[drill]") {
  const LaptopCluster cluster;
  hide(cluster, fs::path(built("drover-server")).parent_path(), 3);
  const std::string job = launch_detached(
      cluster, launch_with(cluster.training("spares = ['host3']"),
                           {"job.restarts=1", "train.epochs=1000000", "timeouts.host=5s"}) +
                   Words{"--on", "host1"});
  cluster.set_online(false);
  cluster.host(2).set_link(false);
  eventually("the spare trains", [&] {
    const Json now = Json::parse(cluster.look_at(1, {"status", job, "--json"}).out);
    REQUIRE(now["exit_code"].is_null());
    return process_in(now, "trainer-1")["host"] == "host3" &&
           !now["attempts"].back()["first_step_seconds"].is_null();
  });
  cluster.set_online(true);
  cluster.host(2).set_link(true);
  CHECK(cluster.drover({"kill", job}).code == 0);
  check_cleans_all(cluster);
}

TEST_CASE("When the coordinator dies its hosts save and clean up, and the job resumes elsewhere",
          "[drill]") {
  const LaptopCluster cluster;
  const std::string file = cluster.training();
  const std::string job = launch_detached(
      cluster, launch_with(file, {"train.epochs=1000000", "timeouts.host=5s"}) + on_host3);
  await_training(cluster);
  cluster.host(3).set_link(false);
  for (const pid_t pid : cluster.host(3).processes()) kill(pid, SIGKILL);
  await_nothing_left(cluster);

  Program resumed = cluster.start(launch_with(file, {"train.epochs=1000000"}) +
                                  Words{"--resume", job, "--on", "host2"});
  await_output(resumed, "resuming " + job);
  CHECK_THAT(resumed.err(), has("the coordinator host3 cannot be reached"));
  await_training(cluster);
  resumed.signal(SIGINT);
  CHECK(resumed.wait().code == 130);
  CHECK(cluster.status()["attempts"][0]["resumed_step"] > 0);

  cluster.host(3).set_link(true);
  CHECK(cluster.status(job)["state"] == "lost");
  check_cleans_all(cluster);
}

TEST_CASE(
    "A coordinator that cannot log in to a host is refused with the remedy, and gets no key") {
  const LaptopCluster cluster;
  cluster.files().write("home3/.ssh/config", strf("UserKnownHostsFile {}\nIdentityFile ~/none\n",
                                                  cluster.files().path("known_hosts")));
  cluster.write("deploy_key", read_file(cluster.files().path("user_key")));
  const std::string file = cluster.job("command.run = 'ls'");
  const Outcome refused = cluster.drover(Words{"launch", file} + on_host3);
  CHECK(refused.code == 3);
  CHECK_THAT(refused.err, has("the coordinator host3 cannot reach host[1-2]") &&
                              has("host3 uses its own SSH configuration and keys"));
  CHECK(cluster.status()["verdict"]["cause"] == "unreachable");
  CHECK(cluster.drover(Words{"check", file} + on_host3).code != 0);

  cluster.files().write("home3/.ssh/config", read_file(cluster.files().path("ssh_config")));
  CHECK(cluster.drover(Words{"check", file} + on_host3).code == 0);
  const Outcome outcome = cluster.drover(Words{"launch", file} + on_host3);
  CHECK_THAT(outcome.out, has("[trainer-1] job.toml") && !has("deploy_key"));
  CHECK_THAT(outcome.err, has("leaves out private keys: deploy_key"));
  check_cleans_all(cluster);
}

TEST_CASE("A command's code and outputs pass through a coordinator, over each transport") {
  const std::string transport = GENERATE("ssh", "openssh", "slurm");
  need_transport(transport);
  LaptopCluster cluster({.hosts = 2, .transport = transport});
  if (transport == "slurm") {
    // The laptop knows only the allocation's id, and the login node has Slurm's configuration.
    cluster.environment.erase("SLURM_JOB_NODELIST");
    cluster.host(1).shell(strf("mount --bind {} /etc/slurm", cluster.files().path("slurm")));
  }
  const std::string file = cluster.job(strf(
      "job.on_exit = 'sh hook.sh > {}'\ncommand.run = 'sh work.sh'", cluster.files().path("hook")));
  cluster.write("hook.sh", "echo $DROVER_STATE on $(hostname)");
  cluster.write("work.sh", R"(echo "rank $RANK" > "$DROVER_OUTPUT/note-$RANK.txt")");
  const std::string job = launch_detached(cluster, {"launch", file, "--on", "host1"});
  const Outcome waited = cluster.drover({"wait", job});
  INFO(waited.err);
  CHECK(waited.code == 0);
  CHECK(cluster.result("note-1.txt") == "rank 1\n");
  CHECK(read_file(cluster.files().path("hook")) == "succeeded on host1\n");
  await_nothing_left(cluster);
}

TEST_CASE("A coordinator that is gone for good does not take the hosts' outputs with it") {
  const LaptopCluster cluster;
  Program launch = cluster.start(
      Words{"launch", cluster.job(shell_job(
                          "echo kept > $DROVER_OUTPUT/$RANK; echo wrote; $MISBEHAVE hang"))} +
      on_host3);
  for (const char* line : {"[trainer-0] wrote", "[trainer-1] wrote"}) await_output(launch, line);
  const std::string job = cluster.status()["job"];
  launch.signal(SIGKILL);
  kill(cluster.host(3).init(), SIGKILL);
  CHECK_THAT(cluster.drover({"fetch", job}).err, has("if it is gone for good, `drover kill"));
  CHECK(cluster.drover({"clean", job, "--yes", "--force"}).code == 0);
  CHECK(list_directory(cluster.path("out/" + job)) == Words{"0", "1"});
  CHECK_THAT(join(cluster.stored_on_hosts(), " "), !has("home1") && !has("home2"));
}

TEST_CASE("clean brings the results that were never fetched, before it removes them") {
  const LaptopCluster cluster;
  const std::string job = launch_detached(
      cluster,
      Words{"launch", cluster.job("command.run = 'echo kept > $DROVER_OUTPUT/$RANK'")} + on_host3);
  CHECK(cluster.look_at(3, {"wait", job}).code == 0);
  cluster.set_online(false);
  CHECK(cluster.drover({"clean", job, "--yes"}).code != 0);
  cluster.set_online(true);
  check_cleans_all(cluster);
  CHECK(read_file(cluster.path("out/" + job + "/1")) == "kept\n");
}

}  // namespace
}  // namespace drover::testing
