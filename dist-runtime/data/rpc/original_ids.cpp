#include "dist-runtime/data/rpc/original_ids.hpp"

namespace drover::data {

std::vector<std::string> fetch_original_ids(GraphAccess graph, size_t node_type,
                                            std::span<const graph::NodeId> nodes) {
  std::vector<std::string> texts;
  while (!nodes.empty()) {
    const auto some = nodes.first(std::min<size_t>(nodes.size(), 8192));
    nodes = nodes.subspan(some.size());
    std::vector<std::vector<graph::NodeId>> asked(graph.book.hosts());
    std::vector<Buffer<char>> replies(asked.size());
    for (const graph::NodeId node : some) asked[graph.book.host_of(node)].push_back(node);
    for (size_t host = 0; host < asked.size(); ++host) {
      if (!asked[host].empty())
        graph.servers.start(host, GetIds{static_cast<uint32_t>(node_type), asked[host]},
                            &replies[host]);
    }
    graph.servers.wait();
    std::vector<std::string_view> rest;
    rest.reserve(replies.size());
    for (const Buffer<char>& reply : replies) rest.emplace_back(reply.data(), reply.size());
    for (const graph::NodeId node : some) {
      std::string_view& reply = rest[graph.book.host_of(node)];
      uint32_t length = 0;
      reply.copy(reinterpret_cast<char*>(&length), sizeof length);
      texts.emplace_back(reply.substr(sizeof length, length));
      reply = reply.substr(sizeof length + length);
    }
  }
  return texts;
}

}  // namespace drover::data
