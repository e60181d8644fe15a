#include "dist-runtime/prepare/ingest/edge_attributes.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "dist-runtime/prepare/ingest/columns.hpp"

namespace drover::prepare {
namespace {

/// Only its time can hide an edge's label from the example that is to predict it.
void refuse_visible_edge_labels(const ColumnRoles& roles, const Rows& rows) {
  for (const FeatureRole& feature : roles.features) {
    if (roles.time || !is_label_column(rows, roles, feature.column)) continue;
    fail(
        "{}: {} is the label, so each edge would see its own answer; remove it from the features, "
        "or give the edges a time, so that each sees only earlier ones",
        feature.column.origin, in_quotes(feature.column.name));
  }
  for (const auto& column : {roles.weight, roles.time}) {
    if (column && is_label_column(rows, roles, *column)) {
      fail("{}: {} is the label, so sampling by it would give the answers away; remove this line",
           column->origin, in_quotes(column->name));
    }
  }
}

float read_weight(const Rows& rows, size_t column) {
  const auto weight = static_cast<float>(number_in(rows.cell(column)).value_or(NAN));
  if (std::isfinite(weight) && weight >= 0) return weight;
  rows.refuse(
      strf("the weight {} in column {} is not a finite number from 0; mend it, or make the "
           "column a feature",
           in_quotes(text_of(rows.cell(column))), rows.describe_column(column)));
}

}  // namespace

EdgeAttributes::EdgeAttributes(const EdgeFiles& files, const Rows& rows, InputGraph& graph,
                               Workspace& workspace)
    : files_(files),
      graph_(graph),
      workspace_(workspace),
      table_(*graph.edge_tables.emplace_back(std::make_unique<EdgeTable>(workspace))) {
  const ColumnRoles& roles = files.roles;
  table_.name = files.types[0].name;
  table_.first_row = graph.edge_rows.size();
  refuse_visible_edge_labels(roles, rows);
  if (roles.time) {
    times_.emplace(files.table, find_column(rows, *roles.time),
                   roles.date_format_of(roles.time->name));
  }
  if (roles.weight) weight_ = find_column(rows, *roles.weight);
  if (!roles.features.empty()) table_.encoder = std::make_shared<TableEncoder>(files.table, roles);
  const std::vector<size_t> labels = find_label_columns(rows, roles);
  if (labels.empty()) return;
  if (!files.label_options.are_classes(labels.size())) {
    values_.emplace(files.label_options, labels);
    table_.label_width = labels.size();
    return;
  }
  table_.label_width = 1;
  classes_.emplace(files.table, labels[0], files.label_options, workspace,
                   [&graph, &workspace](uint64_t bytes, uint32_t classes) {
                     graph.edge_class_bytes += bytes;
                     if (graph.least_memory() > workspace.memory())
                       workspace.require_memory(graph.least_memory(), counted(classes, "class"));
                   });
}

void EdgeAttributes::read(const Rows& rows, EdgeRow& edge) {
  ++table_.rows;
  if (times_) edge.time = times_->read_time(rows);
  if (weight_) edge.weight = read_weight(rows, *weight_);
  if (classes_) table_.labels.push_back(std::bit_cast<uint32_t>(classes_->take(rows)));
  if (!values_) return;
  for (const float value : values_->read(rows)) {
    table_.labels.push_back(std::bit_cast<uint32_t>(value));
    has_labels_ |= !std::isnan(value);
  }
}

graph::LabelSet EdgeAttributes::finish_classes(Classes& classes) {
  graph::LabelSet set = classes.finish(table_.labels.size());
  std::vector<uint32_t> sizes(set.classes);
  Spill<uint32_t> renumbered(workspace_);
  table_.labels.for_each(
      [&](uint32_t bits) {
        const int32_t label = classes.final_number(std::bit_cast<int32_t>(bits));
        renumbered.push_back(std::bit_cast<uint32_t>(label));
        if (label >= 0) ++sizes[label];
      },
      [](uint64_t) {});
  table_.labels = std::move(renumbered);
  has_labels_ = set.classes > 0;
  if (has_labels_)
    workspace_.note("classes", table_.name + ": " + describe_classes(set, sizes, "edge"));
  return set;
}

void EdgeAttributes::finish(const Rows& rows, std::span<const size_t> types) {
  graph::LabelSet labels;
  if (classes_) labels = finish_classes(*classes_);
  if (values_) labels = values_->finish(files_.table, rows);
  if (!has_labels_ && table_.label_width > 0)
    workspace_.warn(strf("{} gives no edge a label", files_.table.name));
  table_.labels.seal();
  for (const size_t number : types) {
    graph::EdgeType& type = graph_.edge_types[number];
    graph_.table_of_type[number] = &table_;
    type.timed = times_.has_value();
    type.weighted = weight_.has_value();
    if (has_labels_) type.labels = {labels};
  }
}

}  // namespace drover::prepare
