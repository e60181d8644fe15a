// The labels of edges, time, and new data, from a description to `predict`.

#include <catch2/generators/catch_generators.hpp>

#include <cmath>
#include <set>

#include "base/random.hpp"
#include "tests/cluster/predictions.hpp"
#include "tests/harness/events.hpp"

namespace drover::testing {
namespace {

const std::string timed_labels = "time = 'time'\nlabels = 'label'\nfeatures = { label = 'number' }";

struct VisitsCluster : LocalCluster {
  /// Returns the setting for the graph.
  std::string store(std::span<const Visit> visits, const std::string& keys,
                    const Words& flags = {"--split-by-time", "0.6,0.2,0.2"}, int parts = 2) const {
    return partition(Words{Visits::write(files(), visits, keys)} + flags, parts);
  }

  std::string job(const std::string& keys) const {
    return job_file(
        "graph.path = 'none'\n[train]\ndevice = 'cpu'\nhidden = 16\nlr = 0.02\ndropout = 0\n"
        "batch_size = 100\nepochs = 5\n" +
        keys);
  }
};

TEST_CASE("A label that only the present or the future reveals stays at chance") {
  // All of a user's visits have one label, which is also their feature.
  const auto visits_over = [](int seconds) {
    std::vector<Visit> visits;
    for (int user = 0; user < 500; ++user) {
      const auto label = static_cast<int>(Key(user, Purpose::trial).below(2));
      for (int at = 0; at < 4; ++at)
        visits.push_back({user, (user + 9 * at) % Visits::items, 4 * user + at % seconds, label});
    }
    return visits;
  };
  const VisitsCluster cluster;
  const std::string file = cluster.job("task = 'edge-classification'\nfanout = [4, 4]");
  const std::string at_once = cluster.store(visits_over(1), timed_labels);
  const std::string in_turn = cluster.store(visits_over(4), timed_labels);
  for (const std::string model : {"sage", "gcn", "gat", "rgcn"}) {
    CAPTURE(model);
    CHECK(train(cluster, file, {at_once, "train.model=" + model})["test"] < 0.66);
    // Three of four visits follow one that shows the label.
    CHECK(train(cluster, file, {in_turn, "train.model=" + model})["test"] > 0.8);
  }
  CHECK_THAT(cluster.drover(launch_with(file, {at_once, "train.temporal=off"})).err,
             has("only time hides it from its own example"));
}

TEST_CASE("A column that gives the label away ends the job with a warning") {
  const VisitsCluster cluster;
  std::string rows = "id,time,refunded,fraud\n";
  for (int row = 0; row < 6000; ++row)
    rows += strf("{0},{1},{2},{2}\n", row, 1'700'000'000 + row, row % 7 / 6);
  cluster.files().write("rows.csv", rows);
  const std::string graph = cluster.partition(
      {cluster.files().write("rows.toml",
                             "[nodes.row]\nfile = 'rows.csv'\ntime = 'time'\nlabels = 'fraud'\n"
                             "features = { refunded = 'category' }\nreferences = { time = 'moment' "
                             "}\n[nodes.moment]\n"),
       "--split-by-time", "0.6,0.2,0.2"});
  CHECK_THAT(cluster.drover(launch_with(cluster.job("metric = 'roc-auc'"), {graph})).err,
             has("roc-auc is 1.0000, which is rarely earned"));
}

TEST_CASE("A prediction repeats what partition said of a column in another unit") {
  const VisitsCluster cluster;
  const auto store = [&](int unit, const Words& flags) {
    std::string rows = "id,shop,amount,fraud\n";
    for (int row = 0; row < 300; ++row)
      rows += strf("{},{},{},{}\n", row, row % 5, (10 + row % 9) * unit, row % 2);
    cluster.files().write("rows.csv", rows);
    return cluster.partition(Words{cluster.files().write(
                                 "rows.toml",
                                 "[nodes.row]\nfile = 'rows.csv'\nlabels = 'fraud'\nfeatures = { "
                                 "amount = 'number' }\nreferences = { shop = 'shop' "
                                 "}\n[nodes.shop]\n")} +
                             flags);
  };
  const std::string file = cluster.job("");
  train(cluster, file, {store(1, {"--split-ratios", "0.6,0.2,0.2"}), "train.epochs=1"});
  const std::string job = cluster.status()["job"];
  const auto said = [&](int unit) {
    return cluster.drover({"predict", file, "--model", job, "--set", store(unit, {"--like", job})})
        .err;
  };
  CHECK_THAT(said(100), has("may mean nothing") && has("\"amount\" are far outside"));
  CHECK_THAT(said(1), !has("may mean nothing"));
}

TEST_CASE("Tomorrow's data, in another cut, changes no score of yesterday") {
  const VisitsCluster cluster;
  std::vector<Visit> visits = Visits::draw(600, 0, 40);
  const std::string file =
      cluster.job("task = 'edge-regression'\nembedding_dim = 4\nembedding_types = ['user']\n" +
                  GENERATE(as<std::string>(), "temporal = 'last'\nfanout = [3, 3]",
                           "model = 'gcn'\nfanout = [-1, -1]"));
  const std::string keys = timed_labels + "\nlabel_kind = 'value'";
  const std::string today = cluster.store(visits, keys);
  const Json trained = train(cluster, file, {today});
  const std::string job = cluster.status()["job"];

  double absolute = 0;
  const auto tested = cluster.predict(file, {"--model", job, "--set", today, "--split", "test"});
  for (const auto& row : tested)
    absolute +=
        std::abs(std::stod(row.at("label")) - visits.at(std::stoi(row.at("edge_id"))).label);
  CHECK(std::abs(absolute / static_cast<double>(tested.size()) -
                 trained["metrics"]["test"]["mae"].get<double>()) < 1e-5);
  REQUIRE(cluster.predict(file, {"--model", job, "--set", today}).size() == visits.size());
  const Table before = cluster.result_table("predictions.csv");

  std::ranges::copy(Visits::draw(300, 40, 60), std::back_inserter(visits));
  visits.push_back({.user = 1000, .second = 60});
  const std::string tomorrow = cluster.store(visits, keys, {"--like", job}, 3);
  const Outcome outcome = cluster.drover({"predict", file, "--model", job, "--set", tomorrow});
  check_success(cluster, outcome);
  CHECK_THAT(outcome.err, has("no embedding for 1 node of this graph"));
  Table after = cluster.result_table("predictions.csv");
  REQUIRE(after.size() == visits.size());
  const Table::mapped_type latest = after.at("900");
  std::erase_if(after, [&](const auto& row) { return !before.contains(row.first); });
  CHECK(distance(before, after) < 1e-5);

  check_success(cluster, cluster.drover({"predict", file, "--model", job, "--set", tomorrow,
                                         "--format", "parquet"}));
  CHECK(path_exists(cluster.result_path("predictions.parquet")));

  const Table::mapped_type& early = before.at("7");
  std::string pairs = "user,item,time\n";
  for (const auto& row : {latest, early})
    pairs += strf("{},{},{}\n", row.at("source"), row.at("target"), row.at("time"));
  const auto scored = cluster.predict(file, {"--model", job, "--set", tomorrow, "--pairs",
                                             cluster.files().write("pairs.csv", pairs)});
  REQUIRE(scored.size() == 2);
  cluster.files().write("pairs.csv", "user,item,time\nu1,i1,45304.4\n");
  CHECK_THAT(
      cluster.drover({"predict", file, "--model", job, "--set", tomorrow, "--pairs", "pairs.csv"})
          .err,
      has("pairs.csv:2: its time is a small number"));
  CHECK(std::abs(std::stod(scored[0].at("label")) - std::stod(latest.at("label"))) < 1e-5);
  CHECK(std::abs(std::stod(scored[1].at("label")) - std::stod(early.at("label"))) < 1e-5);
}

TEST_CASE("A temporal job has the same weights with or without the cache, and after a resume") {
  const VisitsCluster cluster;
  const std::string file = cluster.job(
      "task = 'edge-classification'\nfanout = [3, 3]\nembedding_dim = 4\nembedding_types = "
      "['item']\n"
      "class_weights = 'balanced'\neval_every = 1\ncheckpoint_steps = 1000");
  const std::string graph =
      cluster.store(Visits::draw(800, 0, 50), timed_labels + "\nweight = 'weight'");
  const Json digest = train(cluster, file, {graph})["weights_digest"];
  train(cluster, file, {graph, "train.epochs=2", "graph.cache=off", "roles.samplers=2"});
  check_success(cluster, cluster.drover(launch_with(file, {graph}) + Words{"--resume", "last"}));
  CHECK(cluster.status()["attempts"][0]["resumed_step"] > 0);
  CHECK(cluster.status()["result"]["weights_digest"] == digest);
}

TEST_CASE("An edge's decoder takes its own features, and class weights find a rare class") {
  // A visit of weight 3 is rare one time in three, and no other is.
  std::vector<Visit> visits = Visits::draw(3000, 0, 50);
  for (size_t at = 0; at < visits.size(); ++at)
    visits[at].label = visits[at].weight == 3 && at % 3 == 0 ? 1 : 0;
  const VisitsCluster cluster;
  const std::string graph =
      cluster.store(visits, "labels = 'label'\nfeatures = { weight = 'category' }",
                    {"--split-ratios", "0.6,0.2,0.2"});
  const std::string file =
      cluster.job("task = 'edge-classification'\nfanout = [3]\nmetric = 'pr-auc'");
  const auto count_rare = [&](const Words& settings) {
    const Json result = train(cluster, file, Words{graph} + settings);
    const auto rows = cluster.predict(file, {"--model", "last", "--set", graph, "--split", "test"});
    std::map<double, std::pair<double, double>, std::greater<>> tied;  // Rare edges, and all.
    for (const auto& row : rows) {
      auto& [rare, all] = tied[std::stod(row.at("probability_1"))];
      rare += visits.at(std::stoi(row.at("edge_id"))).label;
      ++all;
    }
    double seen = 0;
    double rare = 0;
    double precisions = 0;
    for (const auto& [score, counts] : tied)
      precisions += counts.first * (rare += counts.first) / (seen += counts.second);
    CHECK(std::abs(precisions / rare - result["test"].get<double>()) < 2e-3);
    CHECK(result["metrics"]["test"]["roc-auc"] > 0.85);
    return std::ranges::count_if(rows, [](const auto& row) { return row.at("prediction") == "1"; });
  };
  CHECK(count_rare({}) < 40);
  CHECK(count_rare({"train.class_weights=balanced"}) > 110);
  CHECK(count_rare({"train.class_weights={ 1 = 10 }"}) > 110);
  CHECK_THAT(cluster.drover(launch_with(file, {graph, "train.class_weights={ fraud = 2 }"})).err,
             has("names \"fraud\", and the classes are 0 and 1"));

  CHECK_THAT(
      cluster.drover(launch_with(file, {graph, "train.task=link-prediction", "train.metric=mrr"}))
          .err,
      has("is for its labels, and all its edges carry messages"));

  const Words pairs{"--model", "last", "--set", graph, "--pairs", "pairs.csv"};
  const std::string stored = strf("user,item\nu{},i{}\n", visits[0].user, visits[0].item);
  cluster.files().write("pairs.csv", stored);
  CHECK(cluster.predict(file, pairs).size() == 1);
  const auto is_stored = [&](int item) {
    return std::ranges::any_of(
        visits, [&](const Visit& visit) { return visit.user == 0 && visit.item == item; });
  };
  int item = 0;
  while (is_stored(item)) ++item;
  cluster.files().write("pairs.csv", strf("{}u0,i{}\n", stored, item));
  CHECK_THAT(cluster.drover(Words{"predict", file} + pairs).err,
             has("pairs.csv:3: the graph has no such edge"));
}

TEST_CASE("Recall and NDCG are those of `predict --top`, which leaves out what a source has") {
  std::vector<Visit> visits;
  for (std::set<std::pair<int, int>> pairs; const Visit& visit : Visits::draw(1200, 0, 100'000)) {
    const bool may_repeat = visit.second % 20 == 0;
    if (pairs.emplace(visit.user, visit.item).second || may_repeat) visits.push_back(visit);
  }
  const VisitsCluster cluster;
  const auto [settings, flags] = GENERATE(
      std::pair<std::string, Words>("fanout = []", {}),
      std::pair<std::string, Words>("fanout = [4]", {}),
      std::pair<std::string, Words>("fanout = [4]", {"--split-per-source"}),
      std::pair<std::string, Words>("fanout = [4]\ntemporal = 'off'", {"--split-per-source"}));
  CAPTURE(settings, flags);
  // The task ignores the labels. They let `predict` of an edge task list each split's rows.
  const std::string graph = cluster.store(visits, "time = 'time'\nlabels = 'label'",
                                          Words{"--split-by-time", "0.6,0.2,0.2"} + flags);
  std::string file = cluster.job("task = 'edge-classification'\nfanout = [1]");
  train(cluster, file, {graph, "train.epochs=1"});
  std::map<std::string, std::set<std::string>> wanted;
  for (const auto& row :
       cluster.predict(file, {"--model", "last", "--set", graph, "--split", "test"})) {
    wanted[row.at("source")].insert(row.at("target"));
    visits.at(std::stoi(row.at("edge_id"))).weight = -1;
  }
  const auto has_visited = [&](const Table::mapped_type& row, bool in_test_too) {
    return std::ranges::any_of(visits, [&](const Visit& visit) {
      return strf("u{}", visit.user) == row.at("source") &&
             strf("i{}", visit.item) == row.at("target") && (in_test_too || visit.weight >= 0);
    });
  };

  file = cluster.job(
      "task = 'link-prediction'\nembedding_dim = 8\nnegatives = 8\nmetric = 'ndcg@5'\n" + settings);
  const Json result = train(
      cluster, file,
      {graph, "train.epochs=10", "train.hidden=8", "train.batch_size=25", "roles.trainers=2"});
  const auto rows =
      cluster.predict(file, {"--model", "last", "--set", graph, "--top", "5", "--split", "test"});
  REQUIRE(rows.size() == 5 * wanted.size());
  double recall = 0;
  double ndcg = 0;
  for (const auto& row : rows) {
    CHECK_FALSE(has_visited(row, false));
    const std::set<std::string>& targets = wanted.at(row.at("source"));
    if (!targets.contains(row.at("target"))) continue;
    double ideal = 0;
    for (size_t at = 0; at < std::min<size_t>(5, targets.size()); ++at)
      ideal += 1 / std::log2(at + 2);
    recall += 1 / static_cast<double>(targets.size() * wanted.size());
    ndcg +=
        1 / std::log2(std::stoi(row.at("rank")) + 1) / ideal / static_cast<double>(wanted.size());
  }
  CHECK(std::abs(result["metrics"]["test"]["recall@5"].get<double>() - recall) < 1e-9);
  CHECK(std::abs(result["test"].get<double>() - ndcg) < 1e-9);
  CHECK(recall > 0.21);  // A guess gets about 0.15.

  const auto now = cluster.predict(file, {"--model", "last", "--set", graph, "--top", "3"});
  CHECK(now.size() == size_t{3} * Visits::users);
  for (const auto& row : now) CHECK_FALSE(has_visited(row, true));
  const std::string pair = strf("user,item\n{},{}\n", now[4].at("source"), now[4].at("target"));
  const auto scored = cluster.predict(file, {"--model", "last", "--set", graph, "--pairs",
                                             cluster.files().write("pair.csv", pair)});
  CHECK(std::abs(std::stod(scored.at(0).at("score")) - std::stod(now[4].at("score"))) < 1e-4);
}

TEST_CASE("No item is recommended before it exists, and no node to itself") {
  const VisitsCluster cluster;
  std::vector<Visit> visits = Visits::draw(400, 0, 30);
  std::erase_if(visits,
                [](const Visit& visit) { return Visits::second_of(visit.item) >= visit.second; });
  std::string graph =
      cluster.partition({Visits::write(cluster.files(), visits, "time = 'time'", true),
                         "--split-by-time", "0.6,0.2,0.2"});
  const std::string file =
      cluster.job("task = 'link-prediction'\nembedding_dim = 8\nnegatives = 8");
  for (const char* fanout : {"train.fanout=[]", "train.fanout=[3]"}) {
    train(cluster, file, {graph, fanout});
    const auto rows = cluster.predict(
        file, {"--model", "last", "--set", graph, "--top", "40", "--split", "test"});
    REQUIRE(rows.size() > 100);
    CHECK(std::ranges::all_of(rows, [](const auto& row) {
      return Visits::second_of(std::stoi(row.at("target").substr(1))) < 30;
    }));
  }

  std::string ring = "source,target\n";
  for (int node = 0; node < 30; ++node) ring += strf("{},{}\n", node, (node + 1) % 30);
  graph = cluster.partition({cluster.files().write("ring.csv", ring), "--undirected"});
  train(cluster, file, {graph, "train.fanout=[]"});
  const auto rows = cluster.predict(file, {"--model", "last", "--set", graph, "--top", "40"});
  CHECK(rows.size() == size_t{30} * 27);
  CHECK(std::ranges::none_of(rows,
                             [](const auto& row) { return row.at("source") == row.at("target"); }));
}

TEST_CASE("A row sees what it refers to at its own time, and `--ids` finds the table's id column") {
  // Each order has a customer of its own, who comes to be with it, and whose age is its label.
  std::string customers = "customer_id,since,age\n";
  std::string orders = "customer_id,number,time,label\n";
  for (int row = 0; row < 400; ++row) {
    const auto label = Key(row, Purpose::trial).below(2);
    customers += strf("{},{},{}\n", 399 - row, Visits::first_second + row, label);
    orders += strf("{},{},{},{}\n", 399 - row, row, Visits::first_second + row, label);
  }
  const VisitsCluster cluster;
  cluster.files().write("customers.csv", customers);
  cluster.files().write("orders.csv", orders);
  const std::string graph = cluster.partition({cluster.files().write("orders.toml", R"(
      [nodes.customer]
      file = "customers.csv"
      id_column = "customer_id"
      time = "since"
      features = { age = "number" }
      [nodes.order]
      file = "orders.csv"
      id_column = "number"
      time = "time"
      labels = "label"
      references = { customer_id = "customer" })"),
                                               "--split-by-time", "0.6,0.2,0.2"});
  const std::string file = cluster.job("fanout = [2]");
  CHECK(train(cluster, file, {graph, "train.epochs=15"})["test"] > 0.95);
  CHECK(cluster.predict(file, {"--model", "last", "--set", graph, "--ids", "orders.csv"})
            .at(3)
            .at("id") == "3");
}

TEST_CASE("Links between two node types show their directions apart, unless one is the target") {
  const VisitsCluster cluster;
  const std::string keys = GENERATE("", "features = { weight = 'number' }");
  const std::string graph = cluster.store(Visits::draw(900, 0, 10), keys, {});
  const std::string file = cluster.job(
      "task = 'link-prediction'\nembedding_dim = 8\nfanout = [4]\nedge_split = [0.8, 0.1, 0.1]");
  const Outcome both = cluster.drover(launch_with(file, {graph}));
  check_success(cluster, both);
  const Json metrics = cluster.status()["result"]["metrics"]["test"];
  CHECK(std::abs(metrics["mrr (user to item)"].get<double>() +
                 metrics["mrr (item to user)"].get<double>() - 2 * metrics["mrr"].get<double>()) <
        1e-9);
  CHECK_THAT(both.out, has("(item to user 0.") && has(", user to item 0."));
  CHECK(cluster.predict(file, {"--model", "last", "--set", graph, "--top", "2"}).size() ==
        size_t{2} * Visits::users);

  const Json one = train(cluster, file, {graph, "train.target=visits"})["metrics"]["test"];
  CHECK_FALSE(one.contains("mrr (user to item)"));
  CHECK(one["recall@10"] > 0.4);
  CHECK_THAT(cluster.drover(launch_with(file, {graph, "train.target=user"})).err,
             has("no such relation; it can be \"visits\" or \"rev_visits\""));
}

TEST_CASE(
    "`predict --ids` gives the listed nodes' rows of a whole prediction, in the file's order") {
  const VisitsCluster cluster;
  const std::string graph = "graph.path=" + make_shop(cluster.files(), 3);
  const std::string file = cluster.job("model = 'rgcn'\nfanout = [3, 3]");
  train(cluster, file, {graph});
  const Words model{"--model", "last", "--set", graph};
  cluster.predict(file, model);
  const Table predictions = cluster.result_table("predictions.csv");
  const Table embeddings = cluster.result_table("embeddings.csv");

  for (const std::string text :
       {"u200\nu3\nu77\n", "\xef\xbb\xbfnote,user_id\r\na,u200\r\nb,u3\r\nc,u77"}) {
    const auto rows =
        cluster.predict(file, model + Words{"--ids", cluster.files().write("ids.csv", text)});
    REQUIRE(rows.size() == 3);
    CHECK(rows[0].at("id") + rows[1].at("id") + rows[2].at("id") == "u200u3u77");
    for (auto [name, all] :
         {std::pair("predictions.csv", predictions), {"embeddings.csv", embeddings}}) {
      const Table some = cluster.result_table(name);
      std::erase_if(all, [&](const auto& row) { return !some.contains(row.first); });
      CHECK(distance(some, all) < 1e-5);
    }
  }
  const auto refusal = [&](const std::string& flag, const std::string& value) {
    const Outcome outcome = cluster.drover(Words{"predict", file, flag, value} + model);
    CHECK(outcome.code != 0);
    return outcome.err;
  };
  CHECK_THAT(refusal("--ids", cluster.files().write("ids.csv", "u1\n\nu9999\n")),
             has("ids.csv:3: the graph has no user \"u9999\""));
  CHECK_THAT(refusal("--ids", cluster.files().write("ids.csv", "a,b\nu1,u2\n")),
             has("write FILE:COLUMN"));
  CHECK_THAT(refusal("--ids", cluster.files().write("ids.csv", "shop_id,order_id\nu1,u2\n")),
             has("write FILE:COLUMN"));
  CHECK_THAT(refusal("--ids", cluster.files().write("ids.csv", "MADRID\nu1\n")),
             has("no user \"MADRID\""));
  CHECK_THAT(refusal("--top", "3"), has("--top needs a model of links"));
}

TEST_CASE("train.init_from goes on from a model's weights and embeddings, on a newer graph") {
  const VisitsCluster cluster;
  std::vector<Visit> visits = Visits::draw(600, 0, 40);
  // Only a user's embedding can tell the label.
  const std::string file =
      cluster.job("task = 'edge-classification'\nfanout = []\nembedding_dim = 4");
  const std::string keys = "time = 'time'\nlabels = 'label'";
  CHECK(train(cluster, file, {cluster.store(visits, keys), "train.epochs=20"})["test"] > 0.95);
  const std::string job = cluster.status()["job"];

  std::ranges::copy(Visits::draw(300, 40, 60), std::back_inserter(visits));
  const Words idle{
      cluster.store(visits, keys, {"--like", job, "--split-by-time", "0.6,0.2,0.2"}, 3),
      "train.epochs=1", "train.lr=1e-9"};
  CHECK(train(cluster, file, idle)["test"] < 0.7);
  CHECK(train(cluster, file, idle + Words{"train.init_from=" + job})["test"] > 0.95);
  const auto said = [&](const std::string& ratios) {
    const std::string graph =
        cluster.store(visits, keys, {"--like", job, "--split-by-time", ratios});
    return cluster.drover(launch_with(file, {graph, "train.epochs=1", "train.init_from=" + job}))
        .err;
  };
  CHECK_THAT(cluster
                 .drover({"launch", file, "--resume", job, "--set", "train.class_weights=balanced",
                          "--set", cluster.store(visits, keys)})
                 .err,
             has("train.class_weights was not set, and is balanced"));
  CHECK_THAT(said("0.2,0.4,0.4"), has("may hold examples that the model was trained on"));
  CHECK_THAT(said("0.8,0.1,0.1"), has("valid accuracy") && !has("trained on"));
  CHECK_THAT(
      cluster.drover(launch_with(file, idle + Words{"train.init_from=" + job, "train.hidden=8"}))
          .err,
      has("train.hidden was 16, and is 8"));
}

}  // namespace
}  // namespace drover::testing
