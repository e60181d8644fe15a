#pragma once

// The stages of read_graph().

#include "dist-runtime/prepare/ingest/node_table.hpp"

namespace drover::prepare {

/// Settles which nodes there are, if a count or the features do. Values are read later.
void find_features(NodeTable& node_table);
/// As find_features(), for a type whose description has a `file`. Also reads the nodes' times.
void read_node_rows(NodeTable& node_table);
bool has_labels_by_position(const NodeTable& node_table);
void read_labels(NodeTable& node_table);
void refuse_label_copies(const NodeTable& node_table);
void read_splits(NodeTable& node_table);
void read_edges(std::span<const EdgeFiles> tables, InputGraph& graph,
                std::span<NodeTable> node_tables);
/// Adds an edge from each row of a table of nodes to each node that it references.
void read_references(InputGraph& graph, std::span<NodeTable> node_tables);

/// Counts the table's rows, by reading them all unless the table states their number.
uint64_t count_rows(const TableSource& table);

}  // namespace drover::prepare
