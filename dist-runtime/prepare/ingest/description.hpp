#pragma once

// Which tables hold a graph. Every layout that Drover knows is first turned into this, and one
// reader does the rest.

#include <array>
#include <map>
#include <set>

#include "dist-runtime/graph/manifest.hpp"
#include "dist-runtime/prepare/formats/tables.hpp"

namespace drover::prepare {

/// A table that can be read any number of times.
struct TableSource {
  std::string name;
  std::function<std::unique_ptr<Rows>()> open;
  /// The columns that the user or the layout has chosen, by name or by number from 1.
  std::vector<std::string> columns;
  /// Its rows are the nodes in order, and it has no ids, although it may be text.
  bool by_position = false;
  std::string array;  ///< The name of all its columns, if it is one of a layout's named arrays.
  /// Its files, by their canonical paths, and for an .npz file with the key behind a colon.
  std::set<std::string> files;

  bool shares_a_file_with(const TableSource& other) const;
};

/// A number that the files claim, and which file does.
struct DeclaredCount {
  uint64_t count = 0;
  std::string origin;
};

enum class LabelKind { automatic, name, value, multi_label };

struct NodeFiles {
  std::string name = "node";
  /// With a count, the ids are `first_id` and those after it, unless `ids` lists others.
  std::optional<DeclaredCount> count;
  std::optional<int64_t> first_id;  ///< The id of row 0 in a table without ids, if known.
  std::optional<TableSource> ids;
  std::vector<TableSource> features;  ///< Side by side. If there are several, each is by position.
  std::optional<TableSource> labels;
  LabelKind label_kind = LabelKind::automatic;
  std::vector<std::string> missing_labels;  ///< The texts that stand for no label.
  /// COLUMN, for the tables of features, labels and splits; or FILE:COLUMN, for one of them.
  std::vector<std::string> id_columns;
  std::array<std::optional<TableSource>, 3> splits;
  /// For a graph that is already partitioned: how many of these nodes, in order, each part has.
  std::vector<uint64_t> part_sizes;
};

struct EdgeFiles {
  TableSource table;
  /// With one type, a third column may name each edge's relation instead. With several, the table
  /// has nodes' positions in its first and third columns, an index into `types` in its second, and
  /// perhaps a Split in a fourth.
  std::vector<graph::EdgeType> types = {{.name = "edge", .source = "node", .target = "node"}};
  bool by_position = false;  ///< Its nodes are positions, whatever their ids are.
  std::optional<graph::Split> split;
  std::optional<DeclaredCount> count;
  bool types_given = false;     ///< Whether the user or the layout gave the ends' node types.
  bool may_repeat = false;      ///< Whether the layout lets it repeat another split's edges.
  bool ignores_splits = false;  ///< All its edges are for training, whatever its columns say.
};

struct Description {
  std::string layout;  ///< For the user: "OGB's CSV layout".
  std::vector<NodeFiles> nodes;
  std::vector<EdgeFiles> edges;
  bool has_named_arrays = false;    ///< If so, --features and --labels choose among them.
  bool has_labels_in_file = false;  ///< Unless --labels names a file after all.
};

/// The input options from the command line.
struct InputOptions {
  std::string input;
  std::vector<std::string> columns;
  std::vector<std::string> node_types;
  std::optional<int64_t> first_id;
  std::string features;
  std::string labels;
  LabelKind label_kind = LabelKind::automatic;
  std::vector<std::string> missing_labels;
  std::vector<std::string> id_columns;
  std::string split;
  std::array<std::string, 3> split_files;
  bool draws_split = false;
  std::string node_map;
  std::optional<char> separator;
  std::map<std::string, bool> headers;  ///< By role.
  bool zero_missing_features = false;
};

/// The words for LabelKind, in its order.
inline const std::vector<std::string> label_kind_names{"class", "name", "value", "multi-label"};

/// Recognises the input, and adds the files that the flags name.
Description describe_input(const InputOptions& options, Workspace& workspace);

}  // namespace drover::prepare
