// Users' own commands that hang, and healthy ones that only look so, under the default timeouts.
// Each takes minutes in which it does nothing, so a test runs many of them side by side.

#include <csignal>
#include <map>

#include "tests/cluster/dgl_cluster.hpp"
#include "tests/harness/python.hpp"

namespace drover::testing {
namespace {

/// Call once jobs that began to hang at the same time have been ended. The time that it lets pass
/// is the margin by which the healthy ones outlast those.
void check_outlasting(const std::vector<Program*>& jobs) {
  const Instant end = Clock::now() + 20s;
  eventually("they have been quiet for longer", [&] { return Clock::now() >= end; });
  for (Program* job : jobs) {
    INFO(job->err());
    REQUIRE(job->running());
  }
}

/// Jobs on one cluster, each named for the function of its script that it runs.
class SideBySide {
 public:
  SideBySide(const Cluster& cluster, std::string script)
      : cluster_(cluster), script_(std::move(script)) {}

  Program& start(const std::string& name, const std::string& python, const Words& settings = {}) {
    const std::string file = cluster_.files().path(name + ".toml");
    fs::rename(cluster_.job_file(strf("command.run = '{} {} {} | cat'", python, script_, name)),
               file);
    return jobs_.emplace(name, cluster_.start(launch_with(file, settings))).first->second;
  }

  /// Returns what the launcher printed last.
  std::string check_stalled(const std::string& name) {
    const Outcome outcome = jobs_.extract(name).mapped().wait();
    INFO(name << ": " << outcome.err);
    CHECK(outcome.code == 1);
    CHECK(cluster_.status(name)["verdict"]["cause"] == "stalled");
    return outcome.err.substr(outcome.err.rfind("\njob ") + 1);
  }

  void check_the_rest_finish() {
    std::vector<Program*> quiet;
    quiet.reserve(jobs_.size());
    for (auto& [name, job] : jobs_) quiet.push_back(&job);
    check_outlasting(quiet);
    cluster_.files().write("release", "");
    for (auto& [name, job] : jobs_) {
      const Outcome outcome = job.wait();
      INFO(name << ": " << outcome.err);
      CHECK(outcome.code == 0);
    }
  }

