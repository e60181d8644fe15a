// Healthy trainers save their work before they stop, whatever stops them. The timeouts are the
// defaults, under which no checkpoint falls due in the time that these take.

#include <csignal>
#include <set>

#include "tests/cluster/drill.hpp"
#include "tests/harness/gate.hpp"

namespace drover::testing {
namespace {

/// A job that has trained for a while, and has no checkpoint.
struct Unsaved {
  explicit Unsaved(const ClusterOptions& options = {}, const Words& settings = {})
      : cluster(options),
        file(cluster.job_file(endless_training(cluster) + "embedding_dim = 4")),
        launch(cluster.start(launch_with(file, settings))) {
    step = process_in(await_step(0), "trainer-0")["step"];
  }

  Json await_step(int least) const {
    return cluster.await("it has trained", [&](const Json& job) {
      return process_in(job, "trainer-0")["step"] > least &&
             process_in(job, "trainer-1")["step"] > least;
    });
  }

  /// Of the last job's last attempt.
  void check_no_step_is_lost() const {
    const Json job = cluster.await("it has gone on", [](const Json& now) {
      return !now["attempts"].back()["first_step_seconds"].is_null() &&
             (now["attempt"] > 1 || !now["resumed_from"].is_null());
    });
    CHECK(job["attempts"].back()["resumed_step"] >= step);
  }

  void check_resumes() const {
    const Json before = cluster.status()["job"];
    Program again = cluster.start({"launch", file, "--resume", "auto"});
    eventually("it is resumed",
               [&] { return cluster.status()["job"] != before || !again.running(); });
    INFO(again.err());
    check_no_step_is_lost();
    again.signal(SIGINT);
    CHECK(again.wait().code == 130);
    await_nothing_left(cluster);
  }

  void set_launcher_link(bool up) const {
    cluster.hub().ip(strf("address {} 10.77.0.254/24 dev hub", up ? "add" : "del"));
  }

  Cluster cluster;
  std::string file;
  Program launch;
  int step = 0;
};

void let_pass(Duration outage) {
  const Instant mended = Clock::now() + outage;
  eventually("the outage is over", [&] { return Clock::now() >= mended; });
}

TEST_CASE("A terminal that is closed leaves a checkpoint, however often it sends SIGHUP",
          "[drill]") {
  Unsaved job;
  eventually("the launcher has exited", [&] {
    if (job.launch.running()) job.launch.signal(SIGHUP);
    return !job.launch.running();
  });
  CHECK(job.launch.wait().code == 130);
  CHECK(job.cluster.status()["checkpoint"]["directory"].get<std::string>().starts_with(
      "~/.local/state/drover/checkpoints/"));
  remove_tree(job.cluster.files().path("home/.cache"));
  job.check_resumes();
}

TEST_CASE("When the launcher is killed the hosts write a checkpoint among themselves", "[drill]") {
  Unsaved job(every_transport());
  job.launch.signal(SIGKILL);
  job.launch.wait();
  CHECK_THAT(job.cluster.drover({"wait", "last"}).err, has("was lost") && has("--resume"));
  job.check_resumes();
}

TEST_CASE("So they do when the launcher is suspended or cut off, or one connection is lost",
          "[drill]") {
  need_namespaces();
  Unsaved job;
  SECTION("Suspended") {
    job.launch.signal(SIGSTOP);
    eventually("the hosts have cleaned up", [&] {
      return job.cluster.host(1).processes().empty() && job.cluster.host(2).processes().empty();
    });
    job.launch.signal(SIGCONT);
    CHECK_THAT(job.launch.wait().err, has("lost touch with the launcher") && has("(from step "));
  }
  SECTION("Suspended, and then swept by kill") {
    job.launch.signal(SIGSTOP);
    CHECK(job.cluster.drover({"kill", "last"}).code == 0);
    job.launch.signal(SIGKILL);
    job.launch.wait();
  }
  SECTION("Cut off") {
    job.set_launcher_link(false);
    CHECK_THAT(job.launch.wait().err, has("the launcher's own link") && has("--resume") &&
                                          !has("nothing is left running"));
    await_nothing_left(job.cluster);
    job.set_launcher_link(true);
  }
  SECTION("The connection to rank 0's host breaks") {
    break_connections(job.cluster.host(1));
    CHECK_THAT(check_failure(job.cluster, job.launch.wait(), {"host-lost", {}, "host1"}),
               has("(from step "));
  }
  SECTION("A supervisor's keeper is killed") {
    kill(job.cluster.supervisor_pids(2)[0], SIGKILL);
    CHECK_THAT(check_failure(job.cluster, job.launch.wait(), {"supervisor-lost", {}, "host2"}),
               has("(from step "));
  }
  job.check_resumes();
}

TEST_CASE("An outage of 25 s costs one restart, and with the launcher's link no work",
          "[drill][long]") {
  need_namespaces();
  Unsaved own_link({}, {"job.restarts=1"});
  Unsaved one_host({}, {"job.restarts=1"});
  own_link.set_launcher_link(false);
  one_host.cluster.host(2).set_link(false);
  let_pass(25s);
  for (Unsaved* job : {&own_link, &one_host}) await_output(job->launch, "waiting up to ");
  own_link.set_launcher_link(true);
  one_host.cluster.host(2).set_link(true);

  own_link.check_no_step_is_lost();
  for (Unsaved* job : {&own_link, &one_host}) {
    job->cluster.await("it trains again", [](const Json& now) {
      return now["attempt"] > 1 && !now["attempts"].back()["first_step_seconds"].is_null();
    });
    job->launch.signal(SIGINT);
    CHECK(job->launch.wait().code == 130);
    await_nothing_left(job->cluster);
  }
}

TEST_CASE("With longer timeouts, an outage of 30 s costs nothing", "[drill][long]") {
  need_namespaces();
  Unsaved job({}, {"timeouts.host=3m", "timeouts.stall=3m"});
  // The server's replies are on their way when the link goes, as its clients' requests still
  // arrive.
  job.cluster.host(1).drop_packets("ip saddr 10.77.0.2");
  let_pass(30s);
  job.cluster.host(1).shell("nft flush ruleset");
  job.await_step(process_in(job.cluster.status(), "trainer-0")["step"].get<int>() + 100);
  job.launch.signal(SIGINT);
  CHECK(job.launch.wait().code == 130);
}

TEST_CASE("Of several jobs that resume one job at once, only one runs") {
  Unsaved job({.transport = "local"});
  job.launch.signal(SIGINT);
  job.launch.wait();
  std::vector<Program> rivals;
  rivals.reserve(4);
  for (int count = 0; count < 4; ++count) {
    rivals.push_back(job.cluster.start({"launch", job.file, "--resume", "auto"}));
  }
  eventually("all but one are refused",
             [&] { return std::ranges::count_if(rivals, &Program::running) <= 1; });
  eventually("that one is recorded",
             [&] { return !job.cluster.status()["resumed_from"].is_null(); });
  job.check_no_step_is_lost();
  CHECK(job.cluster.drover({"kill", "last"}).code == 0);
  std::multiset<int> codes;
  for (Program& rival : rivals) codes.insert(rival.wait().code);
  CHECK(codes == std::multiset{2, 2, 2, 130});
}

TEST_CASE("A job whose checkpoints are under the scratch directory is resumed from there") {
  Unsaved job({}, {"cluster.scratch=~/.cache/drover"});
  job.launch.signal(SIGINT);
  job.launch.wait();
  CHECK(list_directory(job.cluster.files().path("home/.cache/drover/checkpoints")).size() == 1);
  job.check_resumes();
}

}  // namespace
}  // namespace drover::testing
