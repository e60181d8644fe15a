#include "dist-runtime/data/rpc/part_arrays.hpp"

#include <algorithm>

namespace drover::data {

void read_array(GraphAccess graph, int part, const std::string& name, std::span<std::byte> out) {
  const size_t host = graph.book.host_of_part(part);
  if (host == graph.host) {
    const auto bytes =
        std::ranges::find(graph.shard.parts(), part, &graph::Part::number)->bytes(name);
    if (bytes.size() < out.size()) fail("part {} has no such array {}", part, name);
    std::ranges::copy(bytes.first(out.size()), out.begin());
    return;
  }
  for (uint64_t offset = 0; offset < out.size(); offset += mib) {
    const auto piece = out.subspan(offset, std::min<uint64_t>(mib, out.size() - offset));
    graph.servers.start(host, ReadArray{part, offset, piece.size(), name}, piece);
    if (offset / mib % 8 == 7) graph.servers.wait();
  }
  graph.servers.wait();
}

}  // namespace drover::data
