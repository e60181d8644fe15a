#include "dist-runtime/graph/shard.hpp"

#include "base/error.hpp"

namespace drover {

Shard::Shard(const fs::path& graph, const Manifest& manifest, Range parts)
    : nodes_(node_range(manifest, parts)) {
  for (int number = parts.begin; number < parts.end; ++number) {
    begins_.push_back(parts_.emplace_back(graph, manifest, number).nodes().begin);
  }
  const size_t types = manifest.node_types.size();
  columns_.resize(std::max(static_cast<size_t>(labels_of(types - 1)) + 1,
                           static_cast<size_t>(table_column(most_tables))));
  for (size_t type = 0; type < types; ++type) {
    const auto add = [&](ColumnId id, const std::string& array, ElementType element) {
      const auto spec = manifest.parts[0].arrays.find(array);
      Column& column = columns_[static_cast<size_t>(id)];
      if (spec != manifest.parts[0].arrays.end())
        column.row_bytes = column.stride = spec->second.width * 4;
      for (const Part& part : parts_) {
        column.pieces.push_back(
            {part.array<std::byte>(array, element).data(), part.nodes_of(type)});
      }
    };
    add(features_of(type), array::features(type), ElementType::f32);
    add(labels_of(type), array::labels(type),
        manifest.classes(type) > 0 ? ElementType::i32 : ElementType::f32);
  }
}

uint64_t Shard::message_count() const {
  uint64_t count = 0;
  for (const Part& part : parts_) count += part.messages().count();
  return count;
}

Triple Shard::message(uint64_t position) const {
  auto part = parts_.begin();
  for (; position >= part->messages().count(); ++part) position -= part->messages().count();
  const EdgeLists& edges = part->messages();
  const auto row = std::ranges::upper_bound(edges.offsets, position) - edges.offsets.begin() - 1;
  return {.source = edges.sources[position],
          .relation = edges.relation(position),
          .target = NodeId{part->nodes().begin + static_cast<uint32_t>(row)}};
}

Shard::Column Shard::writable_column(std::span<std::byte> memory, size_t width,
                                     size_t stride) const {
  if (memory.size() < nodes_.size() * stride) fail("the host's tables have not been reserved");
  Column column{.row_bytes = width * sizeof(float),
                .stride = stride,
                .writable = memory.first(nodes_.size() * stride)};
  for (const Part& part : parts_) {
    column.pieces.push_back(
        {memory.data() + (part.nodes().begin - nodes_.begin) * stride, part.nodes()});
  }
  return column;
}

void Shard::add_tables(std::span<std::byte> memory, std::span<const size_t> widths) {
  int table = 0;
  for (const size_t width : widths) {
    Column& column = columns_[static_cast<size_t>(table_column(table++))];
    column = writable_column(memory, width, width * sizeof(float));
    memory = memory.subspan(column.writable.size());
  }
}

void Shard::add_embeddings(std::span<std::byte> memory, size_t width, size_t stride) {
  columns_[static_cast<size_t>(ColumnId::embeddings)] = writable_column(memory, width, stride);
}

}  // namespace drover
