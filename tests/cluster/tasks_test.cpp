// The models and the tasks, from the cluster file to `predict`.

#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>

#include <cmath>
#include <numeric>
#include <set>

#include "base/text.hpp"
#include "catalog/metrics.hpp"
#include "tests/cluster/drill.hpp"
#include "tests/harness/standards.hpp"

namespace drover::testing {
namespace {

/// The numbers of a CSV file's rows, by the fields before them.
using Rows = std::map<std::string, std::vector<double>>;

Rows predicted(const Cluster& cluster, const std::string& file, const std::string& what,
               const Words& flags = {}, size_t names = 1) {
  check_success(cluster,
                cluster.drover(Words{"predict", file, "--model", "last", "--only", what} + flags));
  const std::string text =
      read_file(strf("{}/{}.csv", cluster.status()["result"]["output"].get<std::string>(), what));
  Rows rows;
  for (const std::string_view line : lines(std::string_view(text).substr(text.find('\n') + 1))) {
    const auto fields = split(line, ',');
    auto& numbers = rows[std::string(fields.at(names - 1))];
    for (const std::string_view field : std::span(fields).subspan(names))
      numbers.push_back(parse_number<double>(field).value_or(NAN));
  }
  return rows;
}

std::string shop_job(const Cluster& cluster, const std::string& kind, const std::string& keys) {
  return cluster.job_file(strf(
      "graph.path = '{}'\n[train]\ndevice = 'cpu'\nhidden = 16\nlr = 0.02\nbatch_size = 50\n{}",
      make_shop(cluster.files(), 3, kind), keys));
}

int number_in(const std::string& id) {
  return std::stoi(id.substr(1));
}

TEST_CASE("Each file of configs/standards reaches its target on its real graph") {
  const Standard standard = GENERATE(from_range(standards()));
  CAPTURE(standard.name());
  const Cluster cluster;
  if (standard.is_slow) {
    // `./dev bench accuracy` trains it on its own graph.
    CHECK(standard.run(cluster, make_shop(cluster.files(), 2), 0)["metric"] == "mrr");
    return;
  }
  need(path_exists(real_data("")), "the real graphs");
  const Json result = standard.run(cluster, make_real_graph(cluster.files(), standard.graph), 0);
  CHECK(catalog::improvement(result["metric"].get<std::string>(), result["test"],
                             standard.worst_of_one) >= 0);
}

TEST_CASE("Each model trains on two node types of different widths, and predicts for the target") {
  const Cluster cluster;
  const std::string file = shop_job(cluster, "class", "");
  for (const std::string model : {"sage", "gcn", "gat", "rgcn"}) {
    CAPTURE(model);
    CHECK(train(cluster, file, {"train.model=" + model})["test"] > 0.85);
  }
  const Json result = cluster.status()["result"];
  CHECK(predicted(cluster, file, "embeddings").size() == shop_users);
  CHECK(cluster.status()["result"]["metrics"] == result["metrics"]);
  // A user's own features say nothing.
  CHECK(train(cluster, file, {"train.fanout=[]"})["test"] < 0.5);
}

TEST_CASE("Macro F1, ROC AUC and RMSE over all ranks are those of the predictions") {
  const Cluster cluster;
  const Words brief{"train.epochs=2", "roles.trainers=2"};
  SECTION("Labels") {
    const std::string file = shop_job(cluster, "multi-label", "metric = 'roc-auc'");
    const Json result = train(cluster, file, brief);
    const Rows rows = predicted(cluster, file, "predictions", {"--split", "test"});
    REQUIRE(rows.size() == shop_users / 4);
    double f1 = 0;
    double area = 0;
    for (const int label : {0, 1}) {
      std::array<std::vector<double>, 2> scores;
      for (const auto& [id, row] : rows)
        scores.at(number_in(id) >> label & 1).push_back(row.at(label));
      const auto said = [&](int side) {
        return static_cast<double>(
            std::ranges::count_if(scores.at(side), [](double score) { return score > 0.5; }));
      };
      f1 += said(1) / (said(0) + said(1) + static_cast<double>(scores[1].size()));
      for (const double member : scores[1]) {
        for (const double other : scores[0])
          area +=
              member > other ? 0.5 / static_cast<double>(scores[0].size() * scores[1].size()) : 0;
      }
    }
    CHECK(result["metric"] == "roc-auc");
    CHECK(std::abs(result["test"].get<double>() - area) < 1e-9);
    CHECK(std::abs(result["metrics"]["test"]["macro-f1"].get<double>() - f1) < 1e-9);
    CHECK(area < 1);
    CHECK(train(cluster, file)["test"] > 0.95);
  }
  SECTION("Values") {
    const std::string file = shop_job(cluster, "value", "task = 'node-regression'\ndropout = 0");
    const Json result = train(cluster, file);
    double squares = 0;
    const Rows rows = predicted(cluster, file, "predictions", {"--split", "valid"});
    for (const auto& [id, row] : rows)
      squares += std::pow(row.at(0) - std::stod(shop_label(number_in(id), "value")), 2);
    CHECK(result["metric"] == "rmse");
    CHECK(std::abs(result["valid"].get<double>() -
                   std::sqrt(squares / static_cast<double>(rows.size()))) < 1e-5);
    CHECK(result["test"] < 0.5);
  }
}

TEST_CASE("The filtered MRR and Hits@k are those of the embeddings, and ties gain nothing") {
  const Cluster cluster({.hosts = 3});
  constexpr int count = 90;
  std::array<std::string, 3> splits;
  std::set<std::pair<int, int>> known;
  std::vector<std::pair<int, int>> tested;
  std::string features;
  for (int node = 0; node < count; ++node) {
    for (const int hop : {1, 2, 3, 4}) {
      const int other = (node + hop) % count;
      const size_t split = hop == 2 ? node % 3 : 0;
      splits.at(split) += strf("n{} n{}\n", node, other);
      if (split == 2) splits[0] += strf("n{} n{}\n", other, node);  // It must not leak.
      known.insert({{node, other}, {other, node}});
      if (split == 2) tested.insert(tested.end(), {{node, other}, {other, node}});
    }
    features += strf("n{} 1.5\n", node);
  }
  for (const auto& [name, at] : {std::pair("train", 0), {"valid", 1}, {"test", 2}})
    cluster.files().write(strf("ring/{}.txt", name), splits.at(at));
  must_run({built("drover"), "partition", cluster.files().path("ring"), "--features",
            cluster.files().write("same.txt", features), "--undirected", "--parts", "2", "--out",
            cluster.files().path("graph")});
  const Json graph = Json::parse(cluster.drover({"inspect", "graph", "--json"}).out);
  CHECK(graph["edges"] == known.size());
  const std::string file = cluster.job_file(
      "graph.path = 'graph'\nroles.trainers = 2\ntrain = {device = 'cpu', task = "
      "'link-prediction', hidden = 8, lr = 0.03, epochs = 40, dropout = 0}");

  const Json result = train(
      cluster, file,
      {"train.embedding_dim=8", "train.metric=hits@2", "train.batch_size=8", "train.epochs=10"});
  const Rows rows = predicted(cluster, file, "embeddings");
  const auto score = [&](int one, int other) {
    const auto& row = rows.at(strf("n{}", one));
    return std::inner_product(row.begin(), row.end(), rows.at(strf("n{}", other)).begin(), 0.0);
  };
  double mrr = 0;
  double hits = 0;
  for (const auto& [source, target] : tested) {
    int place = 1;
    for (int other = 0; other < count; ++other) {
      place +=
          !known.contains({source, other}) && score(source, other) > score(source, target) ? 1 : 0;
    }
    mrr += 1.0 / place / static_cast<double>(tested.size());
    hits += place <= 2 ? 1 / static_cast<double>(tested.size()) : 0;
  }
  CHECK(mrr > 0.2);
  CHECK(std::abs(result["metrics"]["test"]["mrr"].get<double>() - mrr) < 1e-9);
  CHECK(std::abs(result["test"].get<double>() - hits) < 1e-9);

  // With the same features and no embeddings, all nodes tie. Each has 8 known neighbours.
  const Words alike{"train.epochs=1", "train.fanout=[2]"};
  CHECK(std::abs(train(cluster, file, alike)["test"].get<double>() - 1 / (1 + (count - 8) / 2.0)) <
        1e-9);
  const double sampled = train(cluster, file, alike + Words{"train.eval_negatives=20"})["test"];
  CHECK((sampled >= 1 / 11.0 && sampled <= 1 / 7.0));
}

TEST_CASE("In every task, samplers, servers, the cache and a stop change no bit") {
  const Cluster cluster;
  const auto [kind, keys] = GENERATE(table<std::string, std::string>(
      {{"class", "model = 'gcn'\nresidual = true"},
       {"multi-label", "model = 'gat'\nlayer_norm = true"},
       {"value", "model = 'rgcn'\nbases = 2\ntask = 'node-regression'\nembedding_dim = 4"},
       {"class", "model = 'rgcn'\ntask = 'link-prediction'\nnegative_sampling = 'uniform'"},
       {"class",
        "task = 'link-prediction'\nfanout = []\nembedding_dim = 4\neval_negatives = 30"}}));
  CAPTURE(keys);
  const std::string file = shop_job(cluster, kind, keys + "\nepochs = 2\neval_every = 1");
  const Json usual = train(cluster, file);
  const Json other =
      train(cluster, file, {"roles.samplers=3", "roles.servers=2", "graph.cache=off"});
  train(cluster, file, {"train.epochs=1", "roles.samplers=0"});
  check_success(cluster, cluster.drover({"launch", file, "--resume", "last"}));
  for (const Json& result : {other, cluster.status()["result"]}) {
    CHECK(result["weights_digest"] == usual["weights_digest"]);
    CHECK(result["metrics"] == usual["metrics"]);
  }
}

TEST_CASE("An untyped edge list gets a seeded split, and plain embeddings learn its links") {
  const Cluster cluster;
  const std::string file = cluster.job_file(
      strf("graph.path = '{}'\ntrain = {{device = 'cpu', task = 'link-prediction', fanout = [], "
           "embedding_dim = 16, lr = 0.03, epochs = 3, eval_negatives = 99}}",
           small_graph(cluster, 2)));
  const Json result = train(cluster, file);
  CHECK(result["metric"] == "mrr");
  CHECK(result["test"] > 0.1);  // Chance gives 0.05.
  CHECK(train(cluster, file, {"train.split_seed=1"})["test"] != result["test"]);
  CHECK(
      train(cluster, file, {"train.edge_split=[0.9,0.1,0]", "train.fanout=[5]"})["test"].is_null());
}

TEST_CASE("Training stops early once the validation has not improved for a while") {
  const Cluster cluster;
  const std::string file =
      shop_job(cluster, "class", "epochs = 100000\neval_every = 1\npatience = 4");
  const Outcome outcome = cluster.drover(launch_with(file, {"roles.samplers=2"}));
  check_success(cluster, outcome);
  CHECK(cluster.status()["warnings"].empty());
  const Json epochs = Json::parse(read_file(
      cluster.status()["result"]["output"].get<std::string>() + "/metrics.json"))["epochs"];
  const auto best = std::max_element(
      epochs.begin(), epochs.end(),
      [](const Json& one, const Json& other) { return one["valid"] < other["valid"]; });
  CHECK(epochs.end() - best == 5);
}

TEST_CASE("A setting that does not fit the graph is refused before the launch, with the fix") {
  const Cluster cluster({.transport = "local"});
  const std::string file = shop_job(cluster, "class", "");
  must_run({built("drover"), "partition", cluster.files().write("bare.txt", "1 2\n2 3\n3 1\n"),
            "--parts", "1", "--out", cluster.files().path("bare")});
  for (const auto& [settings, words] : std::vector<std::pair<Words, Words>>{
           {{"train.target=usr"}, {"no such node type", "it can be \"user\""}},
           {{"train.target=item"}, {"no labels for that type"}},
           {{"train.task=node-regression"}, {"are classes", "--label-kind value"}},
           {{"train.metric=mrr"}, {"multi-class", "\"accuracy\" or"}},
           {{"train.model=gat", "train.heads=3"}, {"not a multiple of train.heads"}},
           {{"train.program=absent"}, {"train.program: cannot run"}},
           {{"graph.path=bare", "train.task=link-prediction"},
            {"no node features", "train.embedding_dim = 64"}},
           {{"graph.path=bare", "train.embedding_dim=4"}, {"no labels", "link-prediction"}}}) {
    const Outcome outcome = cluster.drover(launch_with(file, settings));
    CHECK(outcome.code == 2);
    for (const std::string& word : words) CHECK_THAT(outcome.err, has(word));
  }
}

TEST_CASE("A model of one's own builds against an installation, and trains, resumes and predicts") {
  Cluster cluster;
  const std::string prefix = use_installation(cluster);
  const std::string project = cluster.files().path("gin");
  fs::copy(source_path("examples/gin"), project);
  must_run(
      {"cmake", "-S", project, "-B", project + "/build", "-G", "Ninja", "-DDrover_ROOT=" + prefix});
  must_run({"cmake", "--build", project + "/build"});
  CHECK_THAT(must_run({"readelf", "--dynamic", project + "/build/gin"}), has("RUNPATH"));
  must_run({"cmake", "-S", project, "-B", project + "/other", "-G", "Ninja",
            "-DDrover_ROOT=" + build_directory().native()});
  if (NetworkNamespace::available()) {
    for (const std::string& directory : {prefix, project}) hide(cluster, directory, 1);
  }
  const std::string file = cluster.job_file(short_training(small_graph(cluster, 2)) +
                                            "program = 'gin/build/gin'\noptions.epsilon = 0.5");

  const Json usual = train(cluster, file, {"train.epochs=4"});
  CHECK(usual["test"] > 0.9);
  CHECK(predicted(cluster, file, "embeddings").size() == 3000);
  CHECK(cluster.status()["result"]["test"] == usual["test"]);
  train(cluster, file, {"train.epochs=2"});
  check_success(cluster,
                cluster.drover(launch_with(file, {"train.epochs=4"}) + Words{"--resume", "last"}));
  CHECK(cluster.status()["result"]["weights_digest"] == usual["weights_digest"]);
  CHECK(train(cluster, file, {"train.task=link-prediction", "train.epochs=1"})["metric"] == "mrr");
  CHECK_THAT(cluster.drover(launch_with(file, {"train.options.epsilon=much"})).err,
             has("train.options.epsilon must be a number"));
  CHECK(
      cluster
          .drover({"plan", project + "/gin.toml", "--set", "graph.path=" + small_graph(cluster, 2)})
          .code == 0);
}

}  // namespace
}  // namespace drover::testing
