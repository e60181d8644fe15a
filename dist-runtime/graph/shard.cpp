#include "dist-runtime/graph/shard.hpp"

#include "base/error.hpp"

namespace drover::graph {

Shard::Shard(const fs::path& graph, const Manifest& manifest, Range parts)
    : nodes_(node_range(manifest, parts)) {
  for (int number = parts.begin; number < parts.end; ++number) {
    begins_.push_back(parts_.emplace_back(graph, manifest, number).nodes().begin);
  }
  for (size_t type = 0; type < manifest.node_types.size(); ++type) {
    const auto add = [&](const char* name, const std::string& array, ElementType element) {
      const auto& arrays = manifest.parts[0].arrays;
      columns_.push_back({.name = name,
                          .node_types = {type},
                          .type = element,
                          .width = arrays.contains(array) ? arrays.at(array).width : 0,
                          .array = array});
      Storage& rows = storage_.emplace_back(Storage{.stride = columns_.back().row_bytes()});
      for (const Part& part : parts_)
        rows.add(part.array<std::byte>(array, element).data(), part.nodes_of(type));
    };
    add(features_column, array::features(type), manifest.feature_type(type));
    add(labels_column, array::labels(type),
        manifest.classes(type) > 0 ? ElementType::i32 : ElementType::f32);
    // Their arrays name them, since the user's names may be Drover's too.
    for (const ColumnSpec& column : manifest.columns(type)) {
      if (column.array != array::features(type) && column.array != array::labels(type))
        add(column.array.c_str(), column.array, column.type);
    }
  }
}

const MessageIndex& Shard::messages(std::optional<uint32_t> relation) const {
  const std::scoped_lock lock(indices_->mutex);
  return indices_->by_relation.try_emplace(relation, parts_, relation).first->second;
}

ColumnId Shard::add_column(std::string name, size_t width, std::span<std::byte> memory,
                           size_t stride, std::vector<size_t> node_types) {
  const ColumnId id = reserve_column();
  attach(id, {.name = std::move(name), .node_types = std::move(node_types), .width = width}, memory,
         stride);
  return id;
}

std::span<std::byte> Shard::writable_rows(ColumnId id, const Part& part) {
  const Storage& rows = storage_[static_cast<size_t>(id)];
  const auto own = std::span(rows.pieces)
                       .subspan((&part - parts_.data()) * (rows.pieces.size() / parts_.size()),
                                rows.pieces.size() / parts_.size());
  const std::byte* end = own.back().start + own.back().nodes.size() * rows.stride;
  return rows.writable.subspan(own[0].start - rows.writable.data(), end - own[0].start);
}

ColumnId Shard::reserve_column() {
  storage_.emplace_back();
  columns_.emplace_back();
  return static_cast<ColumnId>(columns_.size() - 1);
}

void Shard::attach(ColumnId id, Column column, std::span<std::byte> memory, size_t stride) {
  Storage rows{.stride = stride, .writable = memory};
  const auto add = [&](NodeRange nodes) {
    if (memory.size() < nodes.size() * stride)
      fail("the host's {} have not been reserved", column.name);
    rows.add(memory.data(), nodes);
    memory = memory.subspan(nodes.size() * stride);
  };
  for (const Part& part : parts_) {
    if (column.node_types.empty()) add(part.nodes());
    for (const size_t type : column.node_types) add(part.nodes_of(type));
  }
  storage_.at(static_cast<size_t>(id)) = std::move(rows);
  columns_.at(static_cast<size_t>(id)) = std::move(column);
}

ColumnId Shard::find(const ColumnSpec& spec) const {
  const auto found = std::ranges::find(columns_, spec.array, &Column::array);
  if (found == columns_.end()) fail("the graph has no column {}", spec.name);
  return static_cast<ColumnId>(found - columns_.begin());
}

ColumnId Shard::find(std::string_view name, std::optional<size_t> node_type) const {
  const auto found = std::ranges::find_if(columns_, [&](const Column& column) {
    return column.name == name && (!node_type || column.covers(*node_type));
  });
  if (found == columns_.end()) fail("the graph has no column {}", name);
  return static_cast<ColumnId>(found - columns_.begin());
}

}  // namespace drover::graph
