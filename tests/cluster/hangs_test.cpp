// Drills in which nothing dies, and nothing moves.

#include <catch2/generators/catch_generators.hpp>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>

#include "tests/cluster/drill.hpp"

namespace drover::testing {
namespace {

TEST_CASE("A short pause is forgiven, and a process that stays stopped ends the job", "[drill]") {
  const Cluster cluster;
  Program job = cluster.start({"launch", cluster.job_file(endless_training(cluster))});
  await_training(cluster);
  send_signal(cluster, "trainer-1", SIGSTOP);
  const Json paused = cluster.await("the pause is shown", [](const Json& now) {
    return process_in(now, "trainer-1")["state"] == "stopped";
  });
  send_signal(cluster, "trainer-1", SIGCONT);
  const int step = process_in(paused, "trainer-1")["step"];
  cluster.await("training goes on",
                [&](const Json& now) { return process_in(now, "trainer-1")["step"] > step + 10; });

  send_signal(cluster, "sampler-0.0", SIGSTOP);
  CHECK_THAT(check_failure(cluster, job.wait(), {"stopped", "sampler-0.0", "host1"}),
             has("state T for 10"));
}

TEST_CASE("A rank that deadlocks or spins is named, with who waits for it, where and at which step",
          "[drill]") {
  const auto [process, fault] =
      GENERATE(table<std::string, std::string>({{"trainer-1", "deadlock"}, {"trainer-1", "spin"}}));
  const Cluster cluster({.hosts = 3});
  // With one part, the host that has it waits for no server.
  Program job = cluster.start(
      {"launch", cluster.job_file(endless_training(cluster, 1) + preloaded(process, fault) +
                                  "[timeouts]\nstall = '4s'")});
  await_training(cluster);
  send_signal(cluster, process, SIGUSR2);
  if (fault == "deadlock") {
    // Freeze every thread: if the main one froze holding a lock, Gloo's thread would spin on it.
    const pid_t pid = cluster.pid_of(process);
    for (const std::string& thread : list_directory(strf("/proc/{}/task", pid)))
      syscall(SYS_tgkill, pid, std::stoi(thread), SIGUSR2);
  }
  const std::string shown = check_failure(cluster, job.wait(), {"stalled", process, "host2"});
  CHECK_THAT(shown,
             has("in gradient all-reduce #") && has("after step") && has("waiting for trainer-1"));
  CHECK_THAT(shown, has(fault == "spin" ? "running, " : "sleeping, "));
}

TEST_CASE("A stall is followed from trainers through samplers to the server that causes it",
          "[drill]") {
  const Cluster cluster;
  Program job =
      cluster.start({"launch", cluster.job_file(endless_training(cluster) +
                                                "[timeouts]\nstall = '4s'\npaused = 'off'")});
  await_training(cluster);
  send_signal(cluster, "server-1", SIGSTOP);
  CHECK_THAT(check_failure(cluster, job.wait(), {"stalled", "server-1", "host2"}),
             has("trainer-0 on host1: waiting for a batch (sampler-0.0)") &&
                 has("sampler-0.0 on host1: waiting for a reply (server-1)"));
}

TEST_CASE(
    "A user's command that stalls is ended under a duration, and one that reports progress is left "
    "alone",
    "[drill]") {
  const Cluster cluster({.hosts = 3});
  // The sleeps are the slow work: in all they take longer than the limit.
  const Outcome outcome = cluster.drover({"launch", cluster.job_file(shell_job(R"(
      for step in $(seq 12); do sleep 0.5; echo "$step" > "$DROVER_PROGRESS"; done
      [ "$RANK" = 1 ] && exec "$MISBEHAVE" spin
      echo "13 all-reduce" > "$DROVER_PROGRESS"
      exec "$MISBEHAVE" hang)") + "[timeouts]\nstall = '4s'")});
  CHECK_THAT(check_failure(cluster, outcome, {"stalled", "trainer-1", "host2"}),
             has("trainer-1 on host2: after step 12, running") &&
                 has("trainer-0 and trainer-2: all-reduce, after step 13, sleeping"));
}

TEST_CASE("DGL 2315: the client that never arrives is named", "[drill]") {
  const Cluster cluster;
  const std::string file =
      cluster.job_file(endless_training(cluster) + preloaded("sampler-3.0", "never-start") +
                       "[roles]\ntrainers = 2\n[timeouts]\nrendezvous = '6s'");
  CHECK_THAT(cluster.drover({"plan", file}).out,
             has("8 clients = 2 hosts x 2 trainers x (1 + 1 sampler)") &&
                 has("The 1 is the trainer itself"));
  Program job = cluster.start({"launch", file});
  await_output(job, "8 clients");
  eventually("status shows who is missing", [&] {
    return contains(cluster.drover({"status", "last"}).out, "7 of 8 clients arrived");
  });
  CHECK_THAT(
      check_failure(cluster, job.wait(), {"rendezvous", "sampler-3.0", "host2", 3}),
      has("7 of 8 clients arrived; missing sampler-3.0 on host2") && has("sleeping, 0% CPU"));
}

TEST_CASE("Hosts that answer SSH but cannot reach each other are named, with their addresses",
          "[drill]") {
  need_namespaces();
  const Cluster cluster({.hosts = 3});
  cluster.host(3).drop_packets("ip saddr 10.77.0.2");
  CHECK_THAT(
      check_failure(cluster, cluster.drover({"launch", cluster.job_file("command.run = 'true'")}),
                    {"network", {}, "host2", 3}),
      has("host2: cannot reach host3 at 10.77.0.3: no answer") &&
          has("host3: cannot reach host2 at 10.77.0.2") && !has("host1"));
}

TEST_CASE(
    "Pending in loss.backward: an all-reduce that hangs is found by the probe, before any data "
    "loads",
    "[drill]") {
  need_namespaces();
  const Cluster cluster({.hosts = 3});
  // As a link with a wrong MTU does: connections open, and large packets vanish.
  cluster.host(3).drop_packets("ip saddr 10.77.0.2 meta length gt 1000");
  const Outcome outcome = cluster.drover(
      {"launch", cluster.job_file(endless_training(cluster) + "[timeouts]\nrendezvous = '8s'")});
  CHECK_THAT(check_failure(cluster, outcome, {"network", {}, "host2", 3}),
             has("hangs between host2 (10.77.0.2) and host3 (10.77.0.3)"));
}

}  // namespace
}  // namespace drover::testing
