#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include <set>

#include "base/format.hpp"
#include "budget/footprint.hpp"
#include "dist-runtime/data/sampling/cache.hpp"
#include "dist-runtime/data/sampling/examples.hpp"
#include "dist-runtime/data/sampling/hot_nodes.hpp"
#include "dist-runtime/graph/edge_split.hpp"
#include "tests/harness/graphs.hpp"
#include "tests/runtime/served_graph.hpp"

namespace drover::testing {
namespace {

using namespace budget;
using namespace catalog;
using namespace data;
using namespace graph;

/// The shop on three hosts, which hold out a fifth of its edges.
struct SplitShop {
  SplitShop() {
    for (Shard& shard : graph.shards) {
      Part& part = shard.parts()[0];
      auto& room = memory.emplace_back(
          split_edges_bytes(train, graph.manifest, {part.number(), part.number() + 1}));
      write_training_edges(part, graph.manifest, train.task.edge_split, room, [] {});
      part.set_messages(read_training_edges(part, graph.manifest, room));
      for (const Split split : {Split::valid, Split::test}) {
        for (const Triple edge : held_out_edges(part, graph.manifest, train.task.edge_split, split))
          held_out.insert(edge);
      }
      for (uint64_t at = 0; at < shard.messages().count(); ++at)
        training.insert(shard.messages()[at]);
    }
  }

