#include "dist-runtime/data/rpc/grpc_client.hpp"
#include "dist-runtime/data/rpc/handlers.hpp"
#include "tests/fuzz/targets.hpp"
#include "tests/harness/checks.hpp"
#include "tests/harness/graphs.hpp"
#include "tests/runtime/served_graph.hpp"

namespace drover::testing {
namespace {

using namespace data;
using namespace graph;

TEST_CASE("A server answers only a client with its attempt's keys and secret, and the reverse") {
  ServedGraph graph = three_parts();
  const auto greet = [&](const Credentials& credentials) {
    const auto client = grpc_dialer(credentials)(graph.peers, graph.unread.progress);
    Buffer<char> id;
    client->start(1, GetGraphId(), &id);
    client->wait();
    return std::string(id.begin(), id.end());
  };
  const Credentials right = credentials_from(graph.authority);
  for (const char* secret : {"", "the secreT", "the secret and more"})
    CHECK_THROWS_WITH(greet({secret, right.tls}), has("server-1 refused a call") && has("secret"));

  CertificateAuthority another;
  const Credentials::Tls own = must(right.tls);
  const Credentials::Tls other = must(credentials_from(another).tls);
  const std::string& trusted = own.certificate.authority;
  for (const auto& tls : std::vector<std::optional<Credentials::Tls>>{
           std::nullopt,
           other,
           {{other.private_key, {other.certificate.own, trusted}}},
           {{"", {"", trusted}}},
           {{own.private_key, {own.certificate.own, other.certificate.authority}}}})
    CHECK_THROWS_WITH(greet({right.secret, tls}), has("lost its connection to server-1"));
  CHECK(greet(right) == graph.manifest.id);
}

TEST_CASE("A server trusts nothing in a request") {
  const ServedGraph graph = three_parts();
  const Shard& shard = graph.shards[0];
  const auto ask = [&](const Call& call) {
    return answer({.shard = shard, .manifest = graph.manifest}, call).bytes.size();
  };
  const ColumnId features = shard.find(features_column);
  const std::array own{NodeId{1}, NodeId{2}};
  const std::array foreign{NodeId{1999}};
  using Lengths = std::vector<uint32_t>;

  CHECK(ask(GetRows{features, own}) == 10 * sizeof(float));
  CHECK_THROWS_WITH(ask(GetRows{features, foreign}), has("not on this host"));
  CHECK_THROWS_WITH(ask(GetRows{ColumnId{9}, own}), has("no column"));
  CHECK(ask(SumRows{features, Lengths{2, 0}, own}) == 10 * sizeof(float));
  CHECK_THROWS_WITH(ask(SumRows{features, Lengths{1}, foreign}), has("not on this host"));
  CHECK_THROWS_WITH(ask(SumRows{features, Lengths{1, 2}, own}), has("ends within a sum"));
  CHECK_THROWS_WITH(ask(SumRows{shard.find(labels_column), Lengths{2}, own}),
                    has("labels cannot be summed"));
  CHECK_THROWS_WITH(ask(GetSplit{.first = 5, .count = UINT32_MAX}), has("runs past"));
  CHECK_THROWS_WITH(ask(SampleNeighbours{.options = {.detail = SampleDetail{3}}}),
                    has("no such detail"));
  CHECK_THROWS_WITH(ask(SampleNeighbours{.nodes = foreign}), has("not on this host"));
  CHECK(ask(GetEdges{std::vector<uint64_t>{0, 7}}) == 2 * sizeof(Triple));
  CHECK_THROWS_WITH(ask(GetEdges{std::vector<uint64_t>{1ULL << 32}}), has("no edge"));
  CHECK_THROWS_WITH(ask(SampleEdges{.nodes = foreign}), has("not on this host"));
  CHECK_THROWS_WITH(ask(SampleEdges{.options = {.relation = 1}, .nodes = own}),
                    has("no relation 1"));
  CHECK_THROWS_WITH(ask(SampleEdges{.columns = std::array{0U}, .nodes = own}), has("no column 0"));
  CHECK_THROWS_WITH(ask(SampleEdges{.options = {.fanout = INT32_MAX, .replace = 1}, .nodes = own}),
                    has("too large"));
  CHECK_THROWS_WITH(
      ask(ReadArray{.offset = UINT64_MAX, .bytes = 2, .name = std::string_view("sources")}),
      has("runs past"));
  CHECK_THROWS_WITH(ask(GetIds{.node_type = 1, .nodes = own}), has("no such node type"));
  CHECK_THROWS_WITH(ask(OpenTable()), has("trains no embeddings"));
  CHECK_THROWS_WITH(ask(PushGradients()), has("trains no embeddings"));
}

TEST_CASE("A server refuses a node that has another type than the column") {
  const ServedGraph graph([](const TemporaryDirectory& files) { return make_shop(files, 1); });
  const std::array nodes{graph.book.nth_of(0, 0)};
  CHECK_THROWS_WITH(answer({.shard = graph.whole, .manifest = graph.manifest},
                           GetRows{graph.whole.find(features_column, 1), nodes}),
                    has("has no row in the column features"));
}

TEST_CASE("A call is read back as it was sent, and one of another length is refused") {
  const std::array nodes{NodeId{4}, NodeId{5}, NodeId{6}};
  const std::array gradients{1.5F, 2.5F, 3.5F};
  EncodedCall request =
      encode(PushGradients{.step = 7, .pieces = 2, .nodes = nodes, .gradients = gradients});
  Call call = must(call_at(PushGradients::path));
  decode(request, call);
  const auto& read = std::get<PushGradients>(call);
  CHECK((read.step == 7 && read.pieces == 2 && std::ranges::equal(read.nodes, nodes) &&
         std::ranges::equal(read.gradients, gradients)));

  for (size_t words = 0; words < request.size(); ++words)
    CHECK_THROWS_WITH(decode(std::span(request).first(words), call), has("cut short"));
  request.push_back(0);
  CHECK_THROWS_WITH(decode(request, call), has("after its last field"));
  CHECK_FALSE(call_at("/drover.Graph/Nothing"));
}

TEST_CASE(
    "Over gRPC, an id out of range or an oversized request gets an error, and the server goes on") {
  ServedGraph graph = three_parts();
  const ColumnId features = graph.whole.find(features_column);
  const auto ask = [&](const std::vector<NodeId>& nodes) {
    const auto client = graph.dial(graph.peers, graph.unread.progress);
    std::vector<std::byte> reply(nodes.size() * graph.whole.column(features).row_bytes());
    client->start(0, GetRows{features, nodes}, reply);
    client->wait();
  };
  CHECK_THROWS_WITH(ask({NodeId{UINT32_MAX}}), has("not on this host"));
  CHECK_THROWS_WITH(ask(std::vector<NodeId>(max_request_bytes / sizeof(NodeId) + 1)),
                    has("larger than max"));
  CHECK_NOTHROW(ask({NodeId{1}}));
}

TEST_CASE("A damaged request is answered or refused") {
  CHECK(count_refusals(request_targets()[0], 5000) > 500);
}

}  // namespace
}  // namespace drover::testing
