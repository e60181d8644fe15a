#pragma once

#include "dist-runtime/prepare/encode/table_encoder.hpp"
#include "dist-runtime/prepare/ingest/classes.hpp"
#include "dist-runtime/prepare/ingest/date_column.hpp"
#include "dist-runtime/prepare/ingest/input_graph.hpp"
#include "dist-runtime/prepare/ingest/labels.hpp"

namespace drover::prepare {

/// Reads the times, weights and labels in a table of edges, row by row.
class EdgeAttributes {
 public:
  /// Adds the table to the graph's `edge_tables`.
  EdgeAttributes(const EdgeFiles& files, const Rows& rows, InputGraph& graph, Workspace& workspace);

  void read(const Rows& rows, EdgeRow& edge);
  /// Gives the types of the table's edges their times, weights and labels.
  void finish(const Rows& rows, std::span<const size_t> types);

 private:
  graph::LabelSet finish_classes(Classes& classes);

  const EdgeFiles& files_;
  InputGraph& graph_;
  Workspace& workspace_;
  EdgeTable& table_;
  std::optional<DateColumn> times_;
  std::optional<size_t> weight_;
  std::optional<Classes> classes_;
  std::optional<LabelValues> values_;
  bool has_labels_ = false;
};

}  // namespace drover::prepare
