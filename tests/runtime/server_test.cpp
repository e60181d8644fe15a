#include "dist-runtime/store/handlers.hpp"
#include "tests/fuzz/targets.hpp"
#include "tests/harness/checks.hpp"
#include "tests/runtime/served_graph.hpp"

namespace drover::testing {
namespace {

ServedGraph three_parts() {
  return {3, {"--nodes", "2000", "--degree", "12", "--features", "5"}};
}

TEST_CASE("A gRPC call without the job's secret is refused") {
  ServedGraph graph = three_parts();
  const std::vector<size_t> hosts{1};
  for (const char* secret : {"", "the secreT", "the secret and more"}) {
    StoreClient stranger(graph.peers, secret, graph.unread.progress);
    CHECK_THROWS_WITH(stranger.greet(hosts, graph.manifest.id),
                      has("server-1 refused a call") && has("secret"));
  }
  CHECK_NOTHROW(graph.client->greet(hosts, graph.manifest.id));
}

TEST_CASE("A server trusts nothing in a request") {
  const ServedGraph graph = three_parts();
  const auto ask = [&](wire::Method method, const std::vector<uint32_t>& words) {
    return answer({.shard = graph.shards[0]}, method, std::as_bytes(std::span(words)));
  };
  CHECK(ask(wire::Method::rows, {0, 1, 2}).size() == 10);
  CHECK_THROWS_WITH(ask(wire::Method::rows, {0, 1999}), has("not on this host"));
  CHECK_THROWS_WITH(ask(wire::Method::rows, {9, 0}), has("no column"));
  CHECK(ask(wire::Method::sums, {0, 2, 1, 2, 0}).size() == 10);
  CHECK_THROWS_WITH(ask(wire::Method::sums, {0, 1, 1999}), has("not on this host"));
  CHECK_THROWS_WITH(ask(wire::Method::sums, {0, 2, 1}), has("ends within a sum"));
  CHECK_THROWS_WITH(ask(wire::Method::sample, {0}), has("cut short"));
  CHECK_THROWS_WITH(ask(wire::Method::split, {0, 0, 5, UINT32_MAX, 0}), has("runs past"));
  CHECK_THROWS_WITH(ask(wire::Method::sample, {0, 0, 1, 3, 0, 0, 0}), has("no such detail"));
  CHECK_THROWS_WITH(ask(wire::Method::sample, {0, 0, 1, 0, UINT32_MAX, 0, 0}), has("cut short"));
  CHECK_THROWS_WITH(ask(wire::Method::rows, {4, 0}), has("has no row"));
  CHECK(ask(wire::Method::edges, {0, 0, 7, 0}).size() == 6);
  CHECK_THROWS_WITH(ask(wire::Method::edges, {0, 1}), has("no edge"));
}

TEST_CASE(
    "Over gRPC, an id out of range or an oversized request gets an error, and the server goes on") {
  ServedGraph graph = three_parts();
  const wire::Rows head{.column = ColumnId::features};
  const auto ask = [&](const std::vector<NodeId>& nodes) {
    StoreClient client(graph.peers, ServedGraph::secret, graph.unread.progress);
    std::vector<std::byte> reply(nodes.size() * graph.whole.row_bytes(head.column));
    client.start(0, wire::Method::rows, bytes_of(head), nodes, StoreClient::into(reply));
    client.wait();
  };
  CHECK_THROWS_WITH(ask({NodeId{UINT32_MAX}}), has("not on this host"));
  CHECK_THROWS_WITH(ask(std::vector<NodeId>(wire::max_request_bytes / sizeof(NodeId) + 1)),
                    has("larger than max"));
  CHECK_NOTHROW(ask({NodeId{1}}));
}

TEST_CASE("A damaged request is answered or refused") {
  CHECK(count_refusals(request_targets()[0], 5000) > 500);
}

}  // namespace
}  // namespace drover::testing
