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

struct LabelOptions {
  LabelKind kind = LabelKind::automatic;
  std::vector<std::string> missing;  ///< The texts that stand for no label.

  bool means_none(const Cell& label) const;
  bool are_classes(size_t columns) const {
    return columns == 1 && (kind == LabelKind::automatic || kind == LabelKind::name);
  }
};

inline constexpr size_t max_features = 1 << 20;

/// A column as a TOML description names it.
struct ColumnName {
  std::string name;
  std::string origin;  ///< "shop.toml:12".
};

struct FeatureRole {
  ColumnName column;
  std::string kind;  ///< One of encoder_kinds().
};

/// A foreign key. Its relation has the column's name.
struct Reference {
  ColumnName column;
  std::string target;
};

/// What a TOML description says of the columns of a table of nodes or edges.
struct ColumnRoles {
  std::optional<ColumnName> time;
  std::optional<ColumnName> weight;
  std::vector<ColumnName> labels;
  std::vector<FeatureRole> features;
  std::vector<Reference> references;
  std::map<std::string, std::string> date_formats;  ///< By column; under "" for all others.
  bool labels_are_optional = false;                 ///< The table may lack their column.

  std::string date_format_of(const std::string& column) const;
  /// Every column that has a role.
  std::vector<ColumnName> all() const;
};

struct NodeFiles {
  std::string name = "node";
  /// A table with a row for each node, whose columns have `roles`. It takes the place of
  /// `features`.
  std::optional<TableSource> table;
  ColumnRoles roles;
  /// With a count, the ids are `first_id` and those after it, unless `ids` lists others.
  std::optional<DeclaredCount> count;
  std::optional<int64_t> first_id;  ///< The id of row 0 in a table without ids, if known.
  std::optional<TableSource> ids;
  std::vector<TableSource> features;  ///< Side by side. If there are several, each is by position.
  std::optional<TableSource> labels;
  LabelOptions label_options;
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
  ColumnRoles roles;
  LabelOptions label_options;
  /// If the table is several joined, the split of each, by Rows::shard().
  std::vector<std::optional<graph::Split>> shard_splits;

  bool has_attributes() const { return !roles.all().empty(); }
  /// Whether its edges are examples, which stay among the messages whatever their split.
  bool has_examples() const { return roles.time || !roles.labels.empty(); }
};

struct Description {
  std::string layout;  ///< For the user: "OGB's CSV layout".
  std::vector<NodeFiles> nodes;
  std::vector<EdgeFiles> edges;
  bool has_named_arrays = false;    ///< If so, --features and --labels choose among them.
  bool has_labels_in_file = false;  ///< Unless --labels names a file after all.

  /// Whether its edges have more than ends and types, such as their nodes' times.
  bool has_edge_attributes() const;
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
  bool labels_are_optional = false;  ///< A TOML description may name labels that its files lack.
};

/// The words for LabelKind, in its order.
inline const std::vector<std::string> label_kind_names{"class", "name", "value", "multi-label"};

/// Recognises the input, and adds the files that the flags name.
Description describe_input(const InputOptions& options, Workspace& workspace);

}  // namespace drover::prepare
