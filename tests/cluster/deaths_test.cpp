// Drills in which a process dies.

#include <catch2/generators/catch_generators.hpp>

#include <csignal>

#include "tests/cluster/drill.hpp"
#include "tests/harness/memory_limit.hpp"

namespace drover::testing {
namespace {

Outcome launch(const Cluster& cluster, const std::string& body) {
  return cluster.drover({"launch", cluster.job_file(body)});
}

TEST_CASE(
    "A runtime process that is killed, crashes or exits is named, and not the peers that lost it",
    "[drill]") {
  const auto [process, signal] = GENERATE(table<std::string, int>({{"trainer-1", SIGKILL},
                                                                   {"server-1", SIGKILL},
                                                                   {"sampler-1.0", SIGKILL},
                                                                   {"trainer-1", SIGSEGV},
                                                                   {"server-1", SIGUSR2}}));
  const Cluster cluster;
  Program job = cluster.start(
      {"launch", cluster.job_file(endless_training(cluster) + preloaded(process, "exit"))});
  await_training(cluster);
  send_signal(cluster, process, signal);
  if (signal == SIGUSR2) {
    CHECK_THAT(check_failure(cluster, job.wait(), {"exit", process, "host2"}),
               has("exited with code 7: fatal: the disk controller is on fire"));
  } else {
    CHECK_THAT(check_failure(cluster, job.wait(), {"signal", process, "host2"}),
               has("was killed by " + signal_name(signal)));
    CHECK(process_in(cluster.status(), process)["signal"] == signal_name(signal));
  }
}

TEST_CASE("A Python rank's whole traceback is quoted, and not its peer's broken connection",
          "[drill]") {
  const Cluster cluster;
  cluster.files().write("train.py", R"(
import os, socket, time
meeting = (os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"]))
def descend(depth):
    return descend(depth - 1) if depth else [][3]
if os.environ["RANK"] == "0":
    server = socket.create_server(meeting)
    open("listening", "w").close()
    if not server.accept()[0].recv(1):
        raise RuntimeError("Connection closed by peer")
while not os.path.exists("listening"):
    time.sleep(0.01)
peer = socket.create_connection(meeting)
descend(2)
)");
  CHECK_THAT(check_failure(cluster, launch(cluster, "command.run = ['python3', 'train.py']"),
                           {"exit", "trainer-1", "host2"}),
             has("IndexError: list index out of range") &&
                 has("Traceback (most recent call last):") && has("line 14, in <module>") &&
                 has("line 5, in descend"));
}

TEST_CASE("DGL 7753: the first real error is quoted, though it was a sampler child's", "[drill]") {
  const Cluster cluster({.hosts = 1});
  cluster.files().write("train.py", R"(
import multiprocessing
def sample():
    import deadlocked_module
if __name__ == "__main__":
    sampler = multiprocessing.get_context("spawn").Process(target=sample)
    sampler.start()
    sampler.join()
    raise TimeoutError("no batch came")
)");
  const std::string shown =
      check_failure(cluster, launch(cluster, "command.run = 'python3 train.py | tee log'"),
                    {"exit", "trainer-0", "host1"});
  CHECK_THAT(std::string(lines(shown)[0]),
             has("ModuleNotFoundError: No module named 'deadlocked_module'"));
  CHECK_THAT(shown, has("TimeoutError: no batch came"));
}

TEST_CASE("A program that cannot be executed says why", "[drill]") {
  const Cluster cluster({.hosts = 1});
  fs::permissions(cluster.files().write("train.sh", "#!/bin/sh\r\necho\r\n"), fs::perms::owner_all);
  CHECK_THAT(check_failure(cluster, launch(cluster, "command.run = ['./train.sh']"),
                           {"exit", "trainer-0", "host1", 3}),
             has("carriage return"));
}

// These raise the machine's oom_kill count, so no other drill runs beside or soon after them.
TEST_CASE("GraphStorm 314: the OOM killer is named, with the limit and the growth",
          "[drill][oom]") {
  need_namespaces();
  const MemoryLimit limit(192 * mib);
  need(limit.works(), "the right to make a memory cgroup");
  const Cluster cluster;
  limit.add(cluster.host(2).init());
  const auto verdict = [&](const std::string& body) {
    return check_failure(cluster, launch(cluster, body), {"out-of-memory", "trainer-1", "host2"});
  };

  SECTION("The process itself") {
    CHECK_THAT(verdict(rank_one_does("grow=400M")),
               has("trainer-1 on host2 ran out of memory") &&
                   has("oom_kill count rose from 0 to 1") && has("it had grown from") &&
                   has("the limit is 192 MiB") && has("memory by process: trainer-1"));
    CHECK_THAT(cluster.status()["warnings"].dump(), has("host2 is running out of memory"));
  }
  SECTION("Through a shell") {
    CHECK_THAT(
        verdict(shell_job(R"([ "$RANK" = 1 ] && deed=grow=400M; "$MISBEHAVE" $deed hang; exit)")),
        has("code 137"));
  }
  SECTION("In a grandchild that its parent reaps") {
    CHECK_THAT(verdict(rank_one_does("child grow=400M")),
               has("ran out of memory") &&
                   (has("ended, status unknown") || has("=400M) was killed by SIGKILL")));
  }
  SECTION("In a grandchild whose parent then hangs") {
    CHECK_THAT(verdict(rank_one_does("child-unheeded grow=400M")),
               has("lived on") && has("it had grown from"));
  }
}

TEST_CASE("GraphStorm 314: SIGBUS on a full /dev/shm is named, and its segments are removed",
          "[drill]") {
  need_namespaces();
  const Cluster cluster;
  const auto verdict = [&](const std::string& body) {
    return check_failure(cluster, launch(cluster, body), {"shm-full", "trainer-1", "host2"});
  };
  SECTION("The process itself") {
    CHECK_THAT(
        verdict(rank_one_does("fill-shm=100M")),
        has("/dev/shm has 64 MiB, and 64 MiB was in use") && has("`free` shows nothing wrong"));
  }
  SECTION("With a segment that is gone when the process is") {
    CHECK_THAT(verdict(rank_one_does("fill-unlinked-shm=100M")), has("killed by SIGBUS"));
  }
  SECTION("Through a shell") {
    CHECK_THAT(verdict(shell_job(
                   R"([ "$RANK" = 1 ] && deed=fill-shm=100M; "$MISBEHAVE" $deed hang; exit)")),
               has("code 135"));
  }
  SECTION("In a grandchild that its parent reaps") {
    // On a busy machine, the supervisor may see the zombie first.
    CHECK_THAT(verdict(rank_one_does("child fill-shm=100M")),
               (has("probably") && has("ended, status unknown")) ||
                   (!has("probably") && has("fill-shm=100M) was killed by SIGBUS")));
  }
}

TEST_CASE("Any other SIGBUS is not called a full /dev/shm, and other people's segments stay",
          "[drill]") {
  need_namespaces();
  const Cluster cluster;
  cluster.host(2).shell("echo theirs > /dev/shm/earlier");
  Program job =
      cluster.start({"launch", cluster.job_file(rank_one_does("await=go touch-truncated-file"))});
  await_running(cluster);
  cluster.host(2).shell("echo theirs > /dev/shm/later");
  cluster.files().write("go", "");
  CHECK_THAT(check_verdict(cluster, job.wait(), {"signal", "trainer-1", "host2"}),
             has("SIGBUS") && has("not seen to be full"));
  CHECK(cluster.leftovers() == Words{"host2: /dev/shm/earlier", "host2: /dev/shm/later"});
}

TEST_CASE("What lingers after the trainers have finished is named and ended, and the job succeeds",
          "[drill]") {
  const Cluster cluster;
  const Outcome runtime = cluster.drover(
      {"launch", cluster.job_file(endless_training(cluster) + preloaded("server-1", "linger")),
       "--set", "train.epochs=1"});
  check_success(cluster, runtime);
  CHECK_THAT(runtime.err, has("server-1 on host2 lingered"));

  const Outcome command = launch(
      cluster, shell_job(R"([ "$RANK" = 0 ] || "$MISBEHAVE" escape)") + "[timeouts]\nstop = '1s'");
  check_success(cluster, command);
  CHECK_THAT(command.err, has("on host2, pid") && has("(escaped hang) lingered"));
}

TEST_CASE("A Python that lacks a module gets the advice to activate its environment") {
  const Cluster cluster({.hosts = 1});
  const std::string error = "ModuleNotFoundError: No module named torch";
  const Outcome outcome =
      cluster.drover({"launch", cluster.job_file(shell_job(strf("echo {} >&2; exit 1", error)))});
  CHECK_THAT(check_failure(cluster, outcome, {"exit", "trainer-0", "host1"}), has("job.setup"));
}

}  // namespace
}  // namespace drover::testing
