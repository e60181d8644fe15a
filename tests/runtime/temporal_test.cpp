// Sampling by time and by weight, against the rows that the graph was made from.

#include <catch2/generators/catch_generators.hpp>

#include <cmath>
#include <set>

#include "dist-runtime/data/sampling/batch_builder.hpp"
#include "dist-runtime/data/sampling/hot_nodes.hpp"
#include "tests/harness/checks.hpp"
#include "tests/harness/events.hpp"
#include "tests/harness/graphs.hpp"
#include "tests/runtime/served_graph.hpp"

namespace drover::testing {
namespace {

/// An edge as a batch shows it: its source's id, and the second of its visit.
using Seen = std::pair<std::string, int>;

struct VisitedGraph {
  static graph::Time time_of(int second) { return (Visits::first_second + second) * 1'000'000; }

  std::string id_of(graph::NodeId node) const {
    const graph::Part& part = served.whole.part_of(node);
    const size_t type = served.book.type_of(node);
    return part.original_id(type, index(node) - part.nodes_of(type).begin);
  }

  /// The node's edges that an example at `second` may see, each with when it could first be seen.
  std::multimap<Seen, int> visible(const std::string& id, int second) const {
    std::multimap<Seen, int> edges;
    for (const Visit& visit : visits) {
      const std::string user = strf("u{}", visit.user);
      const std::string item = strf("i{}", visit.item);
      const int both = std::max(visit.second, Visits::second_of(visit.item));
      if (item == id && visit.second < second) edges.insert({{user, visit.second}, visit.second});
      if (user == id && both < second) edges.insert({{item, visit.second}, both});
    }
    return edges;
  }

  data::Batch build(data::GraphAccess access, const data::BatchSpec& spec, const data::Seeds& seeds,
                    uint64_t key) {
    data::BatchBuilder builder(access, spec);
    const data::BatchLayout layout = builder.sample(seeds, Key(key, Purpose::sampling));
    data::Batch batch = data::Batch::create(layout, batches.emplace_back(layout.bytes()));
    builder.fill(batch);
    return batch;
  }

  data::GraphAccess with_cache(uint64_t limit) {
    const budget::CacheLayout layout(served.manifest, served.hosts[1].parts, limit);
    memory.assign(layout.bytes, {});
    data::GraphAccess access = served.from(1);
    access.cache = &cache.emplace(memory, layout, served.manifest, access.shard);
    cache->fill(served.from(1), data::choose_hot_nodes(served.from(1), served.manifest, {}, {},
                                                       {layout.rows, access.shard.nodes()},
                                                       served.unread.progress));
    return access;
  }

  static data::BatchSpec spec_of(std::vector<int> fanout, catalog::EdgeSampling edges) {
    edges.slots = {0};
    edges.width = edges.by_time ? 2 : 1;
    return {.fanout = std::move(fanout),
            .payload = data::Payload::by_type,
            .degrees = true,
            .relations = true,
            .edge_features = true,
            .edges = edges};
  }

