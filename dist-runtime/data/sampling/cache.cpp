#include "dist-runtime/data/sampling/cache.hpp"

#include "base/error.hpp"
#include "dist-runtime/data/rpc/part_arrays.hpp"
#include "dist-runtime/data/sampling/hop_sampler.hpp"

namespace drover::data {
namespace {

/// Fetches the rows of ascending nodes straight to where they belong.
void fetch_rows(GraphAccess graph, graph::ColumnId column, std::span<const graph::NodeId> nodes,
                std::byte* out) {
  const size_t bytes = graph.shard.column(column).row_bytes();

  for (size_t calls = 1; !nodes.empty() && bytes > 0; ++calls) {
    const size_t host = graph.book.host_of(nodes[0]);
    auto some = nodes.first(std::min(nodes.size(), rows_per_call(bytes)));
    some = {some.begin(), std::ranges::partition_point(some, [&](graph::NodeId node) {
              return graph.book.host_of(node) == host;
            })};
    graph.servers.start(host, GetRows{column, some}, {out, some.size() * bytes});
    out += some.size() * bytes;
    nodes = nodes.subspan(some.size());
    if (calls % 8 == 0) graph.servers.wait();
  }
  graph.servers.wait();
}

}  // namespace

Cache::Cache(std::span<std::byte> memory, const budget::CacheLayout& layout,
             const graph::Manifest& manifest, const graph::Shard& shard)
    : layout_(layout),
      own_(shard.nodes()),
      features_column_(shard.find(
          manifest.cached_column().value_or(graph::ColumnSpec{.array = graph::array::features()}))),
      labels_column_(shard.find(graph::labels_column)),
      members_(memory.subspan(layout.members_at, layout.offsets_at - layout.members_at)),
      rows_(memory.data()),
      offsets_(reinterpret_cast<uint64_t*>(memory.data() + layout.offsets_at)),
      labels_(reinterpret_cast<int32_t*>(memory.data() + layout.labels_at)),
      sources_(reinterpret_cast<graph::NodeId*>(memory.data() + layout.sources_at)),
      edge_ids_(reinterpret_cast<uint32_t*>(memory.data() + layout.edge_ids_at)),
      relations_(reinterpret_cast<uint16_t*>(memory.data() + layout.relations_at)) {}

void Cache::fill(GraphAccess graph, const graph::Manifest& manifest,
                 std::span<const graph::NodeId> nodes) {
  if (nodes.size() != layout_.rows) fail("the cache has room for {} rows", layout_.rows);
  members_.assign(nodes);
  // Each host starts with the next host's nodes, or all would wait for the first host.
  const auto before = static_cast<size_t>(
      std::ranges::lower_bound(nodes, graph::NodeId{own_.begin}) - nodes.begin());
  fetch_rows(graph, features_column_, nodes.subspan(before), rows_ + before * layout_.row_bytes);
  fetch_rows(graph, features_column_, nodes.first(before), rows_);
  if (!layout_.structure) return;
  offsets_[own_.begin + 1] = layout_.edges_before;
  fill_structure(graph, own_.begin, layout_.nodes, offsets_ + own_.begin + 1);
  fill_structure(graph, 0, own_.begin, offsets_);
  std::span ids(edge_ids_, layout_.edge_ids ? layout_.edges : 0);
  for (int part = 0; !ids.empty(); ++part) {
    if (graph.book.host_of_part(part) == graph.host) continue;
    const uint64_t count = manifest.parts.at(part).message_count();
    read_array(graph, part, graph::array::edge_ids, std::as_writable_bytes(ids.first(count)));
    ids = ids.subspan(count);
  }
}

void Cache::fill_structure(GraphAccess graph, size_t begin, size_t end, uint64_t* offset) {
  constexpr size_t at_once = 32768;
  HopSampler hops(graph);
  std::vector<graph::NodeId> nodes;
  for (size_t first = begin; first < end; first += at_once) {
    nodes.clear();
    for (size_t at = first; at < std::min(first + at_once, end); ++at) {
      nodes.push_back(static_cast<graph::NodeId>(at < own_.begin ? at : at + own_.size()));
    }
    const auto keep = [&](std::span<const uint32_t> words) {
      const size_t count = words.size() / (layout_.relations ? 2 : 1);
      offset[1] = offset[0] + count;
      if (offset[1] > layout_.edges) fail("the servers have more edges than the manifest says");
      std::ranges::copy(words.first(count), reinterpret_cast<uint32_t*>(sources_) + *offset);
      if (layout_.relations) std::ranges::copy(words.subspan(count), relations_ + *offset);
      ++offset;
    };
    hops.sample(nodes, -1, Key(), keep,
                layout_.relations ? SampleDetail::relations : SampleDetail::neighbours);
    if (!layout_.labels) continue;
    fetch_rows(graph, labels_column_, nodes, reinterpret_cast<std::byte*>(labels_ + first));
  }
}

}  // namespace drover::data
