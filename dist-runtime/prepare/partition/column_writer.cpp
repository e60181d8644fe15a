#include "dist-runtime/prepare/partition/column_writer.hpp"

#include <algorithm>
#include <numeric>

#include "dist-runtime/graph/part.hpp"
#include "dist-runtime/prepare/partition/array_writer.hpp"

namespace drover::prepare {
namespace {

/// Copies rows of one type's tensors to the parts.
class ColumnWriters {
 public:
  /// Columns that have an array already are written elsewhere.
  ColumnWriters(const fs::path& directory, graph::Manifest& manifest,
                std::span<graph::ColumnSpec> columns, const TensorFiles& files,
                const std::function<std::string(size_t)>& array_name) {
    for (size_t at = 0; at < columns.size(); ++at) {
      graph::ColumnSpec& column = columns[at];
      if (!column.array.empty()) continue;
      column.array = array_name(at);
      columns_.push_back({{directory, manifest, column.array, column.type, column.width()},
                          files.columns[at].bytes(),
                          column.row_bytes()});
    }
  }

  void append(size_t part, uint64_t row) {
    for (auto& [writer, rows, bytes] : columns_)
      writer.append(part, rows.subspan(row * bytes, bytes));
  }
  void finish() {
    for (Column& column : columns_) column.writer.finish();
  }

 private:
  struct Column {
    ArrayWriter writer;
    std::span<const std::byte> rows;
    uint64_t row_bytes;
  };

  std::vector<Column> columns_;
};

/// One type's edges, by target and then in the order in which a part stores them.
class OrderedEdges {
 public:
  OrderedEdges(const TensorFiles& files, uint32_t targets,
               std::span<const graph::NodeId> new_source)
      : offsets_(targets + 1) {
    const auto ends = graph::view_as<uint64_t>(files.edge_index.bytes());
    ids_.resize(ends.size() / 2);
    for (const uint64_t target : ends.subspan(ids_.size())) ++offsets_[target];
    std::inclusive_scan(offsets_.begin(), offsets_.end(), offsets_.begin());
    for (uint32_t id = 0; id < ids_.size(); ++id) ids_[--offsets_[ends[ids_.size() + id]]] = id;
    std::vector<std::pair<graph::NodeId, uint32_t>> list;
    for (uint32_t target = 0; target < targets; ++target) {
      list.clear();
      for (const uint32_t id : of(target)) list.emplace_back(new_source[ends[id]], id);
      std::ranges::sort(list);
      for (size_t at = 0; at < list.size(); ++at) ids_[offsets_[target] + at] = list[at].second;
    }
  }

  std::span<const uint32_t> of(uint32_t target) const {
    return std::span(ids_).subspan(offsets_[target], offsets_[target + 1] - offsets_[target]);
  }

 private:
  std::vector<uint32_t> offsets_;
  std::vector<uint32_t> ids_;
};

void write_edge_columns(const fs::path& directory, const CutGraph& graph,
                        std::span<const graph::NodeId> new_id, graph::Manifest& manifest) {
  struct Type {
    OrderedEdges edges;
    ColumnWriters columns;
    std::vector<uint32_t> rows;  ///< By part: how many are written.
  };
  const InputGraph& input = graph.input;
  const bool has_rows = manifest.edge_types.size() > 1 &&
                        std::ranges::any_of(manifest.edge_types,
                                            [](const auto& type) { return !type.columns.empty(); });
  ArrayWriter ids(directory, manifest, graph::array::edge_ids, ElementType::u32);
  ArrayWriter rows(directory, manifest, graph::array::edge_rows, ElementType::u32);
  for (const InputNodes& targets : input.nodes) {
    std::vector<Type> types;
    for (size_t at = 0; at < manifest.edge_types.size(); ++at) {
      graph::EdgeType& type = manifest.edge_types[at];
      if (type.target != targets.type.name) continue;
      const TensorFiles& files = input.edge_tensors[at];
      types.push_back({{files, targets.ids.size(),
                        new_id.subspan(input.nodes[input.node_type(type.source)].first)},
                       {directory, manifest, type.columns, files,
                        std::bind_front(graph::array::edge_column, at)},
                       std::vector<uint32_t>(graph.parts)});
    }
    for (uint32_t node = 0; node < targets.ids.size(); ++node) {
      const size_t part = graph.part_of[targets.first + node];
      for (Type& type : types) {
        ids.append(part, type.edges.of(node));
        for (const uint32_t id : type.edges.of(node)) {
          type.columns.append(part, id);
          if (has_rows) rows.append_one(part, type.rows[part]++);
        }
      }
    }
    for (Type& type : types) type.columns.finish();
  }
  ids.finish();
  if (has_rows) rows.finish();
}

}  // namespace

void write_columns(const fs::path& directory, const CutGraph& graph,
                   std::span<const graph::NodeId> new_id, graph::Manifest& manifest) {
  for (size_t type = 0; type < manifest.node_types.size(); ++type) {
    const InputNodes& nodes = graph.input.nodes[type];
    ColumnWriters columns(directory, manifest, manifest.node_types[type].columns, nodes.tensors,
                          std::bind_front(graph::array::node_column, type));
    for (uint32_t node = 0; node < nodes.ids.size(); ++node)
      columns.append(graph.part_of[nodes.first + node], node);
    columns.finish();
  }
  if (!graph.input.keeps_edge_rows) write_edge_columns(directory, graph, new_id, manifest);
}

}  // namespace drover::prepare
