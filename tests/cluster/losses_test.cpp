// Drills in which a host, a supervisor, the launcher or a disk is lost.

#include <catch2/generators/catch_generators.hpp>

#include <csignal>
#include <set>

#include "base/procfs.hpp"
#include "tests/cluster/drill.hpp"

namespace drover::testing {
namespace {

/// A job that is as hard to end as a job can be.
Program start_stubborn(const Cluster& cluster, const std::string& timeouts = "") {
  Program job = cluster.start(
      {"launch",
       cluster.job_file(shell_job(R"("$MISBEHAVE" escape ignore-term say=ready hang; exit)") +
                        "[timeouts]\nstop = '1s'\n" + timeouts)});
  await_output(job, "[trainer-0] ready");
  await_output(job, "[trainer-1] ready");
  // A sample shows that the supervisors have seen the whole tree.
  cluster.await("both are measured", [](const Json& now) {
    return process_in(now, "trainer-0")["memory_bytes"] > 0 &&
           process_in(now, "trainer-1")["memory_bytes"] > 0;
  });
  return job;
}

void kill_together(const std::vector<pid_t>& pids) {
  for (const int signal : {SIGSTOP, SIGKILL}) {
    for (const pid_t pid : pids) kill(pid, signal);
  }
}

TEST_CASE("A host that goes silent is named, and cleans itself up", "[drill]") {
  need_namespaces();
  const Cluster cluster;
  Program job = start_stubborn(cluster, "host = '4s'");
  cluster.host(2).set_link(false);
  CHECK_THAT(check_verdict(cluster, job.wait(), {"host-lost", {}, "host2"}),
             has("host2 went silent") && has("host2 could not be confirmed"));
  await_nothing_left(cluster);

  cluster.configure_ssh("ConnectTimeout 1");
  const Outcome unconfirmed = cluster.drover({"kill", "last"});
  CHECK(unconfirmed.code == 1);
  CHECK_THAT(unconfirmed.err, has("cannot confirm that host2 is clean") && !has("host1"));
  cluster.configure_ssh("");
  cluster.host(2).set_link(true);
  eventually("kill confirms it", [&] { return cluster.drover({"kill", "last"}).code == 0; });
}

TEST_CASE("An outage of five seconds is survived", "[drill]") {
  need_namespaces();
  const Cluster cluster;
  Program job = cluster.start({"launch", cluster.job_file(endless_training(cluster))});
  await_training(cluster);
  cluster.host(2).set_link(false);
  const Instant mended = Clock::now() + 5s;
  eventually("the outage is over", [&] { return Clock::now() >= mended; });
  cluster.host(2).set_link(true);
  const int step = process_in(cluster.status(), "trainer-1")["step"];
  cluster.await("training goes on",
                [&](const Json& now) { return process_in(now, "trainer-1")["step"] > step + 100; });
  job.signal(SIGTERM);
  CHECK(job.wait().code == 130);
  check_nothing_left(cluster);
}

TEST_CASE("When all hosts go silent together, it is the launcher's own link", "[drill]") {
  need_namespaces();
  const Cluster cluster;
  Program job = start_stubborn(cluster, "host = '4s'");
  cluster.hub().ip("address del 10.77.0.254/24 dev hub");
  CHECK_THAT(check_verdict(cluster, job.wait(), {"host-lost", {}, {}}),
             has("the launcher's own link"));
  await_nothing_left(cluster);
}

TEST_CASE("SIGKILL to the launcher, alone or with one supervisor process, ends every tree",
          "[drill]") {
  const Cluster cluster(every_transport());
  Program job = start_stubborn(cluster);
  const auto supervisor = cluster.supervisor_pids(2);
  const int also = GENERATE(-1, 0, 1);
  kill_together(also < 0 ? std::vector{job.pid()} : std::vector{job.pid(), supervisor[also]});
  await_nothing_left(cluster);
  CHECK(cluster.status()["state"] == "lost");
  const Outcome waited = cluster.drover({"wait", "last"});
  CHECK(waited.code == 1);
  CHECK_THAT(waited.err, has("was lost"));
}

TEST_CASE("SIGKILL to the launcher leaves no directory of OpenSSH's sockets", "[drill]") {
  const Cluster cluster({.transport = "openssh"});
  Program job = start_stubborn(cluster);
  std::set<fs::path> directories;
  for (const ProcessStat& child : ProcFs().descendants(job.pid())) {
    const std::string arguments = try_read_file(strf("/proc/{}/cmdline", child.pid)).value_or("");
    for (const std::string_view argument : split(arguments, '\0')) {
      if (argument.starts_with("ControlPath=")) {
        directories.insert(fs::path(split(argument, '=')[1]).parent_path());
      }
    }
  }
  REQUIRE(std::ranges::count_if(directories, path_exists) == 2);
  job.signal(SIGKILL);
  eventually("they are gone", [&] { return std::ranges::none_of(directories, path_exists); });
  await_nothing_left(cluster);
}

TEST_CASE("SIGKILL to either supervisor process, or to both, ends the job and its tree",
          "[drill]") {
  const Cluster cluster(every_transport());
  Program job = start_stubborn(cluster);
  const auto supervisor = cluster.supervisor_pids(2);
  const int which = GENERATE(0, 1, 2);
  CAPTURE(which);
  kill_together(which == 2 ? supervisor : std::vector{supervisor[which]});
  CHECK_THAT(check_failure(cluster, job.wait(), {"supervisor-lost", {}, "host2"}),
             has("the supervisor on host2 died"));
}

TEST_CASE("A supervisor that is killed after its tree has ended leaves no directory", "[drill]") {
  const Cluster cluster(every_transport());
  Program job = cluster.start(
      {"launch",
       cluster.job_file(
           shell_job(
               R"([ $RANK = 0 ] && exec "$MISBEHAVE" ignore-term say=ready hang; exec "$MISBEHAVE" say=ready hang)") +
           "[timeouts]\nstop = 'off'\n")});
  await_output(job, "[trainer-0] ready");
  await_output(job, "[trainer-1] ready");
  const auto supervisor = cluster.supervisor_pids(2);
  job.signal(SIGINT);
  const fs::path events = cluster.files().path(
      strf("state/jobs/{}/events.jsonl", cluster.status()["job"].get<std::string>()));
  eventually("host2 is clear", [&] { return contains(read_file(events), "host-cleared"); });
  kill_together(supervisor);
  if (GENERATE(false, true)) {
    eventually("it is on record", [&] { return contains(read_file(events), "host-littered"); });
    job.signal(SIGKILL);
    job.wait();
    CHECK(cluster.drover({"kill", "last"}).code == 0);
    return await_nothing_left(cluster);
  }
  job.signal(SIGINT);
  CHECK(job.wait().code == 130);
  await_nothing_left(cluster);
}

TEST_CASE("After the launcher and both supervisor processes die, kill sweeps the host", "[drill]") {
  const Cluster cluster;
  Program job = start_stubborn(cluster);
  const auto supervisor = cluster.supervisor_pids(2);
  kill_together({job.pid(), supervisor[0], supervisor[1]});
  job.wait();
  CHECK_FALSE(cluster.host(2).processes().empty());
  CHECK(process_in(cluster.status(), "trainer-1")["state"] == "lost");
  CHECK(cluster.drover({"kill", "last"}).code == 0);
  await_nothing_left(cluster);
  CHECK(process_in(cluster.status(), "trainer-1")["state"] == "exited");
}

/// Runs the launcher with a small tmpfs on a directory, and then copies that to "copy".
Outcome launch_with_small_disk(const Cluster& cluster, const std::string& file,
                               const std::string& directory, const std::string& size) {
  make_directories(cluster.files().path(directory));
  Spawn request = cluster.command({"launch", file});
  request.argv =
      Words{
          "unshare",
          "--mount",
          "sh",
          "-c",
          strf(R"(mount -t tmpfs -o size={1} none {0}; "$@"; code=$?; cp -r {0} copy; exit $code)",
               directory, size),
          "sh"} +
      request.argv;
  return Program(request).wait();
}

TEST_CASE("A disk that fills under the logs ends the job with a whole record", "[drill]") {
  need_namespaces();
  Cluster cluster;
  const Outcome outcome = launch_with_small_disk(
      cluster, cluster.job_file(rank_one_does("print=8M hang")), "state", "1m");
  cluster.environment["DROVER_STATE_DIR"] = cluster.files().path("copy");
  CHECK_THAT(check_failure(cluster, outcome, {"disk-full", {}, {}}),
             has("no space left on device") && has("DROVER_STATE_DIR"));
}

TEST_CASE("A disk with no room for the record refuses the launch", "[drill]") {
  need_namespaces();
  const Cluster cluster({.transport = "local"});
  const Outcome outcome =
      launch_with_small_disk(cluster, cluster.job_file("command.run = 'true'"), "state", "64k");
  CHECK(outcome.code == 2);
  CHECK_THAT(outcome.err, has("cannot record the job") && has("no space left on device"));
  CHECK(list_directory(cluster.files().path("copy/jobs")).empty());
}

TEST_CASE("A disk that fills under the results does not cost the model", "[drill]") {
  need_namespaces();
  const Cluster cluster;
  std::string training = endless_training(cluster);
  training.replace(training.find("epochs = 1000000"), 16, "epochs = 1");
  const bool checkpointed = GENERATE(true, false);
  const std::string file =
      cluster.job_file(training + (checkpointed ? "" : "checkpoint_every = 'off'"));
  const std::string verdict = check_failure(
      cluster, launch_with_small_disk(cluster, file, "out", "4k"), {"disk-full", {}, {}});
  CHECK(must_run({"find", cluster.files().path("copy"), "-name", "model*", "-o", "-name", ".*"})
            .empty());
  if (checkpointed) {
    CHECK_THAT(verdict, has("training finished") && has("--resume"));
    check_success(cluster, cluster.drover({"launch", file, "--resume", "last"}));
    CHECK(cluster.status()["first_step_seconds"].is_null());
  } else {
    CHECK_THAT(verdict, has("the model is kept on host1"));
    const std::string kept = strf("{}/.cache/drover/results/{}", cluster.host(1).home(),
                                  cluster.status()["job"].get<std::string>());
    CHECK(cluster.drover({"predict", file, "--model", kept}).code == 0);
  }
}

TEST_CASE("A command that fills its own disk gets a disk-full verdict", "[drill]") {
  const Cluster cluster({.hosts = 1});
  const Outcome outcome = cluster.drover(
      {"launch", cluster.job_file("command.run = 'head -c 100 /dev/zero > /dev/full'")});
  CHECK_THAT(check_failure(cluster, outcome, {"disk-full", "trainer-0", "host1"}),
             has("No space left"));
}

}  // namespace
}  // namespace drover::testing
