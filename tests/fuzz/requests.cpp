// The servers' gRPC handlers. An input is a call's path, a line break, and its request.

#include "base/error.hpp"
#include "budget/footprint.hpp"
#include "dist-runtime/data/embedding/tables.hpp"
#include "dist-runtime/data/rpc/handlers.hpp"
#include "dist-runtime/data/rpc/mailboxes.hpp"
#include "tests/fuzz/targets.hpp"

namespace drover::testing {
namespace {

using namespace budget;
using namespace catalog;
using namespace data;
using namespace graph;
using namespace protocol;

std::string request(const Call& call) {
  const EncodedCall words = encode(call);
  const auto text = view_as<char>(std::as_bytes(std::span(words)));
  return strf("{}\n{}", path_of(call), std::string_view(text.data(), text.size()));
}

Words seeds() {
  const std::array nodes{NodeId{1}, NodeId{2}};
  const std::array left_out{ExcludedEdge{0, NodeId{1}}, ExcludedEdge{1, NodeId{0}}};
  const std::array<uint32_t, 2> lengths{1, 1};
  const std::array<uint64_t, 2> positions{0, 7};
  const std::array<float, 4> gradients{};
  return {
      request(GetGraphId()),
      request(SampleNeighbours{.options = {.fanout = 2}, .nodes = nodes}),
      request(SampleNeighbours{.options = {.fanout = -1, .detail = SampleDetail::relations},
                               .nodes = nodes}),
      request(SampleNeighbours{{.fanout = 2, .detail = SampleDetail::degree}, left_out, nodes}),
      request(GetRows{ColumnId{0}, nodes}),
      request(GetRows{ColumnId{2}, nodes}),
      request(SumRows{ColumnId{0}, lengths, nodes}),
      request(GetSplit{.count = 2}),
      request(CountEdges()),
      request(GetEdges{positions}),
      request(SampleEdges{.options = {.fanout = 2}, .nodes = nodes}),
      request(SampleEdges{
          .options = {.fanout = 2, .relation = all_relations, .last = 1},
          .columns = std::array{edge_field::relation, edge_field::time, edge_field::features},
          .nodes = nodes,
          .left_out = left_out}),
      request(SampleEdges{.options = {.fanout = 2, .weights = edge_field::weight}, .nodes = nodes}),
      request(GatherRows{.name = std::string_view("sources"), .rows = positions}),
      request(ReadArray{.bytes = 8, .name = std::string_view("sources")}),
      request(GetIds{.nodes = nodes}),
      request(PostMessage{.bytes = std::as_bytes(std::span(positions))}),
      request(ReadMessage()),
      request(PushGradients{
          .step = 1, .pieces = 1, .column = ColumnId{2}, .nodes = nodes, .gradients = gradients})};
}

struct FuzzedServer {
  Mailboxes mailboxes{{0, 1}};
  fs::path graph = source_path("tests/formats/v1/graph");
  Manifest manifest = load_manifest(graph);
  Shard shard{graph, manifest, {.begin = 0, .end = 1}};
  TrainSpec train{.embedding_dim = 2};
  std::vector<std::byte> embeddings{shard.nodes().size() * embedding_stride(train)};
  ColumnId column =
      shard.add_column(embeddings_column, train.embedding_dim, embeddings, embedding_stride(train));
};

void as_request(const TemporaryDirectory& /*files*/, std::string_view bytes) {
  static FuzzedServer server;
  const size_t end = bytes.find('\n');
  std::optional<Call> call = call_at(bytes.substr(0, end));
  if (!call || end == std::string_view::npos) fail("there is no such method");
  EncodedCall words((bytes.size() - end - 1) / sizeof(uint64_t));
  bytes.copy(reinterpret_cast<char*>(words.data()), words.size() * sizeof(uint64_t), end + 1);
  decode(words, *call);

  ProgressPage page{};
  RowOwners owners({server.shard, server.shard.nodes(), 1, Progress(page, page.main)}, nullptr);
  owners.add(server.column, server.train.embedding_optimizer, {});
  answer({.shard = server.shard,
          .manifest = server.manifest,
          .embeddings = &owners,
          .mailboxes = &server.mailboxes},
         *call);
}

constexpr std::array targets{FuzzTarget{"requests", seeds, as_request}};

}  // namespace

std::span<const FuzzTarget> request_targets() {
  return targets;
}

}  // namespace drover::testing
