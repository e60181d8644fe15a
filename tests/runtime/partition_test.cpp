#include <nlohmann/json.hpp>

#include <set>

#include "dist-runtime/graph/shard.hpp"
#include "tests/harness/checks.hpp"
#include "tests/harness/cluster.hpp"

namespace drover::testing {
namespace {

using namespace graph;

/// Five nodes in OGB's layout. Node 4 has no edges and no label.
struct TinyGraph {
  TinyGraph() {
    files.write("in/raw/edge.csv", "0,1\n1,2\n2,0\n3,2\n");
    files.write("in/raw/num-node-list.csv", "5\n");
    files.write("in/raw/node-feat.csv", "0,0.5\n1,1.5\n2,2.5\n3,3.5\n4,4.5\n");
    files.write("in/raw/node-label.csv", "0\n1\n2\n1\nnan\n");
    files.write("in/split/mine/train.csv", "0\n3\n");
    files.write("in/split/mine/valid.csv", "1\n");
    files.write("in/split/mine/test.csv", "2\n");
  }
  Outcome partition(const Words& flags = {}) const {
    return run(Words{built("drover"), "partition", files.path("in"), "--parts", "2", "--out",
                     files.path("out")} +
               flags);
  }
  TemporaryDirectory files;
};

Json inspect(const std::string& graph) {
  return Json::parse(must_run({built("drover"), "inspect", graph, "--json", "--verify"}));
}

TEST_CASE("Partitioning keeps every edge, feature and label with its node") {
  const TinyGraph input;
  REQUIRE(input.partition().code == 0);
  const Manifest manifest = load_manifest(input.files.path("out"));
  const Shard shard(input.files.path("out"), manifest, manifest.all_parts());
  const auto original = [&](NodeId node) {
    return static_cast<int>(
        *reinterpret_cast<const float*>(shard.row(shard.find(features_column), node)));
  };
  std::set<std::pair<int, int>> edges;
  std::map<int, int> labels;
  for (uint32_t number = 0; number < 5; ++number) {
    const NodeId node{number};
    for (const NodeId source : shard.neighbours(node)) {
      edges.emplace(original(source), original(node));
    }
    labels[original(node)] =
        *reinterpret_cast<const int32_t*>(shard.row(shard.find(labels_column), node));
    const Part& part = shard.part_of(node);
    CHECK(part.array<int64_t>(array::original_ids(),
                              ElementType::i64)[number - part.nodes().begin] == original(node));
  }
  CHECK(edges == std::set<std::pair<int, int>>{{0, 1}, {1, 2}, {2, 0}, {3, 2}});
  CHECK(labels == std::map<int, int>{{0, 0}, {1, 1}, {2, 2}, {3, 1}, {4, -1}});
}

TEST_CASE("Input as people save it gives the same graph, and a graph is replaced only when told") {
  const TinyGraph input;
  REQUIRE(input.partition().code == 0);
  const std::string id = load_manifest(input.files.path("out")).id;
  input.files.write("in/raw/edge.csv",
                    "\xef\xbb\xbf"
                    "0,1\r\n1, 2\r\n\r\n2,0\r\n3,2");
  must_run({"gzip", input.files.path("in/raw/edge.csv")});
  CHECK_THAT(input.partition().err, has("exists; --force replaces it"));
  REQUIRE(input.partition({"--force"}).code == 0);
  CHECK(load_manifest(input.files.path("out")).id == id);
  input.files.write("out/manifest.json", R"({"of": "another tool"})");
  CHECK_THAT(input.partition({"--force"}).err, has("not even --force replaces it"));
}

TEST_CASE("Bad input is named by file and line, and leaves no graph") {
  for (const auto& [file, text, message] : std::vector<std::array<std::string, 3>>{
           {"raw/edge.csv", "0,1\n1,5\n", "edge.csv:2: "},
           {"raw/edge.csv", "0,1\n1\n", "edge.csv:2: "},
           {"raw/edge.csv", "# a comment\n#N/A,1\n", "edge.csv:2: "},
           {"raw/node-label.csv", "0\n1\n-7\n1\n1\n", "node-label.csv:3: "},
           {"raw/node-label.csv", "0\n1.5\n1\n1\n1\n", "node-label.csv:2: "},
           {"raw/node-feat.csv", "0,1\n1,x\n1,1\n1,1\n1,1\n", "node-feat.csv:2: "},
           {"raw/node-feat.csv", "0,1\n1,1\n", "node-feat.csv"},
           {"split/mine/test.csv", "2\n9\n", "test.csv:2: "},
           {"split/mine/test.csv", "4\n", "test.csv:1: "}}) {
    const TinyGraph input;
    input.files.write("in/" + file, text);
    const Outcome outcome = input.partition();
    CHECK(outcome.code == 2);
    CHECK_THAT(outcome.err, has(message));
    CHECK(list_directory(input.files.path()) == Words{"in"});
  }
}

TEST_CASE(
    "A generated graph has heavy-tailed degrees, and its parts balance nodes, edges and training "
    "nodes") {
  const TemporaryDirectory files;
  const std::string graph = make_graph(files, 4, {"--nodes", "20000", "--features", "2"});
  const Json found = inspect(graph);
  CHECK(found["nodes"] == 20000);
  CHECK(found["classes"] == 47);
  CHECK(found["cut"] < 0.3);
  CHECK(load_manifest(graph).max_degree > 500);
  for (const Json& part : found["by_part"]) {
    CHECK(part["nodes"].get<double>() < 1.1 * 20000 / 4);
    CHECK(part["edges"].get<double>() < 1.1 * found["edges"].get<double>() / 4);
    CHECK(part["train"].get<double>() < 1.1 * 1600 / 4);
  }
  CHECK(inspect(make_graph(files, 4, {"--nodes", "20000", "--features", "2"}))["id"] ==
        found["id"]);
}

TEST_CASE("inspect finds damage, and refuses a later format") {
  const TinyGraph input;
  REQUIRE(input.partition().code == 0);
  const std::string graph = input.files.path("out");
  const fs::path features = array_path(graph, 1, array::features());
  write_file(features, std::string(fs::file_size(features), '\1'));
  CHECK_THAT(run({built("drover"), "inspect", graph, "--verify"}).err,
             has(features.string() + " is damaged"));
  Json manifest = Json::parse(read_file(manifest_path(graph)));
  manifest["version"] = 99;
  write_file(manifest_path(graph), manifest.dump());
  CHECK_THAT(run({built("drover"), "inspect", graph}).err, has("use a later Drover"));
}

}  // namespace
}  // namespace drover::testing
