#pragma once

// The binary files in which DGL keeps a part of a graph. Only their headers are read here; the
// arrays stay in the file.

#include <map>

#include "dist-runtime/prepare/formats/array_rows.hpp"

namespace drover::prepare {

struct DglArray {
  ArrayLayout layout;
  Region data;

  std::unique_ptr<Rows> open(const Workspace& workspace) const;
};

using DglArrays = std::map<std::string, DglArray>;

/// A graph of one node type and one edge type, as every part is.
struct DglGraph {
  enum class Format { coo, csr, csc };

  Format format = Format::coo;
  DglArray major;     ///< Sources; or the offsets of each node's edges.
  DglArray minor;     ///< The other end of each edge.
  DglArray edge_ids;  ///< Each edge's row of `edge_data`; if empty, its own number.
  DglArrays node_data;
  DglArrays edge_data;

  /// Each edge's source and target.
  std::unique_ptr<Rows> open_edges(const Workspace& workspace) const;
};

/// node_feat.dgl and edge_feat.dgl.
DglArrays read_dgl_arrays(const Region& file);
/// graph.dgl.
DglGraph read_dgl_graph(const Region& file);

}  // namespace drover::prepare
