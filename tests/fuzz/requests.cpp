// The servers' gRPC handlers. The first byte is the method, and the rest is its request.

#include "base/error.hpp"
#include "dist-runtime/embedding/owner.hpp"
#include "dist-runtime/store/handlers.hpp"
#include "protocol/footprint.hpp"
#include "tests/fuzz/targets.hpp"

namespace drover::testing {
namespace {

std::string request(wire::Method method, const std::vector<uint32_t>& words) {
  return static_cast<char>(method) +
         std::string(reinterpret_cast<const char*>(words.data()), words.size() * sizeof(uint32_t));
}

Words seeds() {
  using enum wire::Method;
  return {request(hello, {}),
          request(sample, {1, 2, 2, 0, 0, 0, 0, 1, 5}),
          request(sample, {1, 2, UINT32_MAX, 1, 0, 0, 3}),
          request(sample, {1, 2, 2, 2, 2, 0, 0, 1, 1, 0, 0, 1}),
          request(rows, {0, 1, 2}),
          request(rows, {2, 1, 2}),
          request(sums, {0, 2, 1, 2, 1, 3}),
          request(split, {0, 0, 0, 2, 0}),
          request(gradients, {1, 0, 0, 0, 1, 0, 3, 0, 0}),
          request(edges, {0, 0, 7, 0})};
}

void as_request(const TemporaryDirectory& /*files*/, std::string_view bytes) {
  static const fs::path graph = source_path("tests/formats/v1/graph");
  static const Manifest manifest = load_manifest(graph);
  static Shard shard(graph, manifest, {.begin = 0, .end = 1});
  if (bytes.empty()) fail("there is no method");

  const TrainSpec train{.embedding_dim = 2};
  std::vector<std::byte> embeddings(shard.nodes().size() * embedding_stride(train));
  shard.add_embeddings(embeddings, train.embedding_dim, embedding_stride(train));
  ProgressPage page{};
  RowOwner owner(train, shard, shard.nodes(), 1, {}, Progress(page, page.main));
  answer({.shard = shard, .graph_id = manifest.id, .embeddings = &owner},
         static_cast<wire::Method>(static_cast<unsigned char>(bytes[0])),
         std::as_bytes(std::span(bytes.substr(1))));
}

constexpr std::array targets{FuzzTarget{"requests", seeds, as_request}};

}  // namespace

std::span<const FuzzTarget> request_targets() {
  return targets;
}

}  // namespace drover::testing
