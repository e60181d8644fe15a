#include "dist-runtime/graph/shard.hpp"

#include "base/error.hpp"

namespace drover {

Shard::Shard(const fs::path& graph, const Manifest& manifest, Range parts)
    : nodes_(node_range(manifest, parts)) {
  Column features{.row_bytes = manifest.feature_width() * sizeof(float)};
  Column labels{.row_bytes = manifest.classes() > 0 ? sizeof(int32_t) : 0};
  for (int number = parts.begin; number < parts.end; ++number) {
    const Part& part = parts_.emplace_back(graph, manifest, number);
    begins_.push_back(part.nodes().begin);
    features.starts.push_back(part.array<std::byte>(array::features(), ElementType::f32).data());
    labels.starts.push_back(part.bytes(array::labels()).data());
  }
  columns_ = {features, labels};
}

void Shard::add_tables(std::span<std::byte> memory, int count, size_t row_bytes) {
  const size_t bytes = nodes_.size() * row_bytes;
  if (memory.size() < bytes * count) fail("the host's tables have not been reserved");
  for (int number = 0; number < count; ++number) {
    const auto table = tables_.emplace_back(memory.subspan(number * bytes, bytes));
    Column column{.row_bytes = row_bytes};
    for (const uint32_t begin : begins_) {
      column.starts.push_back(table.data() + (begin - nodes_.begin) * row_bytes);
    }
    columns_.push_back(std::move(column));
  }
}

std::span<std::byte> Shard::writable_row(int table, NodeId node) {
  const size_t bytes = row_bytes(table_column(table));
  return tables_.at(table).subspan((index(node) - nodes_.begin) * bytes, bytes);
}

}  // namespace drover
