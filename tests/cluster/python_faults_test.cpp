// Drills with the user's own Python as the trainer. tests/python/scripts/train.py has the faults.

#include <catch2/generators/catch_generators.hpp>

#include <csignal>

#include "base/process.hpp"
#include "base/random.hpp"
#include "base/text.hpp"
#include "tests/cluster/python_cluster.hpp"
#include "tests/harness/checks.hpp"
#include "tests/harness/memory_limit.hpp"

namespace drover::testing {
namespace {

constexpr const char* endless = "env.EPOCHS = 100000\n";

/// Everything of train.py's that a restart must not change.
Words outcome_of(const PythonCluster& cluster) {
  Json metrics = Json::parse(
      read_file(cluster.status()["result"]["output"].get<std::string>() + "/metrics.json"));
  std::string logged;
  for (const Json& epoch : metrics["epochs"])
    logged += Json{epoch["epoch"], epoch["loss"], epoch["score"], epoch["running"]}.dump();
  return {cluster.result_hash("model.safetensors"), cluster.result_hash("best.safetensors"),
          cluster.result_hash("seen.parquet"), logged};
}

// $DROVER_KILLS is the number of kills, of which a job gets four.
TEST_CASE("Whenever a rank of a Python job is killed, it ends with the undisturbed weights",
          "[python][long]") {
  PythonCluster cluster(3);
  const Json undisturbed = train(cluster, cluster.training_job());
  const Words expected = outcome_of(cluster);
  REQUIRE(undisturbed["epoch_seconds"].size() == 6);  // It has stopped early, after 30 steps.
  CHECK(undisturbed["metrics"]["rank"] == (1.0 * 2 + 2 * 3) / 6);

  const int kills =
      parse_number<int>(environment_variable("DROVER_KILLS").value_or("4")).value_or(0);
  for (int round = 0; round < kills / 4; ++round) {
    Words plans;
    for (uint64_t kill = 0; kill < 4; ++kill) {
      const Key key = Key(round, Purpose::trial).at(kill);
      // One in each of four stretches of steps. Every other is on an epoch's last batch.
      constexpr std::array first_steps{2, 10, 16, 25};
      const uint64_t step = first_steps.at(kill) + (kill % 2 == 0 ? key.at(0).below(3) : 0);
      plans.push_back(
          strf("{}:{}:{}", step, key.at(1).below(3), key.at(2).below(2) * key.at(3).below(30)));
    }
    const std::string settings =
        strf("job.restarts = 4\ncommand.checkpoint_steps = {}\nenv.KILLS = '{}'", 1 + round % 3 * 2,
             join(plans, " "));
    CAPTURE(settings);
    train(cluster, cluster.training_job(settings));
    CHECK(cluster.status()["attempt"] == 5);
    CHECK(cluster.status()["attempts"][4]["resumed_step"] >= 20);
    CHECK(outcome_of(cluster) == expected);
  }
}

TEST_CASE("Ctrl-C saves a Python job, which goes on to the same weights, or on fewer ranks",
          "[python]") {
  PythonCluster cluster;
  Program launch = cluster.start({"launch", cluster.training_job(endless)});
  cluster.await("it has trained for a while",
                [](const Json& job) { return process_in(job, "trainer-1")["step"] > 20; });
  launch.signal(SIGINT);
  const Outcome stopped = launch.wait();
  CHECK(stopped.code == 130);
  CHECK_THAT(stopped.err, has("wrote a checkpoint of step") && !has("Traceback"));
  check_nothing_left(cluster);
  const Json first = cluster.status();

  const std::string epochs = strf("env.EPOCHS = {}", std::max(first["epoch"].get<int>() + 2, 9));
  check_success(cluster,
                cluster.drover({"launch", cluster.training_job(epochs), "--resume", first["job"]}));
  CHECK(cluster.status()["attempts"][0]["resumed_step"] == first["checkpoint"]["step"]);
  const Words resumed = outcome_of(cluster);
  train(cluster, cluster.training_job(epochs));
  CHECK(outcome_of(cluster) == resumed);

  check_success(cluster, cluster.drover({"launch", cluster.training_job(epochs), "--resume",
                                         first["job"], "--set", "cluster.hosts=['host1']"}));
  CHECK(cluster.status()["epoch"] > first["epoch"]);
}

TEST_CASE("Without job.restore a restart begins afresh and says so, and Ctrl-C is prompt",
          "[python]") {
  PythonCluster cluster(1);
  Program launch = cluster.start(
      {"launch",
       cluster.training_job(
           strf("{}job.restarts = 1\nenv.DEED = 'no-restore'\nenv.KILLS = '3:0:0'", endless))});
  eventually("it warns", [&] {
    return contains(launch.err(), "does not call job.restore, so training begins afresh");
  });
  launch.signal(SIGINT);
  const Outcome outcome = launch.wait();
  CHECK(outcome.code == 130);
  CHECK_THAT(outcome.err,
             has("no last checkpoint was written: the script does not call job.restore"));
  check_nothing_left(cluster);
}

TEST_CASE("A Python trainer's mistake is the verdict", "[python]") {
  struct Mistake {
    std::string deed;
    std::optional<std::string> process;
    std::string words;
  };
  PythonCluster cluster;
  for (const auto& [deed, process, words] :
       {Mistake{"raise", "trainer-1", "ValueError: the labels are upside down"},
        {"exit", "trainer-1", "exited with code 3"},
        {"own-seeds", {}, "different seeds, which needs shard=False"},
        {"rank-0-evaluates", {}, "shard=False"},
        {"rank-1-saves", {}, "rank 1 called job.save for own.safetensors, but rank 0"},
        {"no-init", {}, "must call drover.init()"}}) {
    CAPTURE(deed);
    const Outcome outcome =
        cluster.drover({"launch", cluster.training_job(strf("env.DEED = '{}'", deed))});
    CHECK(outcome.code != 0);
    CHECK_THAT(outcome.err, has(words));
    if (process) check_verdict(cluster, outcome, {"exit", process, "host2"});
    check_nothing_left(cluster);
  }
}

TEST_CASE("A server or a sampler that dies is named, and not the Python that lost it", "[python]") {
  PythonCluster cluster;
  const char* victim = GENERATE("server-1", "sampler-1.0");
  Program launch = cluster.start({"launch", cluster.training_job(endless)});
  await_training(cluster);
  send_signal(cluster, victim, SIGSEGV);
  check_failure(cluster, launch.wait(), {"signal", victim, "host2"});
}

TEST_CASE("A Python rank that holds up the job is named, with who waits for it", "[python][long]") {
  PythonCluster cluster;
  const bool sleeps = GENERATE(true, false);
  // A sleep is no proof of a hang, so it takes a timeout. A deadlock takes none.
  Program launch = cluster.start(
      {"launch", cluster.training_job(sleeps ? "env.DEED = 'sleep'\ntimeouts.stall = '20s'"
                                             : "env.DEED = 'deadlock'")});
  cluster.await("status shows its step",
                [](const Json& job) { return process_in(job, "trainer-1")["step"] == 10; });
  const Outcome outcome = launch.wait();
  CHECK(cluster.status()["verdict"]["cause"] == "stalled");
  CHECK_THAT(outcome.err, has("misbehave (train.py:") && has("after step 10"));
  check_nothing_left(cluster);
}

TEST_CASE("A Python trainer that runs out of memory is named", "[oom][python]") {
  const MemoryLimit limit(gib);
  need(limit.works(), "the right to make a memory cgroup");
  PythonCluster cluster;
  limit.add(cluster.host(2).init());
  const Outcome outcome = cluster.drover({"launch", cluster.training_job("env.DEED = 'hoard'")});
  CHECK_THAT(check_failure(cluster, outcome, {"out-of-memory", "trainer-1", "host2"}),
             has("a smaller batch"));
}

}  // namespace

}  // namespace drover::testing
