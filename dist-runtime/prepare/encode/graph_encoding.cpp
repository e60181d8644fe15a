#include "dist-runtime/prepare/encode/graph_encoding.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "dist-runtime/prepare/encode/table_encoder.hpp"

namespace drover::prepare {
namespace {

void fit_nodes(InputNodes& nodes, graph::Time training_end) {
  const bool has_split = std::ranges::count(nodes.splits, graph::Split::train) > 0;
  // A table that begins after the training is still better fitted on its own rows than on none.
  const bool by_time = !nodes.times.empty() && std::ranges::min(nodes.times) < training_end;
  size_t next = 0;
  nodes.encoder->fit(nodes.table_rows, [&] {
    const size_t node = next++;
    if (has_split) return nodes.splits[node] == graph::Split::train;
    return !by_time || nodes.times[node] < training_end;
  });
}

void fit_edges(const InputGraph& graph, const EdgeTable& table, graph::Time training_end) {
  bool has_split = false;
  bool by_time = false;
  Spill<EdgeRow>::Reader survey(graph.edge_rows, table.first_row);
  for (uint64_t left = table.rows; left > 0 && !has_split; --left) {
    const EdgeRow& row = survey.take(1)[0];
    has_split = row.split == graph::Split::train;
    by_time |= row.time < training_end;
  }
  Spill<EdgeRow>::Reader reader(graph.edge_rows, table.first_row);
  table.encoder->fit(table.rows, [&] {
    const EdgeRow& row = reader.take(1)[0];
    if (has_split) return row.split == graph::Split::train;
    return row.edge.tag.carries_messages() && (!by_time || row.time < training_end);
  });
}

void list_edge_columns(graph::EdgeType& type) {
  if (!type.features.empty())
    type.columns.push_back({.name = graph::edge_features_column, .shape = {type.feature_width()}});
  if (type.weighted) type.columns.push_back({.name = graph::edge_weight_column});
  if (type.timed) type.columns.push_back({.name = graph::time_column, .type = ElementType::i64});
}

}  // namespace

void fit_encoders(InputGraph& graph, std::optional<graph::Time> training_end) {
  const graph::Time end = training_end.value_or(graph::end_of_time);
  for (InputNodes& nodes : graph.nodes) {
    if (nodes.encoder) fit_nodes(nodes, end);
  }
  for (const auto& table : graph.edge_tables) {
    if (table->encoder) fit_edges(graph, *table, end);
  }
}

void encode_features(InputGraph& graph, Workspace& workspace) {
  for (InputNodes& nodes : graph.nodes) {
    if (!nodes.encoder) continue;
    nodes.type.features = {nodes.encoder->features()};
    nodes.features = [encoder = nodes.encoder, rows = nodes.table_rows,
                      &workspace](const auto& take) { encoder->encode(rows, workspace, take); };
    workspace.note("features", strf("{}: {}", nodes.type.name, nodes.encoder->describe()));
  }
  for (const auto& table : graph.edge_tables) {
    if (!table->encoder) continue;
    table->feature_width = table->encoder->features().width;
    table->encoder->encode(table->rows, workspace,
                           [&](std::span<const float> row) { table->features.append(row); });
    table->features.seal();
    workspace.note("features", strf("{}: {}", table->name, table->encoder->describe()));
  }
  for (const auto& [number, table] : graph.table_of_type) {
    if (table->encoder) graph.edge_types[number].features = {table->encoder->features()};
    list_edge_columns(graph.edge_types[number]);
  }
}

}  // namespace drover::prepare
