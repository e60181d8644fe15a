// No edge that training sees gives a held-out one away.

#include "tests/harness/checks.hpp"
#include "tests/inputs/fixtures.hpp"
#include "tests/inputs/stored_graph.hpp"

namespace drover::testing {
namespace {

/// Rows for the pairs (N, N + 100) from `begin` up to `end`.
std::string pairs(const char* relation, int begin, int end, bool reversed = false) {
  std::string rows;
  for (int node = begin; node < end; ++node) {
    rows +=
        strf("n{} {} n{}\n", node + (reversed ? 100 : 0), relation, node + (reversed ? 0 : 100));
  }
  return rows;
}

struct SplitEdges : Partitioning {
  /// Of "likes", 18 pairs are for training, and one each for validation and test.
  StoredGraph with(const std::string& train, const std::string& valid = "",
                   const Words& flags = {}) {
    write("g/train.txt", pairs("likes", 0, 18) + train);
    write("g/valid.txt", pairs("likes", 18, 19) + valid);
    write("g/test.txt", pairs("likes", 19, 20));
    return graph(Words{"g", "--columns", "1,2,3"} + flags);
  }
};

TEST_CASE("The reverse of a held-out edge is withheld, under any relation that mirrors its own") {
  SplitEdges input;
  CHECK(input.with(pairs("likes", 0, 20, true)).withheld == Lines{"n118 n18", "n119 n19"});
  CHECK(input.with(pairs("liked_by", 0, 20, true)).withheld ==
        Lines{"n118 liked_by n18", "n119 liked_by n19"});
  CHECK_THAT(input.said, has("withheld  2 edges of the train split"));
  CHECK(input.with(pairs("liked_by", 0, 20, true), "", {"--undirected"}).withheld.size() == 4);
  CHECK(input.with(pairs("rev_likes", 19, 60, true)).withheld == Lines{"n119 rev_likes n19"});
  CHECK(input
            .with(pairs("son", 0, 5, true) + pairs("daughter", 5, 17, true) +
                  pairs("son", 17, 19, true) + pairs("daughter", 19, 20, true) +
                  pairs("son", 20, 40) + pairs("daughter", 20, 40))
            .withheld == Lines{"n118 son n18", "n119 daughter n19"});
  CHECK(input.with(pairs("adores", 0, 20)).withheld == Lines{"n18 adores n118", "n19 adores n119"});
}

TEST_CASE("A relation that really is directed keeps its few reverses, and says how many") {
  SplitEdges input;
  CHECK(input.with(pairs("likes", 19, 20, true)).edges.contains("n119 n19"));
  CHECK_THAT(input.said, has("kept      the reverse of 1 held-out edge"));
  // One relation may well imply another.
  CHECK(input.with(pairs("has_seen", 0, 60)).withheld.empty());
}

TEST_CASE("No edge is in both valid and test") {
  SplitEdges input;
  const StoredGraph graph = input.with("", pairs("likes", 19, 20, true), {"--undirected"});
  CHECK(graph.edges.contains("test: n119 n19"));
  CHECK_FALSE(graph.edges.contains("valid: n119 n19"));
  CHECK(input.with(pairs("likes", 0, 19, true), pairs("likes", 19, 20, true))
            .withheld.contains("valid: n119 n19"));
}

TEST_CASE("OGB's relations and its splits of links are used, or refused with the way to them") {
  Partitioning input;
  input.write("kg/raw/num-node-list.csv", "4\n");
  input.write("kg/raw/edge.csv", "0,1\n1,2\n2,3\n");
  input.write("kg/raw/edge_reltype.csv", "0\n1\n1\n");
  input.write("kg/raw/edge_year.csv", "1\n2\n3\n");
  input.write("kg/split/time/train.pt", "");
  CHECK_THAT(input.refusal({"kg"}), has("valid.npy") && has("--split none"));
  CHECK(input.graph({"kg", "--split", "none"}).edges == Lines{"0 0 1", "1 1 2", "2 1 3"});
  CHECK_THAT(input.said, has("left out  kg/raw/edge_year.csv") && has("left out  kg/split"));
  input.write("kg/split/time/valid.npy", npy("<i8", "(1, 3)", raw<int64_t>({3, 0, 0})));
  input.write("kg/split/time/test.npy", npy("<i8", "(1, 3)", raw<int64_t>({2, 1, 3})));
  CHECK(input.graph({"kg"}).edges == Lines{"0 0 1", "1 1 2", "valid: 3 0 0", "test: 2 1 3"});
}

}  // namespace
}  // namespace drover::testing
