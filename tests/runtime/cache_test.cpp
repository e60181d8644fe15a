#include "dist-runtime/data/sampling/cache.hpp"

#include <catch2/generators/catch_generators.hpp>

#include <cmath>

#include "dist-runtime/data/sampling/batch_builder.hpp"
#include "dist-runtime/data/sampling/hot_nodes.hpp"
#include "tests/harness/checks.hpp"
#include "tests/harness/graphs.hpp"
#include "tests/runtime/served_graph.hpp"

namespace drover::testing {
namespace {

using namespace budget;
using namespace catalog;
using namespace data;
using namespace graph;
using namespace protocol;

/// The middle host of three, so that other hosts' nodes lie on both sides of its own.
struct CachingHost {
  /// Makes a batch of the host's examples, and of a few nodes elsewhere.
  Batch build(GraphAccess access, const BatchSpec& batch_spec) {
    std::vector seeds(examples.begin(), examples.begin() + train.batch_size);
    seeds.insert(seeds.end(), {NodeId{0}, NodeId{5999}});
    BatchBuilder builder(access, batch_spec);
    const BatchLayout layout = builder.sample(seeds, Key(3, Purpose::sampling));
    Batch batch = Batch::create(layout, batches.emplace_back(layout.bytes()));
    builder.fill(batch);
    return batch;
  }

  /// With the likeliest nodes, or else with the first.
  GraphAccess with_cache(uint64_t limit, bool ranked = true) {
    const CacheLayout cache_layout(graph.manifest, graph.hosts[1].parts, limit);
    REQUIRE(cache_layout.bytes <= limit);
    memory.assign(cache_layout.bytes, {});
    GraphAccess access = graph.from(1);
    const NodeRange own = access.shard.nodes();
    access.cache = &cache.emplace(memory, cache_layout, graph.manifest, access.shard);
    cache->fill(graph.from(1), choose_hot_nodes(graph.from(1), graph.manifest, train,
                                                ranked ? examples : examples.first(0),
                                                {cache_layout.rows, own}, graph.unread.progress));
    return access;
  }

  ServedGraph graph{3, {"--nodes", "6000", "--degree", "16", "--features", "37", "--train", "0.2"}};
  std::span<const NodeId> examples = graph.shards[1].parts()[0].split(Split::train);
  TrainSpec train{.fanout = {8, 4}, .batch_size = 30};
  std::vector<std::vector<std::byte>> batches;
  std::vector<std::byte> memory;
  std::optional<Cache> cache;
};

TEST_CASE("Any cache gives the same neighbours, and the same rows to rounding, in fewer bytes") {
  CachingHost host;
  ServedGraph& graph = host.graph;
  const std::array everything{HostLayout{.parts = graph.manifest.all_parts()}};
  const PartitionBook alone(graph.manifest, everything);
  for (const auto& [normalize, degrees] : {std::pair(false, false), {true, false}, {false, true}}) {
    const BatchSpec batch_spec{.fanout = host.train.fanout,
                               .degrees = degrees,
                               .normalize = normalize,
                               .labelled_type = 0};
    const Batch plain = host.build(
        {.host = 0, .book = alone, .shard = graph.whole, .servers = *graph.client}, batch_spec);
    uint64_t bytes = UINT64_MAX;
    for (const uint64_t limit : {0 * kib, 60 * kib, 700 * kib, gib}) {
      CAPTURE(normalize, degrees, limit);
      const Batch batch =
          host.build(limit == 0 ? graph.from(1) : host.with_cache(limit), batch_spec);
      CHECK(std::ranges::equal(batch[field::input_ids], plain[field::input_ids]));
      CHECK(std::ranges::equal(batch.blocks()[0].sources, plain.blocks()[0].sources));
      CHECK(std::ranges::equal(batch[field::classes], plain[field::classes]));
      CHECK(std::ranges::equal(
          batch[field::self_and_sums], plain[field::self_and_sums],
          [](float ours, float theirs) { return std::abs(ours - theirs) < 1e-5; }));
      CHECK(batch.header().traffic.bytes < std::exchange(bytes, batch.header().traffic.bytes));
      if (host.cache && limit > 0) CHECK(host.cache->layout().structure == (limit >= 700 * kib));
    }
    CHECK(bytes == 0);
  }
}

TEST_CASE("A cache with room for everything has each type's labels too") {
  const std::string kind = GENERATE("class", "multi-label");
  ServedGraph shop([&](const TemporaryDirectory& files) { return make_shop(files, 3, kind); });
  const GraphAccess access = shop.from(1);
  const CacheLayout layout(shop.manifest, shop.hosts[1].parts, gib);
  std::vector<std::byte> memory(layout.bytes);
  Cache cache(memory, layout, shop.manifest, access.shard);
  cache.fill(access, choose_hot_nodes(access, shop.manifest, {}, {},
                                      {layout.rows, access.shard.nodes()}, shop.unread.progress));
  size_t compared = 0;
  for (uint32_t number = 0; number < shop.book.nodes(); ++number) {
    const NodeId node{number};
    if (access.shard.nodes().contains(node)) continue;
    for (const ColumnSpec& spec : shop.manifest.columns(shop.book.type_of(node))) {
      const ColumnId column = shop.whole.find(spec);
      const std::byte* cached = cache.row(column, node);
      REQUIRE(cached != nullptr);
      REQUIRE(std::equal(cached, cached + spec.row_bytes(), shop.whole.row(column, node)));
      ++compared;
    }
  }
  CHECK(compared > layout.nodes);
}

TEST_CASE("Ranking the cache's nodes, and servers' sums, each save bytes") {
  CachingHost host;
  const BatchSpec batch_spec{.fanout = host.train.fanout};
  const Traffic ranked = host.build(host.with_cache(60 * kib), batch_spec).header().traffic;
  const Traffic unranked =
      host.build(host.with_cache(60 * kib, false), batch_spec).header().traffic;
  CHECK(ranked.remote_rows == unranked.remote_rows);
  CHECK(ranked.cached_rows > 2 * unranked.cached_rows);

  // Rows that are to be normalised are never summed.
  const Traffic summed = host.build(host.graph.from(1), batch_spec).header().traffic;
  const Traffic unsummed =
      host.build(host.graph.from(1), {.fanout = batch_spec.fanout, .normalize = true})
          .header()
          .traffic;
  CHECK(4 * summed.bytes < 3 * unsummed.bytes);
}

TEST_CASE("Each host loads every hot row once, and begins with its own") {
  std::vector<NodeId> nodes;
  for (uint32_t node = 0; node < 300; node += 30) nodes.push_back(NodeId{node});
  using Runs = std::vector<std::pair<uint64_t, uint64_t>>;
  const auto runs_of = [&](NodeRange own) {
    Runs runs;
    for (const Share run : runs_to_load(nodes, 4, own)) runs.emplace_back(run.first, run.count);
    return runs;
  };
  CHECK(runs_of({0, 100}) == Runs{{0, 4}, {4, 4}, {8, 2}});
  CHECK(runs_of({100, 200}) == Runs{{4, 4}, {8, 2}, {0, 4}});
  CHECK(runs_of({200, 300}) == Runs{{8, 2}, {0, 4}, {4, 4}});
  CHECK(runs_of({300, 400}) == runs_of({0, 100}));  // It has none of them.
  CHECK(runs_to_load({}, 4, {0, 100}).empty());
}

}  // namespace
}  // namespace drover::testing
