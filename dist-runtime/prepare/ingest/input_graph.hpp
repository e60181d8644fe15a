#pragma once

#include <bit>

#include "base/mapping.hpp"
#include "dist-runtime/graph/ids.hpp"
#include "dist-runtime/prepare/ingest/description.hpp"
#include "dist-runtime/prepare/ingest/id_table.hpp"
#include "dist-runtime/prepare/ingest/spill.hpp"

namespace drover::prepare {

/// The most memory that partitioning holds for each node, besides its id and its labels.
inline constexpr uint64_t bytes_per_node = 48;
/// For the program, and its buffers.
inline constexpr uint64_t fixed_bytes = 64 * mib;

/// An edge's type and its split, in one word.
class EdgeTag {
 public:
  EdgeTag() = default;
  EdgeTag(size_t type, graph::Split split) : bits(static_cast<uint32_t>(split) << 16 | type) {}
  uint16_t type() const { return static_cast<uint16_t>(bits); }
  graph::Split split() const { return static_cast<graph::Split>(bits >> 16 & 3); }
  /// Whether the edge would leak a later split's edge, and so is neither trained on nor evaluated.
  bool is_withheld() const { return bits >> 18 != 0; }
  EdgeTag with_type(size_t other) const {
    return std::bit_cast<EdgeTag>(static_cast<uint32_t>((bits & ~0xffffU) | other));
  }
  void withhold() { bits |= 1U << 18; }
  bool carries_messages() const { return bits >> 16 == 0; }

  uint32_t bits = 0;
};

/// An input edge. Its ends are numbered within their node types.
struct Edge {
  uint32_t source = 0;
  uint32_t target = 0;
  EdgeTag tag;
};

/// Streams each node's features in order, since they need not fit in memory.
using FeatureStream = std::function<void(const std::function<void(std::span<const float>)>&)>;

/// The files of one type's tensors, mapped. `columns` go with the type's ColumnSpecs.
struct TensorFiles {
  std::vector<Mapping> columns;
  Mapping edge_index;  ///< For edges: all sources, and then all targets, as i64.
};

/// The nodes of one type.
struct InputNodes {
  graph::NodeType type;
  uint32_t first = 0;  ///< The InputId of its first node.
  IdTable ids;
  FeatureStream features;
  bool zero_filled = false;      ///< Whether missing features are taken for 0.
  std::vector<int32_t> classes;  ///< -1 for a node that has none.
  std::vector<float> values;     ///< Labels of the other kinds; NaN for none.
  std::vector<std::optional<graph::Split>> splits;
  TensorFiles tensors;
  std::vector<uint64_t> part_sizes;  ///< Only if the graph is already partitioned.

  uint64_t class_bytes = 0;  ///< An upper bound on the bytes of the class names.

  bool has_label(size_t node) const;
  /// A hash of the type's name and the id's text, so it does not depend on the files' layout.
  uint64_t id_hash(uint32_t node) const;
  uint64_t bytes() const;
};

/// What the user's files hold. Edges are on disk, and features stay in their files.
struct InputGraph {
  explicit InputGraph(const Workspace& workspace) : edges(workspace) {}

  std::vector<InputNodes> nodes;
  std::vector<graph::EdgeType> edge_types;
  Spill<Edge> edges;
  bool has_edge_splits = false;
  // For a graph that was made from tensors.
  std::vector<TensorFiles> edge_tensors;  ///< By edge type.
  bool named_types = false;

  uint64_t node_count() const;
  /// The memory that partitioning needs whatever it does with the edges.
  uint64_t least_memory() const;
  /// The node type's index. Throws if there is none of that name.
  size_t node_type(std::string_view name) const;
};

/// The graph's streams refer to the workspace.
InputGraph read_graph(const Description& description, bool zero_missing_features,
                      Workspace& workspace);

}  // namespace drover::prepare
