// A model finds its inputs by name, however the files of another graph are laid out.

#include <catch2/generators/catch_generators.hpp>

#include <numeric>
#include <set>

#include "base/random.hpp"
#include "tests/cluster/predictions.hpp"

namespace drover::testing {
namespace {

/// With its header first.
using Cells = std::vector<Words>;

/// Users whose tier follows their income, with a column of Unix times, and the shops that they use.
struct Customers {
  Customers() {
    const Key key(7, Purpose::trial);
    for (uint64_t node = 0; node < 200; ++node) {
      const double income = key.at(node).at(0).unit() * 2 - 1;
      users.push_back({strf("u{}", node), strf("{:.3f}", income),
                       strf("{:.3f}", key.at(node).at(1).unit()),
                       strf("{}", 1'700'000'000 + key.at(node).at(2).below(10'000'000)),
                       income > 0 ? "gold" : "basic"});
      if (node < 30)
        shops.push_back(
            {strf("s{}", node), strf("{}", node % 3), strf("{:.3f}", key.at(node).at(3).unit())});
      for (uint64_t edge = 0; edge < 5; ++edge) {
        visits.push_back({strf("u{}", node),
                          std::array{"buys", "rates", "views"}[key.at(node).at(10 + edge).below(3)],
                          strf("s{}", key.at(node).at(20 + edge).below(30))});
      }
    }
  }

  Cells users{{"id", "income", "debt", "joined", "tier"}};
  Cells shops{{"id", "floors", "rent"}};
  Cells visits{{"source", "relation", "target"}};
};

/// Writes a table into a folder, with its columns, rows and shards in an order that the key
/// decides.
void write_shuffled(const Cluster& cluster, const std::string& folder, Cells table, Key key) {
  std::vector<size_t> columns(table[0].size());
  std::iota(columns.begin(), columns.end(), 0);
  shuffle(std::span(columns), key.at(0));
  shuffle(std::span(table).subspan(1), key.at(1));
  std::vector<std::string> shards(1 + key.at(2).below(3));
  for (size_t row = 0; row < table.size(); ++row) {
    Words fields(columns.size());
    std::ranges::transform(columns, fields.begin(),
                           [&](size_t column) { return table[row][column]; });
    for (size_t shard = 0; shard < shards.size(); ++shard) {
      if (row == 0 || row % shards.size() == shard) shards[shard] += join(fields, ",") + "\n";
    }
  }
  remove_tree(cluster.files().path(folder));
  for (size_t shard = 0; shard < shards.size(); ++shard)
    cluster.files().write(strf("{}/{}.csv", folder, shard), shards[shard]);
}

std::string partition(const LocalCluster& cluster, const Customers& data, uint64_t seed,
                      const Words& flags = {}, const std::string& shop = "shop") {
  const Key key(seed, Purpose::trial);
  write_shuffled(cluster, "users", data.users, key.at(0));
  write_shuffled(cluster, "shops", data.shops, key.at(1));
  write_shuffled(cluster, "visits", data.visits, key.at(2));
  // The node types are numbered in the order of their names.
  cluster.files().write("graph.toml",
                        strf("nodes.user = {{features = 'users', labels = "
                             "'users:tier'}}\nnodes.{0}.features = 'shops'\n"
                             "edges = [{{source = 'user', target = '{0}', file = 'visits'}}]",
                             shop));
  return cluster.partition(Words{"graph.toml", "--split-ratios", "0.6,0.2,0.2"} + flags,
                           1 + static_cast<int>(seed % 4));
}

const char* const settings =
    "graph.path = 'none'\ntrain = {device = 'cpu', hidden = 16, lr = 0.02, epochs = 40, fanout = "
    "[3, 3], dropout = 0}";

TEST_CASE(
    "A model predicts the same for each id when columns, rows, shards and parts are permuted") {
  const LocalCluster cluster;
  const std::string model = GENERATE("sage", "rgcn");
  const std::string file = cluster.job_file(settings);
  const Customers data;
  const Json trained = train(cluster, file, {partition(cluster, data, 0), "train.model=" + model});
  CHECK(trained["test"] > 0.85);
  std::optional<Table> first;
  for (uint64_t seed = 0; seed < 4; ++seed) {
    CAPTURE(model, seed);
    check_success(cluster, cluster.drover({"predict", file, "--model", "last", "--set",
                                           partition(cluster, data, seed)}));
    const Table table = cluster.result_table("predictions.csv");
    if (!first) first = table;
    CHECK(distance(table, *first) < 1e-4);
    CHECK(cluster.status()["result"]["test"] == trained["test"]);
  }
}

TEST_CASE("A graph that lacks a model's input, or was partitioned otherwise, is refused") {
  const LocalCluster cluster;
  const std::string file = cluster.job_file(settings);
  Customers data;
  train(cluster, file, {partition(cluster, data, 0), "train.epochs=1"});
  const auto said = [&](int code, const Words& flags = {}, const std::string& shop = "shop") {
    const Outcome outcome = cluster.drover(
        {"predict", file, "--model", "last", "--set", partition(cluster, data, 1, flags, shop)});
    CHECK(outcome.code == code);
    return outcome.err;
  };
  CHECK_THAT(said(2, {"--undirected"}), has("partitioned without --undirected"));
  CHECK_THAT(said(2, {}, "store"), has("lacks the model's node type \"shop\""));
  data.users[0][2] = "loans";
  CHECK_THAT(said(2), has(R"(lacks the model's column "debt" of "user", and has "loans" besides)"));
  for (Words& row : data.users) row.emplace_back(row[0] == "id" ? "debt" : "0.5");
  data.users[1][4] = "vip";
  CHECK_THAT(said(0), has("does not use \"loans\"") && has("class \"vip\""));
  data.visits[1][1] = "returns";
  CHECK_THAT(said(2), has("does not know the relations \"user:returns:shop\""));
}

}  // namespace
}  // namespace drover::testing
