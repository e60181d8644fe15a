// Graphs of several files or arrays, in the layouts that other tools write.

#include <nlohmann/json.hpp>

#include <cmath>

#include "tests/harness/checks.hpp"
#include "tests/harness/python.hpp"
#include "tests/inputs/fixtures.hpp"
#include "tests/inputs/stored_graph.hpp"

namespace drover::testing {
namespace {

using Map = std::map<std::string, std::string>;
using Rows = std::map<std::string, std::vector<float>>;

void write_ogb_split(const Partitioning& input, const std::string& folder) {
  input.write(folder + "/train.csv.gz", gzip("2\n"));
  input.write(folder + "/valid.csv.gz", gzip("0\n"));
  input.write(folder + "/test.csv.gz", gzip(""));
}

TEST_CASE("OGB's binary layout is read, with NaN for a node that has no label") {
  Partitioning input;
  const auto count = [](int64_t value) { return npy("<i8", "(1,)", raw({value})); };
  input.write("papers/raw/data.npz",
              npz({{"edge_index", npy("<i8", "(2, 2)", raw<int64_t>({0, 2, 1, 1}))},
                   {"num_nodes_list", count(4)},
                   {"num_edges_list", count(2)},
                   {"node_feat", npy("<f4", "(4, 1)", raw({0.F, 1.F, 2.F, 3.F}))},
                   {"node_year", npy("<i8", "(4, 1)", raw<int64_t>({1, 2, 3, 4}))}}));
  input.write("papers/raw/node-label.npz",
              npz({{"node_label", npy("<f4", "(4, 1)", raw({1.F, NAN, 0.F, NAN}))}}));
  write_ogb_split(input, "papers/split/time");
  const StoredGraph graph = input.graph({"papers"});
  CHECK(graph.edges == Lines{"0 1", "2 1"});
  CHECK(graph.features == Rows{{"0", {0}}, {"1", {1}}, {"2", {2}}, {"3", {3}}});
  CHECK(graph.labels == Map{{"0", "1"}, {"2", "0"}});
  CHECK(graph.splits == Map{{"0", "valid"}, {"2", "train"}});
  CHECK_THAT(input.said, has("left out  node_year"));
}

TEST_CASE("OGB's heterogeneous layout is read, and --undirected adds reverse relations") {
  Partitioning input;
  const auto write = [&](const std::string& name, const std::string& text) {
    input.write("mag/raw/" + name + ".csv.gz", gzip(text));
  };
  write("num-node-dict", "author,paper\n2,3\n");
  write("triplet-type-list", "author,writes,paper\npaper,cites,paper\n");
  write("nodetype-has-label", "author,paper\nFalse,True\n");
  write("relations/author___writes___paper/edge", "0,2\n1,1\n");
  write("relations/author___writes___paper/num-edge-list", "2\n");
  write("relations/paper___cites___paper/edge", "0,1\n");
  write("node-feat/paper/node-feat", "0.5,1\n1.5,2\n2.5,3\n");
  write("node-label/paper/node-label", "1\n0\n1\n");
  write_ogb_split(input, "mag/split/time/paper");
  const StoredGraph graph = input.graph({"mag"});
  const Lines given{"author/0 writes paper/2", "author/1 writes paper/1", "paper/0 cites paper/1"};
  CHECK(graph.edges == given);
  CHECK(graph.features ==
        Rows{{"paper/0", {0.5, 1}}, {"paper/1", {1.5, 2}}, {"paper/2", {2.5, 3}}});
  CHECK(graph.labels == Map{{"paper/0", "1"}, {"paper/1", "0"}, {"paper/2", "1"}});
  CHECK(graph.splits == Map{{"paper/0", "valid"}, {"paper/2", "train"}});

  Lines both{"paper/2 rev_writes author/0", "paper/1 rev_writes author/1", "paper/1 cites paper/0"};
  both.insert(given.begin(), given.end());
  CHECK(input.graph({"mag", "--undirected"}).edges == both);
  write("relations/author___writes___paper/edge", "0,2\n2,1\n");
  CHECK_THAT(input.refusal({"mag"}), has("edge.csv.gz:2: there is no node author: \"2\""));
}

TEST_CASE("A TOML file describes node and edge types, each with its own files") {
  Partitioning input;
  input.write("shop/users.csv", "id,age,tier\nann,30,gold\nbo,40,\n");
  input.write("shop/bought.csv", "when,item,who\n1,7,ann\n2,ann,bo\n");
  input.write("shop/train.txt", "ann follows bo\n");
  input.write("shop/test.txt", "bo follows ann\n");
  const std::string description = R"([nodes.user]
features = "users.csv"
labels = "users.csv:tier"
[nodes.item]
[[edges]]
source = "user"
relation = "bought"
target = "item"
file = "bought.csv"
columns = ["who", "item"]
[[edges]]
source = "user"
target = "user"
columns = [1, 2, 3]
train = "train.txt"
test = "test.txt"
)";
  const StoredGraph graph = input.graph({input.write("shop/graph.toml", description)});
  CHECK(graph.edges == Lines{"user/ann bought item/7", "user/bo bought item/ann",
                             "test: user/bo follows user/ann"});
  CHECK(graph.withheld == Lines{"user/ann follows user/bo"});
  CHECK(graph.features == Rows{{"user/ann", {30}}, {"user/bo", {40}}});
  CHECK(graph.labels == Map{{"user/ann", "gold"}});

