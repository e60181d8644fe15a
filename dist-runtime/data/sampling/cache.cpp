#include "dist-runtime/data/sampling/cache.hpp"

#include <cstring>

#include "base/error.hpp"
#include "dist-runtime/data/rpc/part_arrays.hpp"
#include "dist-runtime/data/sampling/hop_sampler.hpp"

namespace drover::data {
namespace {

/// Fetches the rows of ascending nodes straight to where they belong, `stride` bytes apart.
/// `columns` is by node type; the rows of a type that has none are passed over.
void fetch_rows(GraphAccess graph, std::span<const std::optional<graph::ColumnId>> columns,
                std::span<const graph::NodeId> nodes, std::byte* out, size_t stride) {
  struct Narrow {
    std::byte* start;
    size_t rows;
    size_t bytes;
  };
  std::vector<Narrow> narrow;
  for (size_t calls = 1; !nodes.empty() && stride > 0; ++calls) {
    const size_t host = graph.book.host_of(nodes[0]);
    const size_t type = graph.book.type_of(nodes[0]);
    const std::optional<graph::ColumnId> column = columns[type];
    const size_t bytes = column ? graph.shard.column(*column).row_bytes() : 0;
    auto some = nodes.first(std::min(nodes.size(), rows_per_call(bytes)));
    some = {some.begin(), std::ranges::find_if(some, [&](graph::NodeId node) {
              return graph.book.host_of(node) != host || graph.book.type_of(node) != type;
            })};
    if (column) graph.servers.start(host, GetRows{*column, some}, {out, some.size() * bytes});
    if (column && bytes < stride) narrow.push_back({out, some.size(), bytes});
    out += some.size() * stride;
    nodes = nodes.subspan(some.size());
    if (calls % 8 == 0) graph.servers.wait();
  }
  graph.servers.wait();
  for (const auto [start, rows, bytes] : narrow) {
    for (size_t row = rows; row-- > 0;)
      std::memmove(start + row * stride, start + row * bytes, bytes);
  }
}

}  // namespace

Cache::Cache(std::span<std::byte> memory, const budget::CacheLayout& layout,
             const graph::Manifest& manifest, const graph::Shard& shard, bool stored_edges)
    : layout_(layout),
      own_(shard.nodes()),
      stored_edges_(stored_edges),
      features_{{memory.data(), layout.row_bytes, layout.rows == layout.nodes}, {}},
      by_column_(shard.columns().size()),
      members_(memory.subspan(layout.members_at, layout.offsets_at - layout.members_at)),
      offsets_(reinterpret_cast<uint64_t*>(memory.data() + layout.offsets_at)),
      sources_(reinterpret_cast<graph::NodeId*>(memory.data() + layout.sources_at)),
      relations_(reinterpret_cast<uint16_t*>(memory.data() + layout.relations_at)),
      arrays_(manifest.parts.size()) {
  const size_t types = manifest.node_types.size();
  features_.columns.resize(types);
  for (const auto [at, stride] : layout.narrow)
    narrow_.emplace_back(Table{{memory.data() + at, stride}, {}}).columns.resize(types);
  for (size_t type = 0; type < types; ++type) {
    const auto hold = [&](Table& table, const graph::ColumnSpec& spec) {
      const graph::ColumnId column = shard.find(spec);
      table.columns[type] = column;
      by_column_[static_cast<size_t>(column)] = table.rows;
    };
    if (const auto column = manifest.cached_column(type); column && layout.rows > 0)
      hold(features_, *column);
    const std::vector<graph::ColumnSpec> narrow = budget::narrow_columns(manifest, type);
    for (size_t at = 0; at < std::min(narrow.size(), narrow_.size()); ++at)
      hold(narrow_[at], narrow[at]);
  }
  if (!has_stored_edges()) return;
  const std::vector<std::string> names = manifest.message_arrays(layout.edge_columns);
  std::span<std::byte> room = memory.subspan(layout.arrays_at);
  for (int part = 0; part < std::ssize(manifest.parts); ++part) {
    if (std::ranges::count(shard.parts(), part, &graph::Part::number) > 0) continue;
    for (const std::string& name : names) {
      const uint64_t bytes = manifest.parts[part].arrays.at(name).bytes();
      arrays_[part][name] = std::exchange(room, room.subspan((bytes + 7) / 8 * 8)).first(bytes);
    }
  }
}

void Cache::fill(GraphAccess graph, std::span<const graph::NodeId> nodes) {
  if (nodes.size() != layout_.rows) fail("the cache has room for {} rows", layout_.rows);
  members_.assign(nodes);
  // Each host starts with the next host's nodes, or all would wait for the first host.
  const auto before = static_cast<size_t>(
      std::ranges::lower_bound(nodes, graph::NodeId{own_.begin}) - nodes.begin());
  const auto& [rows, columns] = features_;
  fetch_rows(graph, columns, nodes.subspan(before), rows.start + before * rows.stride, rows.stride);
  fetch_rows(graph, columns, nodes.first(before), rows.start, rows.stride);
  if (!layout_.structure) return;
  offsets_[own_.begin + 1] = layout_.edges_before;
  fill_structure(graph, own_.begin, layout_.nodes, offsets_ + own_.begin + 1);
  fill_structure(graph, 0, own_.begin, offsets_);
  for (int part = 0; part < std::ssize(arrays_); ++part) {
    for (const auto& [name, copy] : arrays_[part]) read_array(graph, part, name, copy);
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
    for (const auto& [rows, columns] : narrow_)
      fetch_rows(graph, columns, nodes, rows.start + first * rows.stride, rows.stride);
  }
}

}  // namespace drover::data
