#include <catch2/generators/catch_generators.hpp>
#include <nlohmann/json.hpp>

#include <csignal>
#include <set>

#include "base/text.hpp"
#include "tests/cluster/drill.hpp"
#include "tests/harness/chaos.hpp"

namespace drover::testing {
namespace {

/// A job that trains embeddings until it is stopped. A test then lets it finish a little later, and
/// compares it with an undisturbed job of that length.
struct Endless {
  explicit Endless(const ClusterOptions& options = {}, const std::string& cluster_keys = "")
      : cluster(options),
        file(cluster.job_file(short_training(small_graph(cluster, 4)) + "embedding_dim = 8",
                              cluster_keys)) {
    make_directories(cluster.files().path("checkpoints"));
  }

  Words arguments(const Words& settings, const std::string& resume = "") const {
    return launch_with(file,
                       Words{"job.checkpoint_dir=checkpoints", "train.epochs=1000000"} + settings) +
           (resume.empty() ? Words() : Words{"--resume", resume});
  }

  Program start(const Words& settings = {}, const std::string& resume = "") const {
    const Json before = cluster.status()["job"];
    Program job = cluster.start(arguments(settings, resume));
    eventually("the job is recorded",
               [&] { return cluster.status()["job"] != before || !job.running(); });
    await_step(1, 20);
    return job;
  }

  void await_step(int attempt, int step) const {
    cluster.await("the attempt has come that far", [&](const Json& job) {
      return job["attempt"] == attempt && !job["attempts"].back()["first_step_seconds"].is_null() &&
             process_in(job, "trainer-0")["step"] > step;
    });
  }

  /// Returns the status.
  Json stop(Program job) const {
    job.signal(SIGINT);
    const Outcome outcome = job.wait();
    INFO(outcome.err);
    REQUIRE(outcome.code == 130);
    return cluster.status();
  }

  /// Returns what the resumed job printed.
  std::string check_resumes(const Words& settings = {}) const {
    const Json stopped = cluster.status();
    const Words length{strf("train.epochs={}", stopped["epoch"].get<int>() + 3)};
    const Outcome outcome = cluster.drover(arguments(settings + length, "last"));
    check_success(cluster, outcome);
    const Json resumed = cluster.status();
    CHECK(resumed["resumed_from"] == stopped["job"]);
    CHECK(resumed["attempts"][0]["resumed_step"] > 0);
    const Json undisturbed = train(cluster, file, length + Words{"cluster.hosts=host[1-2]"});
    for (const char* key : {"weights_digest", "valid", "test", "best_epoch"}) {
      CHECK(resumed["result"][key] == undisturbed[key]);
    }
    CHECK(resumed["result"]["epoch_seconds"].size() == undisturbed["epoch_seconds"].size());
    return outcome.err;
  }

  /// The last job's, the oldest first.
  std::vector<fs::path> checkpoints() const {
    const fs::path store = cluster.status()["checkpoint"]["directory"].get<std::string>();
    std::map<int, fs::path> by_serial;
    for (const std::string& name : list_directory(store)) {
      by_serial[std::stoi(name.substr(name.find('.') + 1))] = store / name;
    }
    std::vector<fs::path> all;
    all.reserve(by_serial.size());
    for (const auto& [serial, path] : by_serial) all.push_back(path);
    return all;
  }

  void give_hosts_own_disks(int hosts, const std::string& size = "64m") const {
    for (int host = 1; host <= hosts; ++host) {
      cluster.host(host).shell(
          strf("mount -t tmpfs -o size={} own {}", size, cluster.files().path("checkpoints")));
    }
  }

