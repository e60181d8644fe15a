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
  RowOwner owner{graph.shards[0],         column, train.embedding_optimizer,
                 {.begin = 0, .end = 50}, 3,      WriteBehind(),
                 graph.unread.progress};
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

}  // namespace
}  // namespace drover::testing
