// Hosts that do not see the launch machine's graph.

#include <catch2/generators/catch_generators.hpp>

#include <csignal>

#include "dist-runtime/graph/manifest.hpp"
#include "tests/cluster/drill.hpp"

namespace drover::testing {
namespace {

using namespace graph;

/// Where the graph would be, the first host has an empty folder and the second another graph.
struct BareCluster : Cluster {
  BareCluster(const ClusterOptions& options, int parts, const Words& flags)
      : Cluster((need_namespaces(), options)), graph(make_graph(files(), parts, flags)) {
    host(1).shell("mount -t tmpfs none " + graph);
    host(2).shell(
        strf("mount --bind {} {}", make_graph(files(), parts, {"--nodes", "100"}), graph));
  }

  /// Gives each host a scratch directory of its own.
  void separate_scratch(const std::string& size) const {
    make_directories(scratch);
    for (const int number : {1, 2})
      host(number).shell(strf("mount -t tmpfs -o size={} none {}", size, scratch));
  }
  std::string job() const {
    return job_file(
        strf("graph.path = '{}'\ntrain = {{ device = 'cpu', epochs = 2, hidden = 8 }}", graph),
        strf("scratch = '{}'", scratch));
  }
  /// Where the hosts keep it.
  fs::path copy() const { return fs::path(scratch) / "graphs" / load_manifest(graph).file_hash; }

  std::string graph;
  std::string scratch = files().path("scratch");
};

const Words small{"--nodes", "4000", "--features", "200"};

TEST_CASE(
    "A graph that only the launch machine has is trained on, and each host gets its parts once",
    "[control]") {
  const std::string transport = GENERATE("ssh", "openssh", "slurm");
  need_transport(transport);
  const BareCluster cluster({.transport = transport}, 3, small);
  cluster.separate_scratch("256m");
  CHECK_THAT(cluster.drover({"check", cluster.job()}).out, has("a launch will first copy"));
  const Outcome first = cluster.drover({"launch", cluster.job()});
  check_success(cluster, first);
  CHECK_THAT(first.err, has("of the graph to host[1-2]"));
  const std::string list = "ls " + cluster.copy().string();
  CHECK(cluster.host(1).shell(list) == "manifest.json\npart-0\npart-1\n");
  CHECK(cluster.host(2).shell(list) == "manifest.json\npart-2\n");
  const Json digest = cluster.status()["result"]["weights_digest"];

  for (const int number : {1, 2}) {
    const Outcome again = cluster.drover({"launch", cluster.job()});
    check_success(cluster, again);
    CHECK_THAT(again.err, !has("copying"));
    CHECK(cluster.status()["result"]["weights_digest"] == digest);
    cluster.host(number).shell("umount " + cluster.graph);
  }
}

TEST_CASE("An interrupted copy leaves nothing running, and goes on from where it was") {
  const BareCluster cluster({}, 2, {"--nodes", "8000", "--features", "1000", "--npy"});
  const std::string features = array_path(cluster.copy(), 1, array::features());
  cluster.hub().shape("host2", "tbf rate 8mbit burst 64kb latency 50ms");
  Program launch = cluster.start({"launch", cluster.job()});
  std::error_code absent;
  eventually("a megabyte has arrived",
             [&] { return fs::file_size(features + ".partial", absent) > mib && !absent; });
  launch.signal(SIGINT);
  CHECK(launch.wait().code == 130);
  check_nothing_left(cluster);
  CHECK_FALSE(path_exists(features));
  cluster.hub().shape("host2", "pfifo");

  // Were the start sent again, the launch machine's damage would show.
  const fs::path source = array_path(cluster.graph, 1, array::features());
  const std::string sound = read_file(source);
  SECTION("What has arrived is not sent again") {
    write_file(source, "xx" + sound.substr(2));
  }
  SECTION("Unless it is damaged") {
    write_file(features + ".partial", std::string(mib, 'x'));
  }
  check_success(cluster, cluster.drover({"launch", cluster.job()}));
  CHECK((read_file(features) == sound));
}

TEST_CASE("Two launches may copy into one shared scratch directory at once", "[control]") {
  const BareCluster cluster({}, 2, small);
  const std::string file = cluster.job();
  Program first = cluster.start({"launch", file});
  Program second = cluster.start({"launch", file});
  CHECK(second.wait().code == 0);
  check_success(cluster, first.wait());
  must_run({built("drover"), "inspect", cluster.copy(), "--verify"});
}

TEST_CASE("A graph that cannot be copied is refused with the reason") {
  const BareCluster cluster({}, 2, {"--nodes", "8000", "--features", "500", "--npy"});
  const fs::path source = array_path(cluster.graph, 1, array::features());
  const auto verdict = [&](const Expected& expected) {
    return check_failure(cluster, cluster.drover({"launch", cluster.job()}), expected);
  };
  SECTION("No room") {
    cluster.separate_scratch("6m");
    CHECK_THAT(verdict({"preflight", {}, "host1", 3}),
               has("of the graph need") && has("cluster.scratch"));
  }
  SECTION("Damaged at its source") {
    write_file(source, std::string(fs::file_size(source), 'x'));
    CHECK_THAT(verdict({"bad-data", {}, "host2", 3}), has(source.string() + " is damaged"));
  }
  SECTION("Missing at its source") {
    remove_tree(source);
    CHECK_THAT(cluster.drover({"check", cluster.job()}).out, has("cannot read " + source.string()));
  }
}

}  // namespace
}  // namespace drover::testing