  std::vector<Visit> visits = Visits::draw(500, 0, 100);
  ServedGraph served{[this](const TemporaryDirectory& place) {
    return partition(
        place, 3,
        {Visits::write(place, visits,
                       "time = 'time'\nweight = 'weight'\nfeatures = { stamp = 'vector' }", true)});
  }};
  std::vector<std::vector<std::byte>> batches;
  std::vector<std::byte> memory;
  std::optional<data::Cache> cache;
};

/// Distinct pairs of a node and a second.
data::TimedIdMap draw_timed_seeds(uint32_t nodes, Key key, std::vector<int>& seconds) {
  data::TimedIdMap seeds;
  for (int at = 0; at < 12; ++at) {
    const auto second = static_cast<int>(key.at(at).at(0).below(110));
    const auto node = static_cast<graph::NodeId>(key.at(at).at(1).below(nodes));
    if (seeds.insert(node, VisitedGraph::time_of(second)) == std::ssize(seconds))
      seconds.push_back(second);
  }
  return seeds;
}

TEST_CASE("At no hop does an example see an edge or a node that is not strictly earlier") {
  VisitedGraph graph;
  size_t checked = 0;
  for (uint64_t round = 0; round < 24; ++round) {
    const bool last = round % 2 == 1;
    const std::vector<int> fanout =
        std::array<std::vector<int>, 3>{{{-1, -1}, {2, 3, 2}, {4}}}.at(round % 3);
    std::vector<int> seconds;  // By place in the batch.
    const data::TimedIdMap seeds =
        draw_timed_seeds(graph.served.book.nodes(), Key(round, Purpose::trial), seconds);
    const data::Batch batch =
        graph.build(graph.served.from(round / 8),
                    VisitedGraph::spec_of(fanout, {.by_time = true, .last = last}),
                    {.nodes = seeds.nodes(), .times = seeds.times()}, round);
    const auto nodes = batch[data::field::input_ids];
    seconds.resize(nodes.size(), -1);

    const std::vector<data::BlockArrays> blocks = batch.blocks();
    for (size_t layer = blocks.size(); layer-- > 0;) {
      const data::BlockArrays& block = blocks[layer];
      for (size_t target = 0; target < block.target_count; ++target) {
        auto unseen = graph.visible(graph.id_of(nodes[target]), seconds[target]);
        const size_t wanted = std::min<size_t>(unseen.size(), fanout[layer]);
        REQUIRE(std::cmp_equal(block.offsets[target + 1] - block.offsets[target], wanted));
        int oldest = INT32_MAX;
        for (size_t edge = block.offsets[target]; std::cmp_less(edge, block.offsets[target + 1]);
             ++edge) {
          const graph::LocalId source = block.sources[edge];
          const auto found = unseen.find(
              {graph.id_of(nodes[source]), static_cast<int>(64 * block.edge_features[2 * edge])});
          REQUIRE(found != unseen.end());
          REQUIRE(std::abs(block.edge_features[2 * edge + 1] -
                           (std::log1p(seconds[target] - found->second) / 4 - 2)) < 1e-5);
          REQUIRE((seconds[source] == -1 || seconds[source] == seconds[target]));
          seconds[source] = seconds[target];
          oldest = std::min(oldest, found->second);
          unseen.erase(found);
          ++checked;
        }
        for (const auto& [edge, second] : unseen) REQUIRE((!last || second <= oldest));
      }
    }
    for (size_t at = 0; at < nodes.size(); ++at) {
      REQUIRE(batch[data::field::degrees][at] ==
              static_cast<float>(graph.visible(graph.id_of(nodes[at]), seconds[at]).size()));
    }
  }
  CHECK(checked > 2000);
}

TEST_CASE("With several node types, times and edge features, the cache changes no batch") {
  VisitedGraph graph;
  std::vector<int> seconds;
  const data::TimedIdMap seeds = draw_timed_seeds(graph.served.book.nodes(), Key(), seconds);
  const data::BatchSpec spec = VisitedGraph::spec_of({3, 4}, {.by_time = true, .weighted = true});
  const auto build = [&](data::GraphAccess access) {
    return graph.build(access, spec, {.nodes = seeds.nodes(), .times = seeds.times()}, 1);
  };
  const data::Batch plain = build(graph.served.from(0));
  REQUIRE(plain.header().traffic.bytes > 0);
  const uint64_t limit = GENERATE(200, 16 * kib, gib);
  const data::Batch cached = build(graph.with_cache(limit));
  for (const data::ArrayEntry& array : plain.layout().arrays())
    CHECK(std::ranges::equal(plain.bytes_of(array), cached.bytes_of(array)));
  CHECK(cached.header().traffic.cached_rows > 0);
  CHECK((cached.header().traffic.bytes == 0) == (limit == gib));
}

TEST_CASE("An edge's chance follows its weight, and one of weight 0 is never picked") {
  VisitedGraph graph;
  const graph::NodeId node = graph.served.book.nth_of(0, 3);
  const std::string id = graph.id_of(node);
  std::map<Seen, double> expected;
  double total = 0;
  for (const Visit& visit : graph.visits) {
    if (strf("i{}", visit.item) != id) continue;
    expected[{strf("u{}", visit.user), visit.second}] += visit.weight;
    total += visit.weight;
  }
  REQUIRE(expected.size() > 5);
  constexpr int draws = 3000;
  std::map<Seen, double> found;
  const data::GraphAccess own = graph.served.from(graph.served.book.host_of(node));
  data::EdgeSampler sampler(own, graph.served.manifest, data::all_relations,
                            {data::edge_field::features}, data::edge_field::weight);
  const bool replace = GENERATE(false, true);
  for (int draw = 0; draw < draws; ++draw) {
    sampler.start(
        {.nodes = {&node, 1}, .key = Key(draw, Purpose::trial), .fanout = 1, .replace = replace});
    const data::PickedEdges picked = sampler.finish();
    ++found[{graph.id_of(picked.sources[0]),
             static_cast<int>(64 * graph::view_as<float>(picked.columns[0])[0])}];
  }
  for (const auto& [edge, weight] : expected) {
    const double mean = draws * weight / total;
    CHECK(std::abs(found[edge] - mean) <= 4 * std::sqrt(mean));
  }
}

TEST_CASE(
    "Edges that are left out are neither picked nor counted in lists that are in order of time") {
  VisitedGraph graph;
  const graph::NodeId node = graph.served.book.nth_of(0, 3);
  const graph::NodeId source = graph.served.whole.neighbours(node)[1];
  const std::array left_out{data::ExcludedEdge{0, source}};
  const data::Batch batch =
      graph.build(graph.served.from(GENERATE(0, 1, 2)), VisitedGraph::spec_of({-1}, {}),
                  {.nodes = {&node, 1}, .left_out = left_out}, 0);
  const auto all = graph.served.whole.neighbours(node);
  const auto rest = std::ssize(all) - std::ranges::count(all, source);
  CHECK(std::ssize(batch.blocks()[0].sources) == rest);
  CHECK(batch[data::field::degrees][0] == static_cast<float>(rest));
  CHECK(std::ranges::count(batch[data::field::input_ids], source) == 0);
}

}  // namespace
}  // namespace drover::testing
