#include "dist-runtime/prepare/ingest/input_graph.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/random.hpp"
#include "base/text.hpp"
#include "dist-runtime/prepare/ingest/readers.hpp"

namespace drover::prepare {

bool InputNodes::has_label(size_t node) const {
  if (!classes.empty()) return classes[node] >= 0;
  if (values.empty()) return false;
  const size_t width = type.labels.at(0).classes;
  return !std::ranges::all_of(std::span(values).subspan(node * width, width),
                              [](float value) { return std::isnan(value); });
}

uint64_t InputNodes::id_hash(uint32_t node) const {
  Key key;
  for (const char byte : type.name) key = key.at(static_cast<uint8_t>(byte));
  const Cell id = ids.id(node);
  if (const auto* integer = std::get_if<int64_t>(&id)) return key.at(256).at(*integer).bits();
  for (const char byte : std::get<std::string_view>(id)) key = key.at(static_cast<uint8_t>(byte));
  return key.bits();
}

uint64_t InputNodes::bytes() const {
  // The ids' arrays grow by doubling, and hold both sizes for a moment.
  return ids.size() * bytes_per_node + ids.bytes() * 3 / 2 + values.size() * sizeof(float) +
         times.capacity() * sizeof(graph::Time) + class_bytes;
}

void InputGraph::for_each_edge_row(const Workspace& workspace, std::string_view doing,
                                   const std::function<void(const EdgeRow&, EdgeValues)>& visit,
                                   Reading features) const {
  struct Cursor {
    const EdgeTable* table;
    Spill<float>::Reader features;
    Spill<uint32_t>::Reader labels;
  };
  std::vector<const EdgeTable*> tables(edge_types.size());
  for (const auto& [type, table] : table_of_type) tables[type] = table;
  std::optional<Cursor> cursor;  // A table's rows are together.
  edge_rows.for_each(
      [&](const EdgeRow& row) {
        const EdgeTable* table = tables[row.edge.tag.type()];
        if (table == nullptr) return visit(row, {});
        if (!cursor || cursor->table != table) {
          cursor = {.table = table,
                    .features = Spill<float>::Reader(table->features, 0, features),
                    .labels = Spill<uint32_t>::Reader(table->labels)};
        }
        visit(row, {.features = cursor->features.take(table->feature_width),
                    .labels = cursor->labels.take(table->label_width)});
      },
      [&](uint64_t done) { workspace.progress(doing, done, edge_rows.size()); });
}

void InputGraph::change_edge_rows(const Workspace& workspace, std::string_view doing,
                                  const std::function<void(EdgeRow&, EdgeValues)>& change) {
  Spill<EdgeRow> changed(workspace);
  for_each_edge_row(workspace, doing, [&](EdgeRow row, EdgeValues values) {
    change(row, values);
    changed.push_back(row);
  });
  edge_rows = std::move(changed);
}

uint64_t InputGraph::node_count() const {
  uint64_t count = 0;
  for (const InputNodes& some : nodes) count += some.ids.size();
  return count;
}

uint64_t InputGraph::least_memory() const {
  uint64_t bytes = fixed_bytes + edge_class_bytes;
  for (const InputNodes& some : nodes) bytes += some.bytes();
  return bytes;
}

size_t InputGraph::node_type(std::string_view name) const {
  const auto found =
      std::ranges::find_if(nodes, [&](const InputNodes& some) { return some.type.name == name; });
  if (found == nodes.end()) fail("there is no node type {}", in_quotes(name));
  return static_cast<size_t>(found - nodes.begin());
}

InputGraph read_graph(const Description& description, bool zero_missing_features,
                      Workspace& workspace) {
  workspace.note("input", description.layout);
  InputGraph graph(workspace);
  graph.keeps_edge_rows = description.has_edge_attributes();
  graph.nodes.resize(description.nodes.size());
  std::vector<NodeTable> node_tables;
  node_tables.reserve(graph.nodes.size());
  for (size_t type = 0; type < graph.nodes.size(); ++type) {
    graph.nodes[type].type.name = description.nodes[type].name;
    node_tables.emplace_back(graph, type, description.nodes[type], zero_missing_features,
                             workspace);
  }
  std::vector<bool> labelled;
  // Whatever says which nodes there are comes first, so that a row that names another is refused
  // at its line.
  for (NodeTable& node_table : node_tables) {
    read_node_rows(node_table);
    find_features(node_table);
    labelled.push_back(has_labels_by_position(node_table));
    if (labelled.back()) read_labels(node_table);
  }
  read_edges(description.edges, graph, node_tables);
  read_references(graph, node_tables);
  if (graph.edge_types.size() > max_edge_types)
    fail("a graph has at most {} edge types", format_count(max_edge_types));
  if (graph.edges.size() == 0 && description.edges.empty()) fail("every reference is empty");
  if (graph.edges.size() == 0) fail("{} has no edges", description.edges[0].table.name);

  uint32_t first = 0;
  for (NodeTable& node_table : node_tables) {
    if (!labelled[&node_table - node_tables.data()]) read_labels(node_table);
    node_table.close();
    refuse_label_copies(node_table);
    read_splits(node_table);
    node_table.nodes.first = std::exchange(first, first + node_table.nodes.ids.size());
  }
  return graph;
}

}  // namespace drover::prepare
