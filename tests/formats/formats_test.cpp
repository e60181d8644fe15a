// What users have stored must open in every later release. The files beside this were written by
// the first release of each format's version. Never write them again: add a folder for a new
// version.

#include "base/text.hpp"
#include "tests/cluster/drill.hpp"
#include "tests/harness/checks.hpp"

namespace drover::testing {
namespace {

struct StoredCluster : Cluster {
  StoredCluster() : Cluster({.transport = "local"}) {
    fs::copy(source_path("tests/formats/v1"), files().path(), fs::copy_options::recursive);
  }
};

TEST_CASE("A graph of version 1 opens whole") {
  const StoredCluster cluster;
  const Outcome outcome = cluster.drover({"inspect", "graph", "--verify", "--json"});
  REQUIRE(outcome.code == 0);
  const Json graph = Json::parse(outcome.out);
  CHECK(graph["nodes"] == 60);
  CHECK(graph["classes"] == 3);
  CHECK(train(cluster, "tiny.toml")["test"] > 0.8);
}

TEST_CASE("Job records of version 1 open whole") {
  const StoredCluster cluster;
  // Later releases may add fields.
  const Json stored = Json::parse(read_file(cluster.files().path("status.json"))).flatten();
  const Json now = Json::parse(cluster.drover({"status", "--json"}).out).flatten();
  REQUIRE(stored.size() > 100);
  for (const auto& [path, value] : stored.items()) {
    CAPTURE(path);
    if (!value.is_null()) CHECK(now.value(path, Json()) == value);
  }
  CHECK(cluster.drover({"wait", "broken"}).code == 1);
  CHECK_THAT(cluster.drover({"logs", "broken"}).out, has("[trainer-0] ValueError: no such column"));
  CHECK_THAT(cluster.drover({"report", "tiny", "-o", "-"}).out, has("epochs 1 to 10 were done"));
}

TEST_CASE("A checkpoint of version 1 resumes with its weights, embeddings and optimizer") {
  const StoredCluster cluster;
  const Json earlier = cluster.status("tiny");
  check_success(cluster, cluster.drover({"launch", "tiny.toml", "--set", "train.epochs=12",
                                         "--resume", "tiny"}));
  const Json resumed = cluster.status();
  CHECK(resumed["attempts"][0]["resumed_step"] == earlier["checkpoint"]["step"]);

  // Another CPU rounds differently, so the losses of the undisturbed job are matched, not its bits.
  const auto losses = [](const std::string& file) {
    return Json::parse(read_file(file))["epochs"];
  };
  const Json found = losses(resumed["result"]["output"].get<std::string>() + "/metrics.json");
  const Json expected = losses(cluster.files().path("metrics-of-12-epochs.json"));
  for (const int epoch : {10, 11}) {
    CHECK(std::abs(found[epoch]["loss"].get<double>() / expected[epoch]["loss"].get<double>() - 1) <
          1e-3);
  }
}

TEST_CASE("A model of version 1 predicts as it did") {
  const StoredCluster cluster;
  const Json trained = cluster.status("tiny")["result"];
  check_success(cluster, cluster.drover({"predict", "tiny.toml", "--model", "./model"}));
  CHECK(cluster.status()["result"]["test"] == trained["test"]);
}

}  // namespace
}  // namespace drover::testing
