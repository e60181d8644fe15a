#pragma once

// Which tables hold a graph. Every layout that Drover knows is first turned into this, and one
// reader does the rest.

#include <array>
#include <map>

#include "dist-runtime/formats/tables.hpp"
#include "protocol/manifest.hpp"

namespace drover {

/// A table that can be read any number of times.
struct Source {
  std::string name;
  std::function<std::unique_ptr<Rows>()> open;
  /// The columns that the user or the layout has chosen, by name or by number from 1.
  std::vector<std::string> columns;
  /// Its rows are the nodes in order, and it has no ids, although it may be text.
  bool by_position = false;
};

/// A number that the files claim, and which file does.
struct Claim {
  uint64_t count = 0;
  std::string origin;
};

enum class LabelKind { automatic, name, value, multi_label };

struct NodeFiles {
  std::string name = "node";
  /// With a count, the ids are `first_id` and those after it, unless `ids` lists others.
  std::optional<Claim> count;
  int64_t first_id = 0;
  std::optional<Source> ids;
  std::vector<std::pair<std::string, Source>> features;  ///< By the name of each set.
  std::optional<Source> labels;
  LabelKind label_kind = LabelKind::automatic;
  std::string id_column;  ///< Of the tables of features, labels and splits.
  std::array<std::optional<Source>, 3> splits;
  /// If it is cut already: how many of these nodes, in order, each part has.
  std::vector<uint64_t> part_sizes;
};

struct EdgeFiles {
  Source table;
  /// With one, a third column may name each edge's relation in its place. With several, the table
  /// has nodes' positions in its first and third columns, and an index of this in its second.
  std::vector<EdgeType> types = {{.name = "edge", .source = "node", .target = "node"}};
  bool by_position = false;  ///< Its nodes are positions, whatever their ids are.
  std::optional<Split> split;
  std::optional<Claim> count;
};

struct Description {
  std::string layout;  ///< For the user: "OGB's CSV layout".
  std::vector<NodeFiles> nodes;
  std::vector<EdgeFiles> edges;
};

/// What the user has said of the input.
struct InputOptions {
  std::string input;
  std::vector<std::string> columns;
  std::string features;
  std::string labels;
  LabelKind label_kind = LabelKind::automatic;
  std::string id_column;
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

}  // namespace drover