  const auto refusal = [&](const std::string& more) {
    return input.refusal({input.write("shop/graph.toml", description + more)});
  };
  CHECK_THAT(refusal("vaild = 'x'"), has("graph.toml:17") && has("valid"));
  CHECK_THAT(refusal("valid = 'gone.txt'"), has("graph.toml:17: cannot open"));
  CHECK_THAT(refusal("valid = 'train.txt'"),
             has("train.txt:1: this edge is in the valid split too"));
}

TEST_CASE("Matrix Market's symmetry and shape are honoured, and its counts are checked") {
  Partitioning input;
  const auto file = [&](const std::string& rest) {
    return Words{input.write("m", "%%MatrixMarket matrix coordinate " + rest)};
  };
  const StoredGraph graph =
      input.graph(file("real Symmetric\r\n% x\r\n4 4 2\r\n2 1 .5\r\n3 3 1\r\n"));
  CHECK(graph.edges == Lines{"1 2", "2 1", "3 3"});
  CHECK(graph.part_of.size() == 4);
  CHECK(input.graph(file("pattern general\n1 2 1\n1 2\n")).edges == Lines{"row/1 column/2"});
  CHECK_THAT(input.refusal(file("pattern general\n2 2 2\n1 2\n")), has("ends after 1 of its 2"));
  CHECK_THAT(input.refusal(file("pattern general\n2 2 1\n0 2\n")),
             has("m:3: the row \"0\" is not"));
}

TEST_CASE("A DistDGL partition says whose ids it has, and GraphBolt's is refused") {
  Partitioning input;
  input.write("dgl/g.json", dgl_json());
  input.write("dgl/part0/graph.dgl", dgl_graph());
  input.write("dgl/part0/node_feat.dgl", dgl_tensors());
  const Words flags{"dgl/g.json", "--parts", "1"};
  CHECK(input.graph(flags).edges == Lines{"0 1", "1 1"});
  CHECK_THAT(input.said, has("the node ids are DGL's"));
  CHECK(input.graph(flags + Words{"--node-map", input.write("map", "70\n30\n")}).features ==
        Rows{{"70", {0.5}}, {"30", {1.5}}});
  CHECK_THAT(input.refusal(flags + Words{"--node-map", input.write("map", "70\n")}),
             has("has 2 nodes, and"));
  CHECK(input
            .graph(flags + Words{"--node-map", input.write("map", "1\n0\n"), "--labels",
                                 input.write("y", npy("|S1", "(2,)", "ab"))})
            .labels == Map{{"0", "a"}, {"1", "b"}});
  CHECK_THAT(input.refusal({"dgl"}), has("has 1 part, which are kept"));
  input.write("dgl/part0/graph.dgl", dgl_graph().substr(0, 4300));
  CHECK_THAT(input.refusal(flags), has("graph.dgl: the file is cut short"));
  input.write("dgl/g.json", "// of a small graph\n" + dgl_json());
  CHECK_THAT(input.refusal(flags),
             has("g.json is not the JSON file of a DistDGL partition: parse error at line 1"));
  std::string json = dgl_json();
  input.write("dgl/g.json", json.insert(json.find("part_graph") + 10, "_graphbolt"));
  CHECK_THAT(input.refusal(flags), has("GraphBolt") && has("use_graphbolt=False"));
}

TEST_CASE("What real NumPy, SciPy and DGL write reads back as they hold it", "[dgl]") {
  Partitioning input;
  need(path_exists(dgl_python()), "DGL, which `./dev test --all` installs");
  const auto cases = nlohmann::json::parse(
      must_run({"env", "DGLBACKEND=pytorch", dgl_python(), source_path("tests/dgl/interchange.py"),
                input.files.path()}));
  CHECK(cases.size() > 20);
  for (const auto& expected : cases) {
    const Words arguments = expected["arguments"];
    INFO(join(arguments, " "));
    if (expected.contains("refusal")) {
      CHECK_THAT(input.refusal(arguments), has(expected["refusal"]));
      continue;
    }
    const StoredGraph graph = input.graph(arguments);
    CHECK(graph.edges == expected["edges"].get<Lines>());
    CHECK(graph.features == expected.value("features", Rows()));
    CHECK(graph.labels == expected.value("labels", Map()));
    CHECK(graph.splits == expected.value("splits", Map()));
    CHECK(graph.part_of == expected.value("parts", graph.part_of));
  }
}

}  // namespace
}  // namespace drover::testing
