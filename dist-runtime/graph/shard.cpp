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
  columns_ = {features, labels, {.starts = std::vector<const std::byte*>(parts_.size())}};
  for (Column& column : columns_) column.stride = column.row_bytes;
}

Shard::Column Shard::writable_column(std::span<std::byte> memory, size_t width,
                                     size_t stride) const {
  if (memory.size() < nodes_.size() * stride) fail("the host's tables have not been reserved");
  Column column{.row_bytes = width * sizeof(float),
                .stride = stride,
                .writable = memory.first(nodes_.size() * stride)};
  for (const uint32_t begin : begins_) {
    column.starts.push_back(memory.data() + (begin - nodes_.begin) * stride);
  }
  return column;
}

void Shard::add_tables(std::span<std::byte> memory, std::span<const size_t> widths) {
  for (const size_t width : widths) {
    columns_.push_back(writable_column(memory, width, width * sizeof(float)));
    memory = memory.subspan(columns_.back().writable.size());
  }
}

void Shard::add_embeddings(std::span<std::byte> memory, size_t width, size_t stride) {
  columns_[static_cast<size_t>(ColumnId::embeddings)] = writable_column(memory, width, stride);
}

}  // namespace drover
