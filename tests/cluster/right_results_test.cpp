// With default settings, ordinary data gives a right result or none.

#include <catch2/generators/catch_generators.hpp>

#include <cmath>
#include <set>

#include "base/random.hpp"
#include "tests/cluster/predictions.hpp"
#include "tests/harness/graphs.hpp"
#include "tests/harness/memory_limit.hpp"

namespace drover::testing {
namespace {

double noise(int node, int column) {
  return Key(1, Purpose::trial).at(node).at(column).unit() * 2 - 1;
}

/// A ring of 400 nodes, with a table whose label is called "y".
std::string ring(const LocalCluster& cluster, const std::string& header,
                 const std::function<std::string(int)>& row, const Words& flags = {}) {
  std::string edges;
  std::string nodes = "id," + header + "\n";
  for (int node = 0; node < 400; ++node) {
    edges += strf("{},{}\n", node, (node + 1) % 400);
    nodes += strf("{},{}\n", node, row(node));
  }
  return cluster.partition(Words{cluster.files().write("e.csv", edges), "--features",
                                 cluster.files().write("x.csv", nodes), "--labels", "x.csv:y",
                                 "--undirected", "--split-ratios", "0.5,0.25,0.25"} +
                           flags);
}

std::string job_with(const Cluster& cluster, const std::string& keys = "") {
  return cluster.job_file("graph.path = 'none'\n[train]\ndevice = 'cpu'\n" + keys);
}

TEST_CASE("Large targets are learned, and results are in their units") {
  const LocalCluster cluster;
  const auto price = [](int node) { return 5e6 + 2e5 * noise(node, 0); };
  const std::string graph =
      ring(cluster, "a,y", [&](int node) { return strf("{},{}", noise(node, 0), price(node)); },
           {"--label-kind", "value"});
  const std::string file = job_with(cluster, "task = 'node-regression'");
  const Outcome outcome = cluster.drover(launch_with(file, {graph}));
  check_success(cluster, outcome);
  CHECK_THAT(outcome.err, has("train rmse ") && has("valid rmse ") && !has("no better"));
  CHECK(cluster.status()["result"]["test"] < 3e4);  // Their mean gives 1.15e5.
  check_success(cluster, cluster.drover({"predict", file, "--model", "last", "--set", graph}));
  for (const auto& [id, row] : cluster.result_table("predictions.csv"))
    REQUIRE(std::abs(std::stod(row.at("y")) - price(std::stoi(id))) < 1e5);
}

TEST_CASE("A column of Unix times swamps nothing, and signed rows are normalised by their size") {
  const LocalCluster cluster;
  const auto label = [](int node) { return noise(node, 0) > 0 ? 1 : 0; };
  const std::string times = ring(cluster, "a,seen,y", [&](int node) {
    return strf("{},{},{}", 2 * label(node) - 1, 1.7e9 + 1e7 * noise(node, 1), label(node));
  });
  for (const char* model : {"train.model=sage", "train.model=gat"}) {
    const Outcome outcome = cluster.drover(
        launch_with(job_with(cluster, "fanout = [2]\nresidual = true\nlr = 0.1\nepochs = 150"),
                    {times, model}));
    CHECK_THAT(outcome.err, has("the feature \"seen\" is far from a scale of 1"));
    CHECK(cluster.status()["result"]["test"] > 0.95);
  }
  const auto signal = [&](int node) { return 2 * label(node) - 1 + noise(node, 2) / 4; };
  for (const auto& row : std::vector<std::function<std::string(int)>>{
           [&](int node) { return strf("{},{}", 8 + signal(node) / 20, 8 + noise(node, 1) / 20); },
           [&](int node) { return strf("{},{}", signal(node) / 200, noise(node, 1)); }}) {
    const std::string graph =
        ring(cluster, "a,b,y", [&](int node) { return strf("{},{}", row(node), label(node)); });
    CHECK(train(cluster, job_with(cluster, ""), {graph})["test"] > 0.95);
  }
  // Divided by their signed sums, all of these rows would be the same.
  const std::string signs = ring(
      cluster, "a,b,y", [&](int node) { return strf("{0},{0},{1}", noise(node, 0), label(node)); });
  CHECK(train(cluster, job_with(cluster, "normalize_features = true"), {signs})["test"] > 0.95);
}

TEST_CASE("Gaps do not flatten a large column, and other units are noticed") {
  const LocalCluster cluster;
  const auto times = [&](double unit) {
    const auto row = [&](int node) {
      const double early = noise(node, 0);
      return strf("{},{}", node % 10 == 0 ? "" : strf("{}", unit * (1.7e9 + 1e6 * early)),
                  early > 0 ? 1 : 0);
    };
    return ring(cluster, "seen,y", row, {"--missing-features", "zero"});
  };
  const std::string file = job_with(cluster, "lr = 0.03\nepochs = 100");
  CHECK(train(cluster, file, {times(1)})["test"] > 0.8);
  CHECK_THAT(cluster.drover({"predict", file, "--model", "last", "--set", times(1000)}).err,
             has("the values of \"seen\" are over 100 times as far out"));
}

TEST_CASE("A model of links gives the same embeddings when its graph is cut again") {
  const LocalCluster cluster;
  const auto graph = [&](const char* seed) {
    return ring(cluster, "a,y", [](int node) { return strf("{},{}", noise(node, 0), node % 2); },
                {"--seed", seed});
  };
  const std::string file = job_with(cluster, "task = 'link-prediction'\nepochs = 2");
  const auto embeddings = [&](const std::string& of) {
    check_success(cluster, cluster.drover({"predict", file, "--model", "last", "--set", of}));
    return cluster.result_table("embeddings.csv");
  };
  const std::string first = graph("1");
  train(cluster, file, {first});
  const Table own = embeddings(first);
  CHECK(distance(own, embeddings(graph("2"))) < 1e-4);
}

TEST_CASE("A model that has learned nothing ends with a warning, and an infinite output fails") {
  const LocalCluster cluster;
  const auto warnings = [&](const std::string& graph, const std::string& keys) {
    train(cluster, job_with(cluster, keys), {graph});
    return cluster.status()["warnings"].dump();
  };
  const auto unrelated = [](int node) {
    return strf("{},{}", noise(node, 0), noise(node, 1) > 0 ? 1 : 0);
  };
  CHECK_THAT(warnings(ring(cluster, "a,y", unrelated, {"--label-kind", "value"}),
                      "task = 'node-regression'"),
             has("no better than a constant"));
  CHECK_THAT(warnings(ring(cluster, "a,y",
                           [](int node) { return strf("1,{}", noise(node, 1) > 0.7 ? 1 : 0); }),
                      ""),
             has("predicts one class"));
  CHECK_THAT(
      warnings(ring(cluster, "a,y", [](int node) { return strf("1,{}", node % 15 == 0 ? 1 : 0); }),
               ""),
      has("for rare classes, set train.class_weights"));
  CHECK_THAT(warnings(ring(cluster, "a,y", unrelated), "metric = 'roc-auc'"),
             has("no better than a constant"));

  train(cluster, job_with(cluster, "epochs = 1"), {ring(cluster, "a,b,y", [](int node) {
          return strf("{},{},{}", 1e-6 * noise(node, 0), noise(node, 1), node % 2);
        })});
  const std::string huge = ring(
      cluster, "a,b,y", [](int node) { return strf("{},0,{}", node == 7 ? 3e38 : 0, node % 2); });
  const Outcome outcome =
      cluster.drover({"predict", job_with(cluster), "--model", "last", "--set", huge});
  CHECK(outcome.code == 1);
  CHECK_THAT(outcome.err, has("the output of layer 0 is "));
}

TEST_CASE("On random graphs, link prediction stays at chance however the reverse is given") {
  const LocalCluster cluster;
  const auto [reverse, flags] = GENERATE(table<std::string, Words>(
      {{"buys", {}}, {"bought_by", {}}, {"bought_by", {"--undirected"}}, {"", {}}}));
  CAPTURE(reverse, flags);
  std::set<std::pair<uint64_t, uint64_t>> pairs;
  std::map<std::string, std::string> files;
  for (uint64_t draw = 0; pairs.size() < 600; ++draw) {
    const uint64_t one = Key(2, Purpose::trial).at(draw).below(100);
    const uint64_t other = 100 + Key(3, Purpose::trial).at(draw).below(100);
    if (!pairs.emplace(one, other).second) continue;
    // Without files for the splits, the job draws them.
    files[reverse.empty() || pairs.size() > 120 ? "train"
          : pairs.size() > 60                   ? "valid"
                                                : "test"] += strf("{} buys {}\n", one, other);
    files["train"] += strf("{} {} {}\n", other, reverse.empty() ? "sold_to" : reverse, one);
  }
  for (const auto& [name, rows] : files) cluster.files().write("g/" + name, rows);
  const std::string file = job_with(cluster,
                                    "task = 'link-prediction'\nembedding_dim = 32\nhidden = 32\nlr "
                                    "= 0.01\nembedding_lr = 0.05\nbatch_size = 128\nepochs = 15");
  const std::string graph = cluster.partition(Words{"g", "--columns", "1,2,3"} + flags);
  for (const char* fanout : {"train.fanout=[]", "train.fanout=[3]"}) {
    CHECK(train(cluster, file, {graph, fanout, "train.model=gcn"})["test"] <
          0.12);  // Chance gives 0.05.
  }
}

TEST_CASE("Predictions have each class's probability, and text stays text or exact") {
  const LocalCluster cluster;
  std::string nodes = "id,a,y\n";
  const Words ids = [] {
    Words all{"=1+1", "-5", "@x", std::string(5000, 'w')};
    for (int node = 0; node < 36; ++node) all.push_back(strf("n{}", node));
    return all;
  }();
  for (size_t node = 0; node < ids.size(); ++node)
    nodes += strf("{},{},{}\n", ids[node], node % 2, node % 2 == 0 ? "fine" : "+fraud");
  const std::string graph = cluster.partition({cluster.files().write("e.csv", "from,to\nn0,n2\n"),
                                               "--features", cluster.files().write("x.csv", nodes),
                                               "--labels", "x.csv:y", "--split-ratios", "1,0,0"});
  const std::string file = job_with(cluster, "lr = 0.05");
  train(cluster, file, {graph});
  const auto predict = [&](const Words& flags) {
    const Outcome outcome =
        cluster.drover(Words{"predict", file, "--model", "last", "--set", graph} + flags);
    check_success(cluster, outcome);
    return outcome.err;
  };
  CHECK_THAT(predict({}), has("that a spreadsheet would evaluate"));
  const Table safe = cluster.result_table("predictions.csv");
  CHECK((safe.contains("'=1+1") && safe.contains("'@x")));
  CHECK(safe.at("-5").at("prediction") == "'+fraud");
  for (const auto& [id, row] : safe) {
    const double fraud = std::stod(row.at("probability_+fraud"));
    CHECK(std::abs(fraud + std::stod(row.at("probability_fine")) - 1) < 1e-5);
    CHECK(row.at("probability") == row.at(fraud > 0.5 ? "probability_+fraud" : "probability_fine"));
  }
  CHECK_THAT(predict({"--raw-text"}), !has("spreadsheet"));
  CHECK(cluster.result_table("predictions.csv").at("=1+1").at("prediction") == "fine");

  predict({"--format", "npy"});
  CHECK(lines(read_file(cluster.result_path("ids.txt"))).size() == ids.size());
  CHECK(tree_bytes(cluster.result_path("")) < 30'000);

  // Parquet is read back as labels, which name the same nodes only if every id is exact.
  predict({"--format", "parquet"});
  CHECK(list_directory(cluster.result_path("")) ==
        Words{"embeddings.parquet", "predictions.parquet"});
  const Outcome again = cluster.drover({"partition", "e.csv", "--features", "x.csv:a", "--labels",
                                        cluster.result_path("predictions.parquet:prediction"),
                                        "--parts", "1", "--out", "again"});
  CHECK_THAT(again.out, has(R"("+fraud": 20; "fine": 20)"));
}

TEST_CASE("A hub that is evaluated in pieces gets the output that it gets whole") {
  const LocalCluster cluster;
  // Chunks are bounded in bytes, so a wide column that no model uses makes the pieces small.
  const auto star = [&](size_t padding) {
    std::string edges = "head,relation,tail\n";
    std::string nodes = "id,a,b,y,padding\n";
    std::string zeros;
    while (zeros.size() < 2 * padding) zeros += "0 ";
    for (int node = 0; node < 2000; ++node) {
      edges += strf("{},{},0\n", node, node < 100 ? "few" : "many");
      nodes += strf("{},{},{},{},[{}]\n", node, noise(node, 0) + node / 500.0, noise(node, 1),
                    node % 2, zeros);
    }
    return cluster.partition({cluster.files().write("e.csv", edges), "--features",
                              cluster.files().write("x.csv", nodes) + (padding > 0 ? "" : ":a,b"),
                              "--labels", "x.csv:y", "--split-ratios", "0.1,0,0"});
  };
  const std::string narrow = star(0);
  const std::string wide = star(8000);
  const std::string file = job_with(cluster, "epochs = 1\nhidden = 8\nfanout = [5, 5]");
  for (const std::string model : {"sage", "gcn", "gat", "rgcn"}) {
    CAPTURE(model);
    train(cluster, file, {narrow, "train.model=" + model});
    const auto embeddings = [&](const std::string& graph) {
      check_success(cluster, cluster.drover({"predict", file, "--model", "last", "--set", graph}));
      return cluster.result_table("embeddings.csv");
    };
    const double difference = distance(embeddings(narrow), embeddings(wide));
    CHECK(difference < 1e-4);
    CHECK(difference > 0);  // Only the order of the sums shows that there were pieces.
  }
}

TEST_CASE("Evaluation fits in the memory that preflight asked for, with a hub or many classes") {
  need_namespaces();
  const Cluster cluster({.hosts = 1});
  const auto [nodes, classes, keys] = GENERATE(table<int, int, std::string>(
      {{400'000, 2, "model = 'gat'"}, {20'000, 20'000, "metric = 'roc-auc'\nbatch_size = 100"}}));
  CAPTURE(keys);
  std::string edges;
  std::string rows = "id,a,y\n";
  for (int node = 0; node < nodes; ++node) {
    edges += strf("{},0\n", node);
    rows += strf("{},{},{}\n", node, node % 3, node % classes);
  }
  const std::string graph =
      partition(cluster.files(), 1,
                {cluster.files().write("e.csv", edges), "--features",
                 cluster.files().write("x.csv", rows), "--labels", cluster.files().path("x.csv:y"),
                 "--undirected", "--split-ratios", "0.01,0.05,0.05"});
  const std::string file = cluster.job_file(
      strf("graph.path = '{}'\n[train]\ndevice = 'cpu'\nepochs = 1\n{}", graph, keys));
  const uint64_t planned =
      Json::parse(cluster.drover({"plan", file, "--json"}).out)["hosts"][0]["memory_bytes"];
  CHECK(planned < 300 * mib);
  const MemoryLimit limit(planned + 16 * mib);  // The supervisor and sshd are in it too.
  need(limit.works(), "the right to make a memory cgroup");
  limit.add(cluster.host(1).init());
  train(cluster, file);
}

}  // namespace
}  // namespace drover::testing
