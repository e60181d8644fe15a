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

/// Half of what 16 bits can number, since --undirected may add a reverse for each.
inline constexpr size_t max_edge_types = 32768;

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

/// An input edge, in a graph whose edges have more than ends and types.
struct EdgeRow {
  Edge edge;
  uint32_t id = 0;  ///< Its number among its type's; for a reference, its node's row.
  graph::Time time = graph::timeless;
  float weight = 0;
  /// Of an example. Its tag's split is always train, since it stays among the messages.
  std::optional<graph::Split> split;
};

class TableEncoder;

/// What the edges of one table have besides their EdgeRows, in the same order.
struct EdgeTable {
  explicit EdgeTable(const Workspace& workspace) : features(workspace), labels(workspace) {}

  std::string name;
  uint64_t first_row = 0;  ///< In the graph's `edge_rows`.
  uint64_t rows = 0;
  std::shared_ptr<TableEncoder> encoder;  ///< None if they have no features.
  Spill<float> features;
  Spill<uint32_t> labels;  ///< The bits of classes, or of floats.
  size_t feature_width = 0;
  size_t label_width = 0;
};

/// An edge's rows of its EdgeTable.
struct EdgeValues {
  std::span<const float> features;
  std::span<const uint32_t> labels;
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
  std::shared_ptr<TableEncoder> encoder;  ///< Until it is fitted, there are no `features`.
  uint64_t table_rows = 0;                ///< How many of them have a row for the encoder.
  std::vector<graph::Time> times;         ///< Empty if they have none.
  bool zero_filled = false;               ///< Whether missing features are taken for 0.
  std::vector<int32_t> classes;           ///< -1 for a node that has none.
  std::vector<float> values;              ///< Labels of the other kinds; NaN for none.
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
  explicit InputGraph(const Workspace& workspace) : edges(workspace), edge_rows(workspace) {}

  std::vector<InputNodes> nodes;
  std::vector<graph::EdgeType> edge_types;
  Spill<Edge> edges;
  bool has_edge_splits = false;  ///< Whether some edges are held out of the messages.
  std::set<size_t> references;   ///< The edge types that are a table's foreign keys.

  /// With edge attributes or a timeline, `edge_rows` has every edge too, in the input's order.
  bool keeps_edge_rows = false;
  Spill<EdgeRow> edge_rows;
  std::vector<std::unique_ptr<EdgeTable>> edge_tables;
  std::map<size_t, EdgeTable*> table_of_type;  ///< For the edge types that have attributes.
  uint64_t edge_class_bytes = 0;
  bool has_training_examples = false;
  std::optional<graph::Timeline> timeline;
  /// By Split: the earliest time at which a timed example of that split carries a message.
  std::array<graph::Time, 3> visible_from{graph::timeless, graph::timeless, graph::timeless};

  // For a graph that was made from tensors.
  std::vector<TensorFiles> edge_tensors;  ///< By edge type.
  bool named_types = false;

  void add_edge(const EdgeRow& row) {
    edges.push_back(row.edge);
    if (keeps_edge_rows) edge_rows.push_back(row);
  }
  void for_each_edge_row(const Workspace& workspace, std::string_view doing,
                         const std::function<void(const EdgeRow&, EdgeValues)>& visit,
                         Reading features = Reading::repeatable) const;
  /// As for_each_edge_row(), and keeps what `change` does to the rows.
  void change_edge_rows(const Workspace& workspace, std::string_view doing,
                        const std::function<void(EdgeRow&, EdgeValues)>& change);

  uint64_t node_count() const;
  /// The memory that partitioning needs whatever it does with the edges.
  uint64_t least_memory() const;
  /// The node type's index. Throws if there is none of that name.
  size_t node_type(std::string_view name) const;
};

/// Whether the type's edges are examples, unless it is only another type's reverse.
inline bool has_examples(const graph::EdgeType& type) {
  return type.timed || !type.labels.empty();
}

/// The graph's streams refer to the workspace.
InputGraph read_graph(const Description& description, bool zero_missing_features,
                      Workspace& workspace);

}  // namespace drover::prepare
