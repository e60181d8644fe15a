// Streams that a trainer opens at run time, with real samplers' threads and servers.

#include <sys/stat.h>

#include <set>

#include "dist-runtime/client/batch_stream.hpp"
#include "dist-runtime/data/rpc/grpc_client.hpp"
#include "dist-runtime/data/streams/stream_service.hpp"
#include "tests/harness/checks.hpp"
#include "tests/runtime/served_graph.hpp"

namespace drover::testing {
namespace {

using namespace client;
using namespace data;
using namespace graph;

/// A job of one trainer with two samplers, on the first of two hosts.
struct Trainer {
  static constexpr int samplers = 2;
  static constexpr size_t ring_bytes = 256 * kib;

  Trainer() {
    graph.hosts.back().ranks.end = 1;
    const auto connect = [this] { return graph.dial(graph.peers, graph.unread.progress); };
    for (int number = 0; number < samplers; ++number) {
      views.push_back(std::make_unique<StreamMemory>(file.get()));
      services.push_back(std::make_unique<StreamService>(
          *views.back(), graph.from(0), connect,
          Producer{.manifest = graph.manifest,
                   .hosts = graph.hosts,
                   .number = number,
                   .count = samplers},
          graph.unread.progress, [this](const std::exception_ptr&) { ++failures; }));
    }
  }

  std::unique_ptr<BatchStream> open(const StreamSpec& spec) {
    const Schedule schedule(graph.manifest.split_size(spec.seeds.split), 1, spec.batch_size);
    return std::make_unique<BatchStream>(memory.open(spec, ring_bytes, samplers), schedule, 0,
                                         samplers, graph.unread.progress);
  }

  uint64_t bytes_held() const {
    struct stat status{};
    fstat(file.get(), &status);
    return status.st_blocks * 512;
  }

  ServedGraph graph{2, {"--nodes", "2000", "--degree", "8", "--features", "5", "--valid", "0.1"}};
  Fd file = make_memfd("streams");
  StreamMemory memory{file.get()};
  std::atomic<int> failures = 0;
  std::vector<std::unique_ptr<StreamMemory>> views;
  std::vector<std::unique_ptr<StreamService>> services;
};

std::vector<NodeId> next_seeds(BatchStream& stream) {
  const Batch batch = stream.next();
  const auto seeds = batch[field::input_ids].first(batch.header().examples);
  std::vector kept(seeds.begin(), seeds.end());
  stream.done();
  return kept;
}

TEST_CASE("A stream runs to its end while another, with other seeds and arrays, is not read") {
  Trainer trainer;
  const auto training = trainer.open(
      {.batch = {.fanout = {3, 3}, .labelled_type = 0}, .batch_size = 16, .epochs = 1000});
  const auto validation = trainer.open({.seeds = {.split = Split::valid, .shuffle = false},
                                        .batch = {.fanout = {-1}, .payload = Payload::rows},
                                        .batch_size = 3});

  std::vector<NodeId> seen;
  for (uint32_t step = 0; step < validation->schedule().steps_per_epoch(); ++step)
    std::ranges::copy(next_seeds(*validation), std::back_inserter(seen));
  const ServedGraph& graph = trainer.graph;
  std::vector<NodeId> expected;
  for (const Part& part : graph.whole.parts())
    std::ranges::copy(part.split(Split::valid), std::back_inserter(expected));
  CHECK((seen == expected));
  CHECK_THROWS_WITH(validation->next(), has("no more batches"));

  // The batch says what it has, to a reader that knows nothing of the stream.
  const Batch batch = training->next();
  std::set<std::string> arrays;
  for (const ArrayEntry& array : batch.layout().arrays())
    arrays.insert(strf("{} {} x{}", array.name.data(), name(array.type), array.width));
  CHECK(arrays == std::set<std::string>{"input_ids u32 x1", "labels i32 x1", "offsets i32 x1",
                                        "self_and_sums f32 x10", "sources i32 x1"});
  CHECK_THROWS_WITH(batch[field::label_values], has("another type"));
  CHECK(trainer.failures == 0);
}

TEST_CASE("A stream that is abandoned gives its memory back, and another goes on where it was") {
  Trainer trainer;
  const uint64_t idle = trainer.bytes_held();
  StreamSpec spec{.seeds = {.seed = 4}, .batch = {.fanout = {2}}, .batch_size = 16, .epochs = 1000};
  std::vector<std::vector<NodeId>> batches(25);
  const auto whole = trainer.open(spec);
  for (auto& seeds : batches) seeds = next_seeds(*whole);
  const uint64_t with_one = trainer.bytes_held();
  REQUIRE(with_one > idle + Trainer::ring_bytes);

  for (spec.first_batch = 0; spec.first_batch < batches.size(); ++spec.first_batch)
    CHECK((next_seeds(*trainer.open(spec)) == batches[spec.first_batch]));
  eventually("the samplers have let go", [&] { return trainer.bytes_held() == with_one; });
  CHECK(trainer.failures == 0);
}

TEST_CASE(
    "Listed examples come in their runs, each node once, and a batch that is too large comes "
    "empty") {
  Trainer trainer;
  std::vector<NodeId> nodes{NodeId{7}, NodeId{1900}, NodeId{7}};
  for (uint32_t node = 0; node < 1000; ++node) nodes.push_back(NodeId{node});
  const std::vector<Time> times(nodes.size());
  const std::array<Share, 3> runs{{{0, 3}, {3, 999}, {1002, 1}}};
  const StreamArrays arrays{.runs = runs, .nodes = nodes, .times = times};
  const StreamSpec spec{.listed = ListedSeeds{.layer = std::nullopt, .batch_limit = 8 * kib},
                        .batch = {.fanout = {2}}};
  BatchStream stream(trainer.memory.open(spec, Trainer::ring_bytes, Trainer::samplers, arrays),
                     arrays.schedule(), 0, Trainer::samplers, trainer.graph.unread.progress);
  CHECK((next_seeds(stream) == std::vector{NodeId{7}, NodeId{1900}}));
  CHECK(next_seeds(stream).empty());
  CHECK((next_seeds(stream) == std::vector{NodeId{999}}));
  CHECK(trainer.failures == 0);
}

TEST_CASE("A sampler's failure reaches its handler") {
  Trainer trainer;
  const auto stream = trainer.open({.batch = {.fanout = {2}, .column = "absent"}});
  eventually("both samplers have failed", [&] { return trainer.failures == Trainer::samplers; });
}

}  // namespace
}  // namespace drover::testing
