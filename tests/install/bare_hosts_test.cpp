// Hosts that have nothing but sshd.

#include <catch2/generators/catch_generators.hpp>

#include <csignal>

#include "base/procfs.hpp"
#include "base/text.hpp"
#include "tests/cluster/drill.hpp"
#include "tests/harness/checks.hpp"

namespace drover::testing {
namespace {

/// The hosts do not see the build's programs.
struct BareHosts : Cluster {
  explicit BareHosts(const ClusterOptions& options = {})
      : Cluster((need_namespaces(), options)),
        file(job_file(short_training(small_graph(*this, 2)))) {
    hide(*this, fs::path(built("drover")).parent_path());
  }

  std::string refusal(const std::string& cause, const Words& settings = {}) const {
    return check_failure(*this, drover(launch_with(file, settings)), {cause, {}, "host1", 3});
  }

  /// Gives the first host a home of its own.
  void mount_home(const std::string& options) const {
    host(1).shell(strf("mount -t tmpfs -o {} none {}", options, host(1).home()));
  }

  std::string file;
  std::string runtimes = files().path("home/.cache/drover/runtimes");
};

/// Changes a program's bytes, and keeps its size.
void patch(const fs::path& program, const std::string& before, const std::string& after) {
  std::string bytes = read_file(program);
  write_file(program, bytes.replace(bytes.find(before), before.size(), after));
  fs::permissions(program, fs::perms::owner_all);
}

TEST_CASE(
    "A host that lacks the runtime gets it once, and runs no library but that copy's and its own") {
  const std::string transport = GENERATE("ssh", "openssh", "slurm");
  need_transport(transport);
  const BareHosts cluster({.transport = transport});
  CHECK_THAT(cluster.drover({"check", cluster.file}).out, has("a launch will first copy"));
  CHECK_THAT(cluster.drover({"check", cluster.file, "--set", "train.device=cuda"}).out,
             has("it has no GPU"));
  CHECK_FALSE(path_exists(cluster.runtimes));
  const Outcome first = cluster.drover({"launch", cluster.file});
  check_success(cluster, first);
  CHECK_THAT(first.err, has("of the runtime to host[1-2]"));

  Program again = cluster.start(launch_with(cluster.file, {"train.epochs=100000"}));
  await_output(again, "step 1/");
  CHECK_THAT(again.err(), !has("copying"));
  const std::string maps = ProcFs().read(strf("/proc/{}/maps", cluster.pid_of("trainer-1")));
  CHECK_THAT(maps, has("/lib/drover/libtorch_cpu.so"));
  for (const std::string_view line : lines(maps)) {
    const std::string_view path = words(line).back();
    if (!contains(path, ".so") || path.starts_with("/usr/lib") || path.starts_with("/lib"))
      continue;
    CHECK(path.starts_with(cluster.runtimes));
  }
  again.signal(SIGINT);
  again.wait();

  CHECK(cluster.drover({"clean", "--older-than", "0s", "--yes"}).code == 0);
  if (transport != "slurm") CHECK(list_directory(cluster.runtimes).empty());
}

TEST_CASE(
    "clean leaves the copy that a job of another machine runs from, and not one on other hosts") {
  BareHosts cluster;
  for (const int number : {1, 2})
    cluster.host(number).shell("mount -t tmpfs none " + cluster.host(number).home());
  const auto has_copy = [&](int number) {
    return !cluster.host(number).shell("ls " + cluster.runtimes).empty();
  };
  train(cluster, cluster.file);
  const std::string first = cluster.status()["job"];
  train(cluster, cluster.file, {"cluster.hosts=host1"});
  CHECK(cluster.drover({"clean", first, "--yes"}).code == 0);
  CHECK(has_copy(1));
  CHECK_FALSE(has_copy(2));

  Spawn request =
      cluster.command(launch_with(cluster.file, {"cluster.hosts=host1", "train.epochs=100000"}));
  request.environment["DROVER_STATE_DIR"] = cluster.files().path("other state");
  Program other(request);
  await_output(other, "step 1/");
  CHECK(cluster.drover({"clean", "last", "--yes"}).code == 0);
  CHECK(has_copy(1));
}

TEST_CASE(
    "A copy of the runtime outlasts an interruption, and two launches may finish it at once") {
  const BareHosts cluster;
  for (const char* link : {"host1", "host2"})
    cluster.hub().shape(link, "tbf rate 80mbit burst 64kb latency 50ms");
  Program launch = cluster.start({"launch", cluster.file});
  await_output(launch, "drover: copied ");
  launch.signal(SIGKILL);
  launch.wait();
  await_nothing_left(cluster);
  CHECK(tree_bytes(cluster.runtimes) > 0);

  for (const char* link : {"host1", "host2"}) cluster.hub().shape(link, "pfifo");
  Program first = cluster.start({"launch", cluster.file});
  Program second = cluster.start({"launch", cluster.file});
  CHECK(second.wait().code == 0);
  check_success(cluster, first.wait());
  CHECK(must_run({"find", cluster.runtimes, "-name", "*.partial"}).empty());
}

TEST_CASE(
    "A host with another build at the same path gets this one, and a changed program travels "
    "alone") {
  need_namespaces();
  Cluster cluster;
  const std::string prefix = use_installation(cluster);
  const std::string file = cluster.job_file(short_training(small_graph(cluster, 2)));
  fs::copy(prefix + "/bin", cluster.files().path("old"));
  cluster.host(2).shell(strf("mount --bind {} '{}/bin'", cluster.files().path("old"), prefix));
  CHECK_THAT(cluster.drover({"launch", file}).err, !has("copying"));

  const std::string runtimes = cluster.files().path("home/.cache/drover/runtimes");
  std::vector<uint64_t> sizes;
  for (const auto& [before, after] : {std::pair("GCC: (", "GCC: ["), {"GCC: [", "GCC: <"}}) {
    patch(prefix + "/bin/drover-sampler", before, after);
    const Outcome outcome = cluster.drover({"launch", file});
    check_success(cluster, outcome);
    CHECK_THAT(outcome.err, has("of the runtime to host2,"));
    sizes.push_back(tree_bytes(runtimes));
  }
  CHECK(sizes[1] > sizes[0]);
  CHECK(sizes[1] - sizes[0] < sizes[0] / 20);
}

TEST_CASE("A home that is full or noexec is named, and cluster.scratch gets around it") {
  const BareHosts cluster;
  SECTION("No room for the supervisor") {
    cluster.mount_home("size=1m");
    CHECK_THAT(cluster.refusal("disk-full"), has("No space left") && has("cluster.scratch"));
  }
  SECTION("No room for the runtime") {
    cluster.mount_home("size=50m");
    CHECK_THAT(cluster.refusal("preflight"), has("of the runtime need") && has("cluster.scratch"));
  }
  SECTION("noexec") {
    cluster.mount_home("noexec");
    CHECK_THAT(cluster.refusal("preflight"), has("mounted noexec") && has("cluster.scratch"));
    CHECK(train(cluster, cluster.file, {"cluster.scratch=elsewhere"})["test"] > 0.9);
  }
}

TEST_CASE(
    "Another architecture or an old glibc is named, and cluster.prefix uses the hosts' own "
    "Drover") {
  need_namespaces();
  const bool foreign = GENERATE(true, false);
  // Under setarch, `uname -m` gives the machine's 32-bit name.
  Cluster cluster(
      {.sshd_settings =
           foreign ? R"(ForceCommand setarch linux32 sh -c "$SSH_ORIGINAL_COMMAND")" : ""});
  const std::string prefix = use_installation(cluster);
  const std::string theirs = cluster.files().path("theirs");
  must_run({"cp", "-al", prefix, theirs});
  if (!foreign) patch(prefix + "/bin/drover-server", "GLIBC_2.", "GLIBC_9.");
  const std::string file = cluster.job_file(short_training(small_graph(cluster, 2)));
  const auto refusal = [&](const Words& settings) {
    return check_failure(cluster, cluster.drover(launch_with(file, settings)),
                         {"preflight", {}, "host1", 3});
  };
  CHECK_THAT(refusal({}),
             has(foreign ? "host[1-2]: its architecture is " : "the runtime needs 9.") &&
                 has("cluster.prefix"));
  CHECK(train(cluster, file, {"cluster.prefix=" + theirs})["test"] > 0.9);

  CHECK_THAT(refusal({"cluster.prefix=nowhere"}), has("nowhere/bin/drover-supervisor"));
  const std::string release(
      words(must_run({theirs + "/bin/drover-supervisor", "--version"})).at(1));
  patch(theirs + "/bin/drover-supervisor", release, "9" + release.substr(1));
  CHECK_THAT(refusal({"cluster.prefix=" + theirs}),
             has("is release 9") && has("the launcher is " + release));
}

}  // namespace
}  // namespace drover::testing