  ServedGraph graph{[](const TemporaryDirectory& files) { return make_shop(files, 3); }};
  TrainSpec train{
      .task = {.objective = "links", .negatives = 3, .edge_split = {.valid = 0.1, .test = 0.1}}};
  std::vector<std::vector<std::byte>> memory;
  std::multiset<Triple> held_out;
  std::multiset<Triple> training;
};

std::pair<NodeId, NodeId> ends(NodeId one, NodeId other) {
  return {std::min(one, other), std::max(one, other)};
}

std::span<const LinkLabel> labels_in(const Batch& batch) {
  return view_as<LinkLabel>(std::as_bytes(batch[field::links]));
}

TEST_CASE(
    "A seeded split parts the edges and their inverses, and keeps each pair of nodes together") {
  const SplitShop shop;
  CHECK(shop.training.size() + shop.held_out.size() == 2 * shop.graph.manifest.edges());
  CHECK(shop.held_out.size() * 100 / (2 * shop.graph.manifest.edges()) - 15 < 10);
  std::set<std::pair<NodeId, NodeId>> trained;
  for (const auto [source, relation, target] : shop.training) {
    trained.insert(ends(source, target));
    REQUIRE(shop.training.contains({target, (relation + 2) % 4, source}));
  }
  for (const Triple edge : shop.held_out)
    REQUIRE_FALSE(trained.contains(ends(edge.source, edge.target)));
}

TEST_CASE(
    "No target edge, nor its reverse, nor a held-out edge is in a neighbourhood, and all others "
    "are") {
  SplitShop shop;
  shop.train.task.shared_negatives = GENERATE(true, false);
  GraphAccess access = shop.graph.from(1);
  const CacheLayout cache_layout(shop.graph.manifest, shop.graph.hosts[1].parts, gib);
  std::vector<std::byte> cached(cache_layout.bytes);
  Cache cache(cached, cache_layout, shop.graph.manifest, access.shard);
  cache.fill(access, choose_hot_nodes(access, shop.graph.manifest, {}, {},
                                      {cache_layout.rows, access.shard.nodes()},
                                      shop.graph.unread.progress));
  access.cache = GENERATE(false, true) ? &cache : nullptr;

  const auto examples = make_examples(access, shop.graph.manifest, shop.graph.hosts,
                                      training_seeds(shop.train, shop.graph.manifest));
  BatchBuilder builder(access,
                       {.fanout = {-1, -1}, .payload = Payload::by_type, .relations = true});
  const Schedule schedule(examples->count(), 2, 301);
  std::multiset<Triple> seen;
  for (uint64_t number = 0; number < uint64_t{2} * schedule.steps_per_epoch(); ++number) {
    const auto rank = static_cast<int>(number % 2);
    const BatchTag tag = schedule.tag(number / 2, rank);
    const BatchLayout layout =
        examples->sample(builder, schedule.share(rank), schedule.batch(rank, tag.step), tag);
    Buffer<std::byte> memory(layout.bytes());
    const Batch batch = Batch::create(layout, memory);
    builder.fill(batch);
    examples->fill(batch);

    const auto ids = batch[field::input_ids];
    std::set<std::pair<NodeId, NodeId>> wanted;
    bool typed_alike = true;
    for (const LinkLabel label : labels_in(batch)) {
      seen.insert({ids[label.source], static_cast<uint32_t>(label.relation), ids[label.target]});
      wanted.insert(ends(ids[label.source], ids[label.target]));
      for (const LocalId negative :
           batch[field::negatives].subspan(3 * static_cast<size_t>(label.negatives), 3)) {
        typed_alike &= access.book.type_of(ids[negative]) == access.book.type_of(ids[label.target]);
      }
    }
    CHECK(typed_alike);
    CHECK(batch[field::negatives].size() ==
          3 * (shop.train.task.shared_negatives ? 2 : labels_in(batch).size()));
    for (const BlockArrays& block : batch.blocks()) {
      std::multiset<Triple> sampled;
      for (uint32_t target = 0; target < block.target_count; ++target) {
        for (int32_t edge = block.offsets[target]; edge < block.offsets[target + 1]; ++edge) {
          sampled.insert({ids[block.sources[edge]], static_cast<uint32_t>(block.relations[edge]),
                          ids[target]});
        }
      }
      const std::set<NodeId> targets(ids.begin(), ids.begin() + block.target_count);
      std::multiset<Triple> expected = shop.training;
      std::erase_if(expected, [&](Triple edge) {
        return !targets.contains(edge.target) || wanted.contains(ends(edge.source, edge.target));
      });
      CHECK((sampled == expected));
    }
  }
  CHECK((seen == shop.training));
}

TEST_CASE("An edge that is left out is also not in a mean that was taken before the batch") {
  ServedGraph graph{2, {"--nodes", "200", "--degree", "6", "--features", "1"}};
  const NodeId node{0};
  const auto neighbours = graph.whole.neighbours(node);
  REQUIRE(neighbours.size() > 1);
  BatchBuilder builder(graph.from(1), {.fanout = {-1}});
  const std::array left_out{ExcludedEdge{0, neighbours[0]}};
  const BatchLayout layout = builder.sample({.nodes = {&node, 1}, .left_out = left_out}, Key());
  Buffer<std::byte> memory(layout.bytes());
  const Batch batch = Batch::create(layout, memory);
  builder.fill(batch);
  float sum = 0;
  for (const NodeId other : neighbours.subspan(1)) sum += graph.features(other)[0];
  CHECK(std::abs(batch[field::self_and_sums][1] - sum / static_cast<float>(neighbours.size() - 1)) <
        1e-5);
}

TEST_CASE("An edge that is left out shows neither in a degree nor in the number sampled") {
  ServedGraph graph{2, {"--nodes", "200", "--degree", "20", "--features", "1"}};
  NodeId node{0};
  while (graph.whole.neighbours(node).size() < 8) node = NodeId{index(node) + 1};
  const auto neighbours = graph.whole.neighbours(node);
  const std::array left_out{ExcludedEdge{0, neighbours[0]}, ExcludedEdge{0, neighbours[2]}};
  BatchBuilder builder(graph.from(GENERATE(0, 1)),
                       {.fanout = {3}, .payload = Payload::rows, .degrees = true});
  std::set<NodeId> seen;
  for (uint64_t trial = 0; trial < 400; ++trial) {
    const BatchLayout layout =
        builder.sample({.nodes = {&node, 1}, .left_out = left_out}, Key(trial, Purpose::trial));
    Buffer<std::byte> memory(layout.bytes());
    const Batch batch = Batch::create(layout, memory);
    builder.fill(batch);
    REQUIRE(batch[field::sources[0]].size() == 3);
    REQUIRE(batch[field::degrees][0] == static_cast<float>(neighbours.size() - 2));
    for (const LocalId source : batch[field::sources[0]])
      seen.insert(batch[field::input_ids][source]);
  }
  CHECK(seen.size() == neighbours.size() - 2);
  CHECK_FALSE((seen.contains(neighbours[0]) || seen.contains(neighbours[2])));
}

TEST_CASE("A drawn split has the same edges, by their original ids, for any number of parts") {
  const TemporaryDirectory files;
  const auto held_out = [&](int parts) {
    const std::string path = make_shop(files, parts);
    const Manifest manifest = load_manifest(path);
    const Shard shard(path, manifest, manifest.all_parts());
    const auto id_of = [&](NodeId node) {
      const Part& part = shard.part_of(node);
      const size_t type = part.nodes_of(0).contains(node) ? 0 : 1;
      return part.original_id(type, index(node) - part.nodes_of(type).begin);
    };
    std::multiset<std::string> edges;
    for (const Part& part : shard.parts()) {
      for (const Triple edge :
           held_out_edges(part, manifest, {.valid = 0.1, .test = 0.1, .seed = 3}, Split::test))
        edges.insert(strf("{} {} {}", id_of(edge.source), edge.relation, id_of(edge.target)));
    }
    return edges;
  };
  CHECK(held_out(1).size() > 200);
  CHECK((held_out(1) == held_out(5)));
}

TEST_CASE("A shuffle that lists nothing is a permutation, and another for each key") {
  for (const uint64_t count : {1, 2, 5, 64, 65, 1000}) {
    std::set<uint64_t> places;
    size_t alike = 0;
    for (uint64_t item = 0; item < count; ++item) {
      const uint64_t place = permuted(item, count, Key(1, Purpose::shuffle));
      places.insert(place);
      alike += place == permuted(item, count, Key(2, Purpose::shuffle)) ? 1 : 0;
    }
    CHECK(places.size() == count);
    CHECK(*places.rbegin() == count - 1);
    CHECK(alike < 8);
  }
}

}  // namespace
}  // namespace drover::testing
