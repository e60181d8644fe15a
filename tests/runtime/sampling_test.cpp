#include <cmath>
#include <set>

#include "dist-runtime/data/sampling/batch_builder.hpp"
#include "dist-runtime/data/sampling/examples.hpp"
#include "tests/harness/checks.hpp"
#include "tests/runtime/served_graph.hpp"

namespace drover::testing {
namespace {

using namespace data;
using namespace graph;

std::vector<NodeId> every_nth(uint32_t nodes, uint32_t stride) {
  std::vector<NodeId> picked;
  for (uint32_t node = 0; node < nodes; node += stride) picked.push_back(NodeId{node});
  return picked;
}

struct Built {
  Built(GraphAccess graph, const BatchSpec& batch_spec, std::span<const NodeId> seeds, Key key) {
    BatchBuilder builder(graph, batch_spec);
    const BatchLayout layout = builder.sample(seeds, key);
    memory.assign(layout.bytes(), std::byte{});
    batch = Batch::create(layout, memory);
    builder.fill(batch);
  }
  Buffer<std::byte> memory;
  Batch batch{{}, nullptr};
};

/// Pearson's statistic against equal counts, as standard deviations above its mean.
double chi_square_score(const std::map<uint64_t, int>& counts, size_t cells, int total) {
  const double expected = static_cast<double>(total) / static_cast<double>(cells);
  double statistic = static_cast<double>(cells - counts.size()) * expected;
  for (const auto& [cell, count] : counts) {
    statistic += (count - expected) * (count - expected) / expected;
  }
  const auto freedom = static_cast<double>(cells - 1);
  return (statistic - freedom) / std::sqrt(2 * freedom);
}

TEST_CASE("Sampled edges exist, are distinct, and are as many as the fanout allows, across parts") {
  ServedGraph graph = three_parts();
  const std::vector<int> fanout{-1, 3, 7};
  const auto seeds = every_nth(2000, 37);
  const Built built(graph.from(1), {.fanout = fanout, .payload = Payload::rows}, seeds,
                    Key(1, Purpose::sampling));
  const Batch& batch = built.batch;
  REQUIRE(std::ranges::equal(batch[field::input_ids].first(seeds.size()), seeds));
  CHECK(std::set(batch[field::input_ids].begin(), batch[field::input_ids].end()).size() ==
        batch[field::input_ids].size());

  for (size_t layer = 0; layer < fanout.size(); ++layer) {
    const BlockArrays block = batch.blocks().at(layer);
    CHECK(block.target_count ==
          (layer == 2 ? seeds.size() : batch.blocks().at(layer + 1).source_count));
    for (size_t target = 0; target < block.target_count; ++target) {
      const auto real = graph.whole.neighbours(batch[field::input_ids][target]);
      std::multiset<NodeId> sampled;
      for (int32_t edge = block.offsets[target]; edge < block.offsets[target + 1]; ++edge) {
        sampled.insert(batch[field::input_ids][block.sources[edge]]);
      }
      REQUIRE(sampled.size() == std::min(real.size(), static_cast<size_t>(fanout[layer])));
      REQUIRE(std::ranges::includes(std::set(real.begin(), real.end()), sampled));
    }
  }
  for (size_t input = 0; input < batch[field::input_ids].size(); ++input) {
    REQUIRE(std::ranges::equal(batch[field::features].subspan(5 * input, 5),
                               graph.features(batch[field::input_ids][input])));
  }
}

TEST_CASE("Nodes are numbered as they first come, in a graph of any size") {
  for (const uint32_t graph_nodes : {50U, 20'000U, 4'000'000'000U}) {
    IdMap ids(graph_nodes);
    for (uint64_t round = 0; round < 2; ++round) {
      std::map<uint32_t, LocalId> known;
      std::vector<LocalId> words;
      std::vector<LocalId> expected;
      for (uint64_t at = 0; at < 9000; ++at) {
        const auto node =
            static_cast<uint32_t>(Key(round, Purpose::trial).at(at % 7000).below(graph_nodes));
        words.push_back(static_cast<LocalId>(node));
        expected.push_back(known.emplace(node, known.size()).first->second);
      }
      ids.clear();
      ids.relabel(words);
      CHECK((words == expected));
      REQUIRE(ids.nodes().size() == known.size());
      for (const auto& [node, local] : known) REQUIRE(index(ids.nodes()[local]) == node);
    }
  }
}

TEST_CASE("Sampling is uniform over subsets of neighbours, also at degree = fanout + 1") {
  ServedGraph graph = three_parts();
  HopSampler hops(graph.from(0));
  const auto nodes = every_nth(2000, 1);
  for (const auto& [degree, fanout, subsets] :
       {std::tuple(6U, 5, 6U), {11, 10, 11}, {8, 3, 56}, {20, 1, 20}, {26, 25, 26}}) {
    CAPTURE(degree, fanout);
    // Half are this host's, and half are sampled by a server.
    for (const size_t host : {0, 2}) {
      const auto node = std::ranges::find_if(nodes, [&](NodeId candidate) {
        return graph.whole.neighbours(candidate).size() == degree &&
               graph.book.host_of(candidate) == host;
      });
      REQUIRE(node != nodes.end());
      const auto real = graph.whole.neighbours(*node);
      std::map<uint64_t, int> counts;
      constexpr int draws = 4000;
      for (int draw = 0; draw < draws; ++draw) {
        hops.sample({&*node, 1}, fanout, Key(7, Purpose::sampling).at(draw),
                    [&](std::span<const uint32_t> picked) {
                      uint64_t subset = 0;
                      for (const uint32_t neighbour : picked) {
                        subset |= uint64_t{1}
                                  << (std::ranges::find(real, NodeId{neighbour}) - real.begin());
                      }
                      ++counts[subset];
                    });
      }
      CHECK(counts.size() == subsets);
      CHECK(chi_square_score(counts, subsets, draws) < 4);
    }
  }
}

TEST_CASE("A batch is the same whichever host makes it, and an empty one is ordinary") {
  ServedGraph graph = three_parts();
  const auto seeds = every_nth(2000, 53);
  const auto payload = [&](size_t host, uint64_t seed) {
    const Built built(graph.from(host), {.fanout = {4, 4}, .payload = Payload::rows}, seeds,
                      Key(seed, Purpose::sampling));
    return std::vector(built.batch[field::features].begin(), built.batch[field::features].end());
  };
  CHECK((payload(0, 1) == payload(2, 1)));
  CHECK((payload(0, 1) != payload(0, 2)));
  CHECK(Built(graph.from(0), {.fanout = {4, 4}}, {}, Key()).batch[field::self_and_sums].empty());
}

TEST_CASE("Every training example is in exactly one batch, and all ranks take the same steps") {
  ServedGraph graph = three_parts();
  const uint64_t examples = graph.manifest.split_size(Split::train);
  std::vector<NodeId> fetched;
  for (int rank = 0; rank < 7; ++rank) {
    const auto share = fetch_split(graph.from(rank % 3), graph.manifest, graph.hosts, Split::train,
                                   Schedule(examples, 7, 8).share(rank));
    fetched.insert(fetched.end(), share.begin(), share.end());
  }
  std::vector<NodeId> all;
  for (const Part& part : graph.whole.parts()) {
    all.insert(all.end(), part.split(Split::train).begin(), part.split(Split::train).end());
  }
  CHECK((fetched == all));

  const Schedule uneven(4097, 4, 1024);
  CHECK(uneven.steps_per_epoch() == 2);
  CHECK(uneven.global_batch(0) == 4096);
  CHECK(uneven.global_batch(1) == 1);
  CHECK(uneven.batch(0, 1).count == 0);
}

}  // namespace
}  // namespace drover::testing
