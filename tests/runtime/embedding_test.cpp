#include <cstring>

#include "budget/footprint.hpp"
#include "dist-runtime/data/embedding/optimizer.hpp"
#include "dist-runtime/data/embedding/owner.hpp"
#include "tests/harness/checks.hpp"
#include "tests/runtime/served_graph.hpp"

namespace drover::testing {
namespace {

using namespace budget;
using namespace catalog;
using namespace data;
using namespace graph;

/// One server's rows, of one value each, for three ranks.
struct Table {
  void send(PushGradients call, uint32_t number, float gradient) {
    const NodeId node{number};
    call.learning_rate = train.embedding_lr;
    call.nodes = {&node, 1};
    call.gradients = {&gradient, 1};
    owner.receive(call);
  }

  ServedGraph graph{1, {"--nodes", "100"}};
  TrainSpec train{.embedding_dim = 1, .embedding_lr = 0.5};
  size_t stride = embedding_stride(train);
  std::vector<float> rows = std::vector<float>(300);
  ColumnId column = graph.shards[0].add_column(embeddings_column, 1,
                                               std::as_writable_bytes(std::span(rows)), stride);
  std::array<float, 2> staged{5, 7};
  RowOwner owner{{graph.shards[0], {.begin = 0, .end = 50}, 3, graph.unread.progress, 1, staged},
                 column,
                 train.embedding_optimizer,
                 WriteBehind()};
};

TEST_CASE("A step's gradients are applied once, when all are there, in the order of the ranks") {
  // Only in this order is their sum not 0.
  constexpr std::array gradients{1e9F, -1e9F, 1.0F};
  std::array<uint32_t, 3> arrival{0, 1, 2};
  Table table;
  uint64_t step = 0;
  do {
    const std::vector<float> before = table.rows;
    ++step;
    for (const uint32_t rank : arrival) {
      REQUIRE(table.rows == before);
      table.send({.step = step, .rank = rank, .pieces = 1}, step, gradients[rank]);
    }
    std::vector<float> expected = before;
    RowUpdate(table.train.embedding_optimizer, table.train.embedding_lr, step)
        .apply(std::span(expected).subspan(3 * step, 3), std::array{1.0F});
    REQUIRE(expected != before);
    CHECK(table.rows == expected);
  } while (std::ranges::next_permutation(arrival).found);
}

TEST_CASE("Gradients that are repeated, late or another server's are refused") {
  Table table;
  table.send({.step = 5, .pieces = 1}, 0, 1);
  CHECK_THROWS_WITH(table.send({.step = 5, .pieces = 1}, 0, 1), has("does not fit"));
  CHECK_THROWS_WITH(table.send({.step = 4, .rank = 1, .pieces = 1}, 0, 1), has("step 4"));
  CHECK_THROWS_WITH(table.send({.step = 5, .rank = 3, .pieces = 1}, 0, 1), has("no rank 3"));
  CHECK_THROWS_WITH(table.send({.step = 5, .rank = 1, .pieces = 1}, 50, 1), has("node 50"));
  for (const uint32_t rank : {1, 2}) table.send({.step = 5, .rank = rank, .pieces = 1}, 0, 1);
  CHECK_THROWS_WITH(table.send({.step = 5, .pieces = 1}, 0, 1), has("step 5"));
}

TEST_CASE("Staged gradients are read where they lie, and only within the staging memory") {
  std::array<Table, 2> tables;
  for (const uint32_t rank : {0, 1, 2}) {
    tables[0].send({.step = 1, .rank = rank, .pieces = 1}, 4, 7);
    for (const uint64_t place : {2, 3})
      CHECK_THROWS_WITH(
          tables[1].send({.step = 1, .rank = rank, .pieces = 1, .staged_at = place}, 4, 0),
          has("lacks a gradient"));
    tables[1].send({.step = 1, .rank = rank, .pieces = 1, .staged_at = 1}, 4, 0);
  }
  CHECK(tables[0].rows[12] != 0);
  CHECK(tables[1].rows == tables[0].rows);
}

TEST_CASE("Any number of threads update the rows alike") {
  constexpr uint32_t count = 9000;
  ServedGraph graph{1, {"--nodes", std::to_string(count), "--degree", "2", "--features", "1"}};
  std::vector<NodeId> nodes;
  std::vector<float> gradients;
  std::vector<float> expected(size_t{3} * count);
  std::vector<float> sums(count);
  for (uint32_t at = 0; at < 3 * count; ++at) {
    const Key key = Key(1, Purpose::trial).at(at);
    sums[index(nodes.emplace_back(static_cast<NodeId>(key.below(count))))] +=
        gradients.emplace_back(key.at(0).unit() - 0.5);
  }
  for (size_t node = 0; node < count; ++node)
    RowUpdate(RowOptimizer::adam, 0.5, 1)
        .apply(std::span(expected).subspan(3 * node, 3), {&sums[node], 1});
  for (const int threads : {1, 5}) {
    std::vector<float> rows(expected.size());
    const ColumnId column = graph.shards[0].add_column(
        embeddings_column, 1, std::as_writable_bytes(std::span(rows)), 3 * sizeof(float));
    RowOwner({graph.shards[0], {.begin = 0, .end = count}, 1, graph.unread.progress, threads},
             column, RowOptimizer::adam, {})
        .receive(
            {.step = 1, .pieces = 1, .learning_rate = 0.5, .nodes = nodes, .gradients = gradients});
    CHECK((rows == expected));
  }
}

}  // namespace
}  // namespace drover::testing
