// Tables that have a row for each node, and whose columns a description names.

#include "base/error.hpp"
#include "base/text.hpp"
#include "dist-runtime/prepare/encode/table_encoder.hpp"
#include "dist-runtime/prepare/ingest/date_column.hpp"
#include "dist-runtime/prepare/ingest/node_columns.hpp"
#include "dist-runtime/prepare/ingest/readers.hpp"

namespace drover::prepare {
namespace {

/// A row sees its own features, references and time.
void refuse_visible_node_labels(const ColumnRoles& roles, const Rows& rows) {
  ColumnRoles inputs = roles;
  inputs.labels.clear();
  for (const ColumnName& column : inputs.all()) {
    if (!is_label_column(rows, roles, column)) continue;
    fail("{}: {} is the label, so each node would see its own answer; remove it here",
         column.origin, in_quotes(column.name));
  }
}

void report_node_rows(const NodeTable& node_table, const TableSource& table, const Rows& rows) {
  const ColumnRoles& roles = node_table.files.roles;
  const std::optional<size_t> id = node_table.id_column;
  std::string text =
      strf("{}{}: {}", node_table.prefix(), table.name,
           id ? "ids in column " + rows.describe_column(*id) : "a row for each node, in order");
  if (roles.time) text += ", and times in column " + in_quotes(roles.time->name);
  std::vector<size_t> taken = columns_with_roles(rows, roles);
  if (id) taken.push_back(*id);
  for (const auto& split : node_table.files.splits) {
    if (split && split->shares_a_file_with(table))
      std::ranges::copy(find_columns(rows, split->columns), std::back_inserter(taken));
  }
  if (const auto others = other_columns(rows, taken); !others.empty())
    text += "; not " + describe_columns(rows, others);
  node_table.workspace.note("nodes", text);
}

void read_references_of(size_t source, InputGraph& graph, std::span<NodeTable> node_tables) {
  struct Key {
    size_t column;
    size_t type;
    NodeTable* targets;
    uint64_t gaps = 0;
  };
  const NodeFiles& files = node_tables[source].files;
  if (!files.table || files.roles.references.empty()) return;
  const auto rows = files.table->open();
  std::vector<Key> keys;
  for (const auto& [column, target] : files.roles.references) {
    const graph::EdgeType type{.name = column.name, .source = files.name, .target = target};
    if (std::ranges::count(graph.edge_types, type) > 0) {
      fail("{}: an [[edges]] has the relation {} too; rename that", column.origin,
           in_quotes(column.name));
    }
    keys.push_back({.column = find_column(*rows, column),
                    .type = graph.edge_types.size(),
                    .targets = &node_tables[graph.node_type(target)]});
    graph.references.insert(graph.edge_types.size());
    graph.edge_types.push_back(type);
  }
  for (uint32_t node = 0; rows->next(); ++node) {
    for (Key& key : keys) {
      if (const auto target = key.targets->referenced_node(*rows, key.column)) {
        graph.add_edge(
            {.edge = {node, *target, EdgeTag(key.type, graph::Split::train)}, .id = node});
      } else {
        ++key.gaps;
      }
    }
  }
  for (const Key& key : keys) {
    node_tables[source].workspace.note(
        "edges",
        strf("from each {} to the {} in its column {}{}", files.name, key.targets->files.name,
             rows->describe_column(key.column),
             key.gaps > 0 ? strf(", which is empty in {}", counted(key.gaps, "row")) : ""));
  }
}

}  // namespace

void read_node_rows(NodeTable& node_table) {
  if (!node_table.files.table) return;
  const TableSource& table = *node_table.files.table;
  const ColumnRoles& roles = node_table.files.roles;
  InputNodes& nodes = node_table.nodes;
  const auto rows = table.open();
  if (rows->shape().width == 0) rows->refuse("the file has no rows");
  refuse_visible_node_labels(roles, *rows);
  if (!roles.features.empty()) nodes.encoder = std::make_shared<TableEncoder>(table, roles);
  std::optional<DateColumn> times;
  if (roles.time)
    times.emplace(table, find_column(*rows, *roles.time), roles.date_format_of(roles.time->name));
  const std::optional<size_t> id = choose_id_column(node_table, table, *rows);
  uint64_t count = 0;
  for (; rows->next(); ++count) {
    if (id) node_table.add_featured_node(*rows, *id);
    if (times) nodes.times.push_back(times->read_time(*rows));
  }
  if (count == 0) rows->refuse("the file has no rows");
  if (id) node_table.settle_by_features(table.name);
  if (!id) node_table.settle({.count = count, .origin = table.name});
  node_table.id_column = id;
  if (id && !rows->shape().names.empty()) nodes.type.id_column = rows->shape().names[*id];
  nodes.table_rows = count;
  report_node_rows(node_table, table, *rows);
}

void read_references(InputGraph& graph, std::span<NodeTable> node_tables) {
  for (size_t source = 0; source < node_tables.size(); ++source)
    read_references_of(source, graph, node_tables);
}

}  // namespace drover::prepare
