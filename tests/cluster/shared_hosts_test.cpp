// Jobs and users that share hosts.

#include <sys/stat.h>

#include <csignal>

#include "base/text.hpp"
#include "tests/cluster/drill.hpp"
#include "tests/harness/checks.hpp"

namespace drover::testing {
namespace {

TEST_CASE(
    "Two jobs of one file on the same hosts give the result of one, also when a third crashes") {
  const Cluster cluster;
  const std::string file = cluster.job_file(short_training(small_graph(cluster, 2)) +
                                            "embedding_dim = 4\ncheckpoint_steps = 5");
  const Json alone = train(cluster, file, {"train.epochs=12"})["weights_digest"];

  const auto detach = [&](const std::string& epochs) {
    const Outcome outcome =
        cluster.drover(launch_with(file, {"train.epochs=" + epochs}) + Words{"-d"});
    REQUIRE(outcome.code == 0);
    return std::string(trim(outcome.out));
  };
  const std::string doomed = detach("100000");
  const pid_t victim = cluster.pid_of("server-1");
  Program first = cluster.start(launch_with(file, {"train.epochs=12"}));
  const std::string second = detach("12");
  REQUIRE(cluster.status(doomed)["state"] == "running");
  kill(victim, SIGKILL);

  CHECK(cluster.drover({"wait", doomed}).code == 1);
  CHECK(cluster.drover({"wait", second}).code == 0);
  CHECK(first.wait().code == 0);
  await_nothing_left(cluster);
  const Json jobs = Json::parse(cluster.drover({"status", "--json"}).out);
  REQUIRE(jobs.size() == 4);
  for (const Json& job : jobs) {
    if (job["job"] != doomed) CHECK(job["result"]["weights_digest"] == alone);
  }
}

TEST_CASE("An ordinary user trains on bare hosts, and what the job keeps is private") {
  need_namespaces();
  Cluster cluster;
  const TemporaryDirectory& files = cluster.files();
  const std::string prefix = use_installation(cluster);
  const std::string graph = small_graph(cluster, 2);
  for (const std::string& directory : {prefix, graph}) hide(cluster, directory);
  const std::string file = cluster.job_file(short_training(graph), "ssh_user = 'user'");

  // The environment, which has ssh, may lie where only root can go.
  make_directories(files.path("tools"));
  must_run({"chown", "-R", "65534:65534", files.path()});
  cluster.environment["PATH"] = "/usr/bin:/bin:" + files.path("tools/bin");
  cluster.launcher =
      Words{
          "unshare",
          "--mount",
          "sh",
          "-ec",
          R"(mount --bind "$0" tools; umask 0; exec setpriv --reuid=65534 --regid=65534 --clear-groups "$@")",
          fs::path(must(tool("ssh"))).parent_path().parent_path()} +
      cluster.launcher;
  CHECK(train(cluster, file)["test"] > 0.9);

  const std::string job = cluster.status()["job"];
  for (const std::string& path :
       {"state/jobs/" + job, "home/.local/state/drover/checkpoints/" + job,
        std::string("home/.cache/drover/runtimes"), std::string("home/.cache/drover/graphs")}) {
    CAPTURE(path);
    struct stat status{};
    REQUIRE(stat(files.path(path).c_str(), &status) == 0);
    CHECK(status.st_uid == 65534);
    CHECK((status.st_mode & 077) == 0);
  }

  REQUIRE(cluster.drover(launch_with(file, {"train.epochs=100000"}) + Words{"-d"}).code == 0);
  kill(cluster.pid_of("trainer-1"), SIGSEGV);
  CHECK_THAT(cluster.drover({"wait", "last"}).err, has("trainer-1 on host2 was killed by SIGSEGV"));
  await_nothing_left(cluster);
}

}  // namespace
}  // namespace drover::testing
