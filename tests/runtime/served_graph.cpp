#include "tests/runtime/served_graph.hpp"

#include "dist-runtime/data/rpc/grpc_client.hpp"
#include "tests/harness/cluster.hpp"

namespace drover::testing {
namespace {

using namespace data;
using namespace graph;
using namespace protocol;

std::vector<HostLayout> one_part_each(int parts) {
  std::vector<HostLayout> hosts(parts);
  for (int part = 0; part < parts; ++part) hosts[part].parts = {.begin = part, .end = part + 1};
  return hosts;
}

}  // namespace

Credentials credentials_from(CertificateAuthority& authority) {
  const KeyPair keys = KeyPair::generate();
  const Certificate certificate{authority.certify(keys.public_key), authority.certificate()};
  return {.secret = "the secret", .tls = {{keys.private_key, certificate}}};
}

ServedGraph::ServedGraph(int parts, const Words& generate_flags)
    : ServedGraph([&](const TemporaryDirectory& place) {
        return make_graph(place, parts, generate_flags);
      }) {}

ServedGraph::ServedGraph(const std::function<std::string(const TemporaryDirectory&)>& make)
    : dial(grpc_dialer(credentials_from(authority))),
      path(make(files)),
      manifest(load_manifest(path)),
      hosts(one_part_each(static_cast<int>(manifest.parts.size()))),
      book(manifest, hosts),
      whole(path, manifest, manifest.all_parts()) {
  for (const HostLayout& host : hosts) shards.emplace_back(path, manifest, host.parts);
  for (const Shard& shard : shards) {
    servers.push_back(std::make_unique<GraphServer>("127.0.0.1", credentials_from(authority)));
    const int rank = 2 * static_cast<int>(peers.size());
    servers.back()->serve({.shard = shard,
                           .manifest = manifest,
                           .mailboxes = &mailboxes.emplace_back(Range{rank, rank + 2})});
    peers.push_back(
        {.server = static_cast<int>(peers.size()), .endpoint = servers.back()->endpoint()});
  }
  client = dial(peers, unread.progress);
}

std::span<const float> ServedGraph::features(NodeId node) const {
  return {reinterpret_cast<const float*>(whole.row(whole.find(features_column), node)),
          manifest.feature_width()};
}

}  // namespace drover::testing
