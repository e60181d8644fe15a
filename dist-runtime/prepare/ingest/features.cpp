#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "dist-runtime/prepare/ingest/feature_rows.hpp"
#include "dist-runtime/prepare/ingest/node_columns.hpp"
#include "dist-runtime/prepare/ingest/readers.hpp"

namespace drover::prepare {
namespace {

struct FeatureTable {
  TableSource source;
  std::vector<FeatureRows::Column> columns;
};

/// Puts the tables' rows side by side.
void stream(std::span<const FeatureTable> tables, uint32_t count, bool zero_missing,
            Workspace& workspace, const std::function<void(std::span<const float>)>& take) {
  std::vector<FeatureRows> readers;
  for (const auto& [source, columns] : tables) readers.emplace_back(source, columns, zero_missing);
  std::vector<float> joined;
  for (uint32_t node = 0; node < count; ++node) {
    joined.clear();
    std::span<const float> row;
    for (FeatureRows& reader : readers) {
      row = reader.next();
      if (row.empty()) {
        reader.rows().refuse(strf("the file ends after {}, and there are {}", counted(node, "row"),
                                  counted(count, "node")));
      }
      if (readers.size() > 1) joined.insert(joined.end(), row.begin(), row.end());
    }
    take(readers.size() > 1 ? joined : row);
  }
  for (size_t at = 0; at < readers.size(); ++at) {
    if (!readers[at].next().empty()) {
      readers[at].rows().refuse(strf("there are more rows than the {}", counted(count, "node")));
    }
    if (readers[at].zeroed() == 0) continue;
    workspace.note("features",
                   strf("zeros for {} missing in {}", counted(readers[at].zeroed(), "value"),
                        tables[at].source.name));
  }
}

void add_columns(const FeatureTable& table, const TableShape& shape, graph::FeatureSet& set) {
  for (const auto [number, width] : table.columns) {
    set.width += width;
    if (shape.names.empty() && table.source.array.empty()) continue;
    const std::string& name = shape.names.empty() ? table.source.array : shape.names[number];
    if (set.columns.empty() || set.columns.back().name != name)
      set.columns.push_back({.name = name, .width = 0});
    set.columns.back().width += width;
  }
}

void report(const NodeTable& node_table, const TableSource& table, const Rows& rows,
            std::optional<size_t> id, std::vector<size_t> taken) {
  std::string text =
      strf("{}{}: {}, and values in {}", node_table.prefix(), table.name,
           id ? "ids in column " + rows.describe_column(*id) : "a row for each node, in order",
           describe_columns(rows, taken));
  if (id) taken.push_back(*id);
  if (const auto others = other_columns(rows, taken); !others.empty()) {
    text += strf("; not {} (see FILE:COLUMNS)", describe_columns(rows, others));
  }
  node_table.workspace.note("features", text);
}

FeatureTable add_table(NodeTable& node_table, const TableSource& source, graph::FeatureSet& set) {
  const auto rows = source.open();
  const TableShape& shape = rows->shape();
  if (shape.width == 0) rows->refuse("the file has no rows");
  const std::optional<size_t> id = choose_id_column(node_table, source, *rows);
  if (id) {
    for (const auto listing = source.open(); listing->next();)
      node_table.add_featured_node(*listing, *id);
    node_table.settle_by_features(source.name);
    if (!shape.names.empty()) node_table.nodes.type.id_column = shape.names[*id];
  } else {
    if (node_table.files.count) node_table.settle(*node_table.files.count);
    if (shape.rows || !node_table.settled())
      node_table.settle({.count = count_rows(source), .origin = source.name});
  }
  const std::vector<size_t> columns = choose_feature_columns(node_table, source, *rows, id);
  FeatureTable table{.source = source, .columns = FeatureRows::measure(source, columns)};
  add_columns(table, shape, set);
  if (columns.empty() || set.width > max_features) {
    rows->refuse(strf(
        "it has {}, and a node may have from 1 to {}{}", counted(set.width, "feature"),
        format_count(max_features),
        columns.empty()
            ? "; FILE:COLUMN,COLUMN names them, and --id-column none says that there are no ids"
            : ""));
  }
  // A fault that every row has is better found now than after the graph is cut.
  FeatureRows(source, table.columns, node_table.zero_missing_features).next();
  report(node_table, source, *rows, id, columns);
  return table;
}

}  // namespace

uint64_t count_rows(const TableSource& table) {
  const auto rows = table.open();
  if (const auto known = rows->shape().rows) return *known;
  uint64_t count = 0;
  while (rows->next()) ++count;
  return count;
}

void find_features(NodeTable& node_table) {
  graph::FeatureSet set{.name = "features"};
  std::vector<FeatureTable> tables;
  tables.reserve(node_table.files.features.size());
  for (const TableSource& source : node_table.files.features)
    tables.push_back(add_table(node_table, source, set));
  if (node_table.files.count) node_table.settle(*node_table.files.count);
  if (tables.empty()) return;
  node_table.nodes.zero_filled = node_table.zero_missing_features;
  node_table.nodes.type.features = {std::move(set)};
  node_table.nodes.features = [tables, count = node_table.settled_count(),
                               zero_missing = node_table.zero_missing_features,
                               &workspace = node_table.workspace](const auto& take) {
    stream(tables, count, zero_missing, workspace, take);
  };
}

}  // namespace drover::prepare