 private:
  const Cluster& cluster_;
  std::string script_;
  std::map<std::string, Program> jobs_;
};

/// The hosts still answer the launcher.
void drop_data(const Cluster& cluster) {
  cluster.host(2).drop_packets("ip saddr 10.77.0.1");
  cluster.host(1).drop_packets("ip saddr 10.77.0.2");
}

TEST_CASE("Commands that wait for one another are ended, and quiet ones that are healthy are not",
          "[drill][long]") {
  need_namespaces();
  const Cluster cluster;
  const std::string script = source_path("tests/faults/waits.py");
  Program service({.argv = {"nsenter", "--target", std::to_string(cluster.host(2).init()), "--net",
                            "env", "RANK=0", "python3", script, "serve_slowly"},
                   .directory = cluster.files().path()});
  SideBySide jobs(cluster, script);
  jobs.start("both_recv", "python3 -I");  // Which ignores the hook.
  for (const char* name :
       {"worker_awaits_work", "worker_is_gone", "spins_on_queue", "pass_time", "sleeps_on_event",
        "computes", "slow_worker", "slow_thread", "slow_service", "slow_reader", "catches",
        "polls_through_queue", "slow_native_thread"}) {
    jobs.start(name, "python3");
  }
  CHECK_THAT(jobs.check_stalled("both_recv"),
             has("deadlock") && has("trainer-0 and trainer-1: waiting on a socket"));
  for (const char* name : {"worker_awaits_work", "worker_is_gone", "spins_on_queue"}) {
    CHECK_THAT(jobs.check_stalled(name),
               has("trainer-1 on host2: waiting on a queue") && has(strf("{} (waits.py:", name)));
  }
  CHECK_THAT(cluster.status("slow_thread")["warnings"].dump(),
             has("no proof of a hang") && has("slow_thread (waits.py:"));
  jobs.check_the_rest_finish();
  check_nothing_left(cluster);
}

TEST_CASE("An exception whose exit handler waits for a peer is the verdict", "[drill]") {
  const Cluster cluster;
  const std::string file = cluster.job_file(strf("command.run = 'python3 {} raises | cat'",
                                                 source_path("tests/faults/waits.py").native()));
  const std::string shown =
      check_failure(cluster, cluster.drover({"launch", file}), {"exit", "trainer-1", "host2"});
  CHECK_THAT(
      std::string(lines(shown)[0]),
      has("trainer-1 on host2 failed: ValueError: a bad batch") && !has("\x1b") && !has("second"));
  CHECK_THAT(shown, has("exiting, and waiting on a socket") && has("Traceback"));
}

TEST_CASE("Such an exception keeps NCCL's cause, which is not on its first line") {
  const Cluster cluster;
  const std::string file = cluster.job_file(strf("command.run = 'python3 {} raises_in_nccl'",
                                                 source_path("tests/faults/waits.py").native()));
  CHECK_THAT(
      check_failure(cluster, cluster.drover({"launch", file}), {"device", "trainer-1", "host2"}),
      has("NCCL error in: x: Duplicate GPU detected") && has("a GPU of its own"));
}

TEST_CASE("The hook runs the user's own sitecustomize, and is left out when stall is off") {
  const Cluster cluster({.hosts = 1});
  cluster.files().write("own/sitecustomize.py", "MARK = 'the own one ran'\n");
  const std::string file = cluster.job_file(R"(
      env.PYTHONPATH = 'own'
      command.run = ['python3', 'show.py'])");
  cluster.files().write("show.py", R"(
import os, sitecustomize, sys, threading
print(sitecustomize.MARK, threading.active_count(), [p for p in sys.path if "/jobs/" in p])
print("path", os.environ["PYTHONPATH"]))");
  for (const bool off : {false, true}) {
    const Outcome outcome =
        cluster.drover(launch_with(file, {off ? "timeouts.stall=off" : "timeouts.stall=auto"}));
    check_success(cluster, outcome);
    CHECK_THAT(outcome.out, has("the own one ran 1 []") && has(off ? "path own" : "/python:own"));
  }
}

TEST_CASE("SIGUSR1 and SIGUSR2 reach the trainers that handle them, and kill nobody", "[drill]") {
  const Cluster cluster;
  cluster.files().write("handler.py", R"(
import os, signal, time
for number in (signal.SIGUSR1, signal.SIGUSR2) if os.environ["RANK"] == "0" else ():
    signal.signal(number, lambda got, _: print("got", signal.Signals(got).name))
print("ready")
time.sleep(300))");
  Program job = cluster.start(
      {"launch", cluster.job_file("command.run = 'trap true EXIT; python3 handler.py'")});
  for (const char* line : {"[trainer-0] ready", "[trainer-1] ready"}) await_output(job, line);
  await_running(cluster);
  for (const int signal : {SIGUSR1, SIGUSR2}) {
    job.signal(signal);
    await_output(job, "[trainer-0] got " + signal_name(signal));
    await_output(job, signal_name(signal) + " was not sent to trainer-1");
  }
  job.signal(SIGINT);
  CHECK(job.wait().code == 130);
}

TEST_CASE(
    "Gloo's deadlocks and dead links are ended, and ranks at a barrier for a slow one are not",
    "[dgl][drill][long]") {
  const std::string interpreter = python();
  const std::string script = source_path("tests/dgl/waits.py");
  const Cluster cut;
  hasten_imports(cut.files());
  SideBySide alone(cut, script);
  await_output(alone.start("trains", interpreter), "[trainer-1] training");
  drop_data(cut);
  const Cluster cluster;
  hasten_imports(cluster.files());
  SideBySide jobs(cluster, script);
  for (const char* name :
       {"crossed_groups", "recv_and_spin", "sleeps", "slow_loader", "holds_a_device"}) {
    jobs.start(name, interpreter);
  }
  CHECK_THAT(alone.check_stalled("trains"),
             has("has had no answer from host") && has("stayed unacknowledged"));
  CHECK_THAT(jobs.check_stalled("crossed_groups"),
             has("trainer-0 and trainer-1: waiting in a collective") && has("backward (") &&
                 has("barrier (distributed_c10d.py"));
  CHECK_THAT(jobs.check_stalled("recv_and_spin"), has("waiting for a peer in send or recv"));
  jobs.check_the_rest_finish();
  check_nothing_left(cluster);
  check_nothing_left(cut);
}

TEST_CASE("A DistDGL rank that raises is the verdict, though it waits in DGL's exit barrier",
          "[dgl][drill]") {
  const DglCluster cluster;
  SECTION("With a sampler") {
    Program job = cluster.start_training({"--num_samplers", "1"});
    cluster.files().write("my work/trouble", "raise");
    const std::string shown =
        check_failure(cluster, job.wait(), {"exit", "trainer-1", "10.77.0.2"});
    CHECK_THAT(std::string(lines(shown)[0]),
               has("trainer-1 on 10.77.0.2 failed: ValueError: a bad batch"));
  }
  SECTION("And the job restarts") {
    cluster.files().write("my work/trouble", "raise");
    const Outcome outcome = cluster.run({"--set", "job.restarts=1"});
    check_success(cluster, outcome);
    CHECK_THAT(outcome.err, has("attempt 1 failed: trainer-1 on 10.77.0.2 failed: ValueError"));
  }
}

TEST_CASE(
    "DistDGL is ended when a trainer and its sampler wait for each other, or its link is dead, "
    "and not when a sampler is slow",
    "[dgl][drill][long]") {
  const DglCluster slow;
  Program healthy = slow.start_training({"--num_samplers", "1"});
  slow.files().write("my work/trouble", "slow sampler");
  const DglCluster stuck;
  Program deadlocked = stuck.start_training({"--num_samplers", "1"});
  stuck.files().write("my work/trouble", "sampler awaits trainer");
  const DglCluster cut;
  Program unanswered = cut.start_training();
  drop_data(cut);

  CHECK_THAT(check_failure(stuck, deadlocked.wait(), {"stalled", "trainer-1", "10.77.0.2"}),
             has("trainer-1 on 10.77.0.2: waiting on a queue") &&
                 has("trainer-0 on 10.77.0.1: waiting in a collective") &&
                 has("sample_blocks (train.py:"));
  CHECK_THAT(unanswered.wait().err, has("has had no answer from 10.77.0."));
  CHECK(cut.status()["verdict"]["cause"] == "stalled");
  check_nothing_left(cut);

  check_outlasting({&healthy});
  const size_t printed = healthy.out().size();
  remove_tree(slow.files().path("my work/trouble"));
  eventually("it trains on", [&] { return contains(healthy.out().substr(printed), "accuracy"); });
  healthy.signal(SIGINT);
  CHECK(healthy.wait().code == 130);
}

}  // namespace
}  // namespace drover::testing