  Cluster cluster;
  std::string file;
};

TEST_CASE("A graceful stop writes a checkpoint, from which the job goes on to the same weights") {
  const Endless job;
  Program launch = job.start();
  SECTION("Ctrl-C") {
    launch.signal(SIGINT);
  }
  SECTION("drover kill") {
    CHECK(job.cluster.drover({"kill", "last"}).code == 0);
  }
  SECTION("SIGTERM to every process, as a scheduler sends it") {
    // All are found first, since a checkpoint takes less time than the search.
    for (const auto& pids :
         {job.cluster.supervisor_pids(1), job.cluster.supervisor_pids(2), {launch.pid()}}) {
      for (const pid_t pid : pids) kill(pid, SIGTERM);
    }
  }
  const Outcome outcome = launch.wait();
  CHECK(outcome.code == 130);
  CHECK_THAT(outcome.err, has("wrote a checkpoint of step") && has("--resume job-"));
  check_nothing_left(job.cluster);
  const Json stopped = job.cluster.status();
  CHECK(stopped["checkpoint"]["step"] == process_in(stopped, "trainer-1")["step"]);
  job.check_resumes();
}

TEST_CASE(
    "Without embeddings too, SIGUSR1 and the clock ask for checkpoints, of which two are kept") {
  const Endless job;
  Program launch = job.start({"train.embedding_dim=0"});
  CHECK(job.cluster.status()["checkpoint"].is_null());
  launch.signal(SIGUSR1);
  await_output(launch, "wrote a checkpoint of step");
  job.stop(std::move(launch));
  CHECK(job.checkpoints().size() == 2);

  Program again = job.start({"train.embedding_dim=0", "train.checkpoint_every=20ms"}, "auto");
  std::set<Json> steps;
  job.cluster.await("several are written", [&](const Json& now) {
    steps.insert(now["checkpoint"]["step"]);
    return steps.size() > 4;
  });
  const Json stopped = job.stop(std::move(again));
  CHECK(job.checkpoints().size() == 2);
  CHECK(list_directory(job.cluster.files().path("checkpoints")) == Words{stopped["resumed_from"]});
}

TEST_CASE("A restart goes on from the last checkpoint over the open connections", "[drill]") {
  const Endless job;
  Program launch = job.start({"job.restarts=2", "train.checkpoint_steps=7"});
  const auto supervisors = job.cluster.supervisor_pids(2);
  send_signal(job.cluster, "server-1", SIGKILL);
  job.await_step(2, 30);
  CHECK(job.cluster.supervisor_pids(2) == supervisors);
  CHECK_THAT(job.cluster.drover({"status", "last"}).out,
             has("ATTEMPT") && has("signal: server-1 on host2 was killed by SIGKILL"));
  const Json stopped = job.stop(std::move(launch));
  CHECK(stopped["attempts"][0]["verdict"]["process"] == "server-1");
  CHECK(stopped["attempts"][1]["resumed_step"].get<int>() % 7 == 0);
  CHECK(stopped["attempts"][1]["verdict"].is_null());
  job.check_resumes();
}

TEST_CASE("Whatever is killed, and whenever, the job ends with the same weights", "[drill]") {
  need_namespaces();
  Chaos chaos;
  for (unsigned seed = 0; seed < Chaos::kinds; ++seed) {
    const Chaos::Round round = chaos.run(seed);
    INFO(join(round.blows, ", then "));
    CHECK(round.failure == "");  // NOLINT(readability-container-size-empty): it is to be shown.
  }
}

TEST_CASE("A lost host's work moves to a spare, unless its embeddings were only on its disk",
          "[drill]") {
  need_namespaces();
  const Endless job({.hosts = 3}, "hosts = ['host[1-2]']\nspares = ['host3']");
  job.give_hosts_own_disks(3);
  const bool embeddings = GENERATE(false, true);
  Program launch = job.start({"job.restarts=3", "train.checkpoint_steps=7", "timeouts.host=5s",
                              embeddings ? "train.embedding_dim=8" : "train.embedding_dim=0"});
  job.cluster.host(1).set_link(false);
  if (embeddings) {
    const Outcome outcome = launch.wait();
    CHECK(outcome.code == 1);
    CHECK(job.cluster.status()["verdict"]["cause"] == "host-lost");
    CHECK_THAT(outcome.err,
               has("the embeddings of part 0 were only on the disk of host1") &&
                   has("set job.checkpoint_dir to a directory that all hosts and spares share"));
  } else {
    job.await_step(2, 20);
    const Json stopped = job.stop(std::move(launch));
    CHECK(process_in(stopped, "trainer-0")["host"] == "host3");
    CHECK(stopped["attempts"][1]["resumed_step"] > 0);
  }
  job.cluster.host(1).set_link(true);
  CHECK(job.cluster.drover({"kill", "last"}).code == 0);
  check_nothing_left(job.cluster);
}

TEST_CASE("With cluster.min_hosts, the hosts that remain take over a lost one's parts", "[drill]") {
  need_namespaces();
  const Endless job({.hosts = 3}, "hosts = ['host[1-3]']\nmin_hosts = 2");
  Program launch = job.start({"job.restarts=1", "train.checkpoint_steps=7", "timeouts.host=5s"});
  job.cluster.host(1).set_link(false);
  job.await_step(2, 20);
  CHECK_THAT(launch.err(), has("without host1"));
  const Json stopped = job.stop(std::move(launch));
  CHECK(stopped["hosts"].size() == 2);
  CHECK(process_in(stopped, "trainer-0")["host"] == "host2");
  CHECK(stopped["attempts"][1]["resumed_step"] > 0);
  job.cluster.host(1).set_link(true);
  CHECK(job.cluster.drover({"kill", "last"}).code == 0);
  check_nothing_left(job.cluster);
}

TEST_CASE("A job resumes on other or fewer hosts, which pass on what only their own disks hold") {
  need_namespaces();
  const Endless job;
  SECTION("Own disks, and the parts change places") {
    job.give_hosts_own_disks(2);
    job.stop(job.start());
    job.check_resumes({"cluster.hosts=['host2', 'host1']"});
  }
  SECTION("One host with both ranks") {
    job.stop(job.start());
    job.check_resumes({"cluster.hosts=host2", "roles.trainers=2"});
  }
  SECTION("One rank") {
    const Words length{strf("train.epochs={}", job.stop(job.start())["epoch"].get<int>() + 3)};
    check_success(job.cluster,
                  job.cluster.drover(job.arguments(length + Words{"cluster.hosts=host2"}, "last")));
    CHECK(job.cluster.status()["result"]["test"] > 0.9);
  }
}

TEST_CASE(
    "With another eval_fanout, the best model is scored again, and training goes on as it was") {
  const Endless job;
  const auto train = [&](const Words& settings, const std::string& resume = "") {
    const Words rare{"train.eval_every=2"};
    check_success(job.cluster, job.cluster.drover(job.arguments(rare + settings, resume)));
    return job.cluster.status();
  };
  const auto last_checkpoint = [&](const Json& status) {
    const fs::path store =
        job.cluster.files().path("checkpoints/" + status["job"].get<std::string>());
    const fs::path newest = store / list_directory(store).back();
    return Json::parse(read_file(newest / "checkpoint.json"))["files"];
  };
  // With so large a rate, the scores go up and down, and the best epoch is not the last.
  const Words rough{"train.lr=0.5", "train.eval_fanout=[1,1]", "train.patience=1"};
  const Json first = train(rough);
  REQUIRE(first["result"]["best_epoch"] < first["epoch"]);

  const Json second =
      train(rough + Words{"train.eval_fanout=[-1,-1]"}, first["job"].get<std::string>());
  CHECK(second["result"]["best_epoch"] == first["result"]["best_epoch"]);
  CHECK(second["result"]["weights_digest"] == first["result"]["weights_digest"]);
  CHECK(second["result"]["test"] != first["result"]["test"]);
  check_success(job.cluster, job.cluster.drover({"predict", job.file, "--model",
                                                 second["job"].get<std::string>()}));
  CHECK(job.cluster.status()["result"]["test"] == second["result"]["test"]);

  // An epoch more leaves the same embeddings, whether or not the best ones were scored meanwhile.
  const Words more{"train.patience=0", strf("train.epochs={}", first["epoch"].get<int>() + 1)};
  const auto embeddings_after = [&](const std::string& fanout) {
    const Json files = last_checkpoint(train(rough + more + Words{"train.eval_fanout=" + fanout},
                                             first["job"].get<std::string>()));
    Words hashes;
    for (const Json& file : files) {
      if (file["name"].get<std::string>().starts_with("embeddings-"))
        hashes.push_back(file["hash"]);
    }
    REQUIRE(hashes.size() == 4);
    return hashes;
  };
  CHECK(embeddings_after("[-1,-1]") == embeddings_after("[1,1]"));
}

TEST_CASE("A damaged checkpoint gives way to the one before, with a warning that names the file") {
  const Endless job;
  job.stop(job.start({"train.checkpoint_steps=13"}));
  const std::vector<fs::path> kept = job.checkpoints();
  REQUIRE(kept.size() == 2);
  const auto damage = [](const fs::path& file) {
    std::string bytes = read_file(file);
    bytes[bytes.size() / 2] ^= 1;
    write_file(file, bytes);
  };
  for (const char* name : {"checkpoint.json", "model.safetensors", "embeddings-3.safetensors",
                           "best-embeddings-0.safetensors"}) {
    SECTION(name) {
      damage(kept[1] / name);
      CHECK_THAT(job.check_resumes(),
                 has("warning: the checkpoint") && has((kept[1] / name).native() + " is damaged"));
    }
  }
  SECTION("Both") {
    fs::resize_file(kept[0] / "embeddings-1.safetensors", 100);
    fs::remove(kept[1] / "embeddings-2.safetensors");
    const Outcome outcome = job.cluster.drover(job.arguments({"job.restarts=3"}, "last"));
    CHECK(outcome.code == 3);
    CHECK_THAT(outcome.err, has("is cut short") && has("is missing") && !has("restart 1"));
  }
}

TEST_CASE("A full disk costs a checkpoint, and neither the last good one nor the job", "[drill]") {
  need_namespaces();
  const Endless job;
  SECTION("Preflight finds no room") {
    job.give_hosts_own_disks(2, "256k");
    CHECK_THAT(check_failure(job.cluster, job.cluster.drover(job.arguments({})),
                             {"preflight", {}, "host1", 3}),
               has("three checkpoints need") && has("256 KiB free"));
  }
  SECTION("It fills later") {
    job.give_hosts_own_disks(2, "4m");
    Program launch = job.start();
    launch.signal(SIGUSR1);
    await_output(launch, "wrote a checkpoint");
    const std::string filler = job.cluster.files().path("checkpoints/filler");
    job.cluster.host(2).shell(strf("cat /dev/zero > {} || true", filler));
    launch.signal(SIGUSR1);
    await_output(launch, "was given up, and any earlier ones are kept: on host2");
    CHECK_THAT(job.stop(std::move(launch))["warnings"].dump(),
               has("no last checkpoint was written") && has("no space left on device"));
    job.cluster.host(2).shell("rm " + filler);
    job.check_resumes();
  }
}

TEST_CASE("A changed graph or model is not resumed, and auto takes only the same unfinished job") {
  const Endless job;
  Program launch = job.start();
  CHECK_THAT(job.cluster.drover(job.arguments({}, "auto")).err, has("is still running"));
  const Json stopped = job.stop(std::move(launch));
  const auto refusal = [&](const std::string& setting) {
    const Outcome outcome = job.cluster.drover(job.arguments({setting}, "last"));
    CHECK(outcome.code == 2);
    return outcome.err;
  };
  CHECK_THAT(refusal("train.hidden=8"), has("train.hidden was 16, and is 8"));
  CHECK_THAT(refusal("graph.path=" + small_graph(job.cluster, 2)), has("the graph's id was"));

  for (int run = 0; run < 2; ++run) {
    check_success(job.cluster, job.cluster.drover(job.arguments({"train.epochs=1"}, "auto")));
    CHECK(job.cluster.status()["resumed_from"].is_null());
  }
  const Json again = job.stop(job.start({}, "auto"));
  CHECK(again["resumed_from"] == stopped["job"]);
  CHECK(again["attempts"][0]["resumed_step"] == stopped["checkpoint"]["step"]);
}

TEST_CASE("New checkpoints are the newest, also after those of a job whose record is gone") {
  const Endless job;
  job.stop(job.start());
  const std::string second = job.stop(job.start({"train.checkpoint_steps=3"}, "auto"))["job"];
  remove_tree(job.cluster.files().path("state/jobs/" + second));
  const Json third = job.stop(job.start({}, "auto"));
  const Json fourth = job.stop(job.start({}, "auto"));
  CHECK(fourth["attempts"][0]["resumed_step"] == third["checkpoint"]["step"]);
}

TEST_CASE("A command restarts with its count and its directory, over every transport") {
  const Cluster cluster(every_transport());
  const std::string file =
      cluster.job_file("job = {restarts = 5, setup = 'echo >> set-up'}\n" + shell_job(R"(
      [ "$RANK" = 1 ] || exit 0
      echo "$TORCHELASTIC_RESTART_COUNT/$TORCHELASTIC_MAX_RESTARTS" >> "$DROVER_JOB_DIR/tries"
      [ "$TORCHELASTIC_RESTART_COUNT" = "$LUCKY" ] && xargs < "$DROVER_JOB_DIR/tries")"));
  const Outcome lucky = cluster.drover(launch_with(file, {"env.LUCKY=2"}));
  check_success(cluster, lucky);
  CHECK_THAT(lucky.out, has("0/5 1/5 2/5"));
  CHECK(read_file(cluster.files().path("set-up")).size() == 2);

  CHECK_THAT(check_failure(cluster, cluster.drover(launch_with(file, {"env.LUCKY=5"})),
                           {"exit", "trainer-1", "host2"}),
             has("3 attempts in a row failed this way"));
  const std::string unlucky = cluster.status()["job"];
  const auto resume = [&](const std::string& job) {
    return cluster.drover(launch_with(file, {"env.LUCKY=0"}) + Words{"--resume", job});
  };
  CHECK_THAT(resume("auto").err, has("starting afresh"));
  CHECK_THAT(resume(unlucky).out, has("0/5 1/5 2/5 0/5"));
}

TEST_CASE("The command to resume repeats --set, and predictions and clean hide no job from it") {
  const Cluster cluster({.transport = "local"});
  const std::string file = cluster.job_file(short_training(small_graph(cluster, 2)));
  Program launch = cluster.start(
      launch_with(file, {"train.epochs=100000", "train.fanout=[3, 3]", "env.TOKEN=hush"}));
  await_training(cluster);
  launch.signal(SIGINT);
  CHECK_THAT(launch.wait().err,
             has("--set 'train.fanout=[3, 3]'") && has("env.TOKEN=...") && !has("hush"));
  CHECK_THAT(cluster.drover({"predict", file, "--model", "last"}).err, has("resume it"));
  CHECK_THAT(cluster.drover(launch_with(file, {"env.TOKEN=..."})).err, has("give it again"));
  const std::string draft = cluster.files().write(
      strf("out/.{}.draft/model.safetensors", cluster.status()["job"].get<std::string>()), "half");
  CHECK(cluster.drover({"kill", "last"}).code == 0);
  CHECK_FALSE(path_exists(draft));

  train(cluster, file);
  const std::string job = cluster.status()["job"];
  CHECK(cluster.drover({"predict", file, "--model", job}).code == 0);
  CHECK(cluster.drover({"launch", file, "--set", "train.epochs=4", "--resume", "last"}).code == 0);
  CHECK(cluster.status()["resumed_from"] == job);
  CHECK_THAT(cluster.drover({"clean", job, "--yes"}).out,
             has("the checkpoints of " + job + " stay") && has("removed 1 job"));
  CHECK(cluster.drover({"predict", file, "--model", job}).code == 0);
  CHECK(cluster.drover({"clean", "--older-than", "0", "--yes"}).code == 0);
  CHECK(list_directory(cluster.files().path("state/jobs")).empty());
}

}  // namespace
}  // namespace drover::testing
