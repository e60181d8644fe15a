#pragma once

// The description of a partitioned graph. docs/graphs.md specifies the format.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/element_type.hpp"
#include "base/files.hpp"
#include "base/range.hpp"
#include "dist-runtime/graph/features.hpp"
#include "dist-runtime/graph/splits.hpp"
#include "dist-runtime/graph/times.hpp"

namespace drover::graph {

/// One file of a part: `rows` by `width` elements, little-endian, with no header.
struct ArraySpec {
  ElementType type = ElementType::u8;
  uint64_t rows = 0;
  uint64_t width = 1;
  std::string checksum;

  uint64_t bytes() const { return rows * width * element_size(type); }
};

struct FeatureSet {
  std::string name;
  uint64_t width = 0;
  std::vector<FeatureColumn> columns;  ///< Empty if the input had no names.
  std::vector<FeatureScale> scales;    ///< For the features that models standardise.

  /// A feature's name: "amount", "embedding[3]", or without names its number from 1.
  std::string describe(uint64_t feature) const;
};

struct LabelSet {
  std::string name;
  std::string kind = "class";  ///< Or "multi-label", or "value".
  uint64_t classes = 0;        ///< The class count; for the other kinds, the values a node has.
  /// The classes' names; for the other kinds, the columns'. Empty if the input had only numbers
  /// from 0.
  std::vector<std::string> class_names;
};

/// A tensor that has a row for each node or edge of one type, under the user's name for it.
struct ColumnSpec {
  std::string name;
  ElementType type = ElementType::f32;
  std::vector<uint64_t> shape;  ///< Of one row; empty if that is a scalar.
  std::string array;            ///< The array of each part that holds the rows.

  uint64_t width() const;
  uint64_t row_bytes() const { return width() * element_size(type); }
};

struct NodeType {
  std::string name;
  std::string ids = "integer";  ///< The original ids' kind: "integer" or "string".
  std::vector<FeatureSet> features;
  std::vector<LabelSet> labels;
  std::vector<ColumnSpec> columns;  ///< Only in a graph that was made from tensors.
  std::string times;                ///< The array of its nodes' times; empty if they have none.
  std::string id_column;            ///< The name that its table has for the ids, if it has one.
};

// The names of the columns of a graph from files. They are PyG's.
inline constexpr const char* time_column = "time";
inline constexpr const char* edge_features_column = "edge_attr";
inline constexpr const char* edge_weight_column = "edge_weight";

struct EdgeType {
  std::string name;
  std::string source;
  std::string target;
  std::vector<ColumnSpec> columns;
  std::vector<FeatureSet> features;  ///< At most one, which describes edge_features_column.
  std::vector<LabelSet> labels;      ///< At most one. The values are with the type's examples.
  bool timed = false;                ///< Whether its edges have times of their own.
  bool weighted = false;             ///< Whether sampling follows edge_weight_column.

  uint64_t feature_width() const { return features.empty() ? 0 : features[0].width; }
  /// The column's place in `columns`.
  std::optional<uint32_t> find_column(std::string_view column) const;

  bool operator==(const EdgeType& other) const {
    return name == other.name && source == other.source && target == other.target;
  }
};

/// How a graph's messages are ordered in time.
struct Timeline {
  std::string column;  ///< The name of the nodes' or edges' column that has the times.
  int64_t ticks_per_second = 1;
  Time latest = 0;  ///< Of any node or edge.
  /// One tick after the last training edge, if edges are split. No valid or test edge carries a
  /// message before then.
  std::optional<Time> training_end;
};

/// The nodes whose numbers of incoming messages have the same bit width. The launcher works out the
/// size of a batch from these.
struct DegreeClass {
  uint64_t nodes = 0;
  uint64_t training_nodes = 0;
  std::vector<uint64_t> sources;  ///< How many of their edges come from each class.
};

struct PartSpec {
  std::vector<uint64_t> nodes;  ///< By node type.
  std::vector<uint64_t> edges;  ///< By edge type: edges that end here, and are not held out.
  std::map<std::string, ArraySpec> arrays;

  uint64_t node_count() const;
  uint64_t edge_count() const;
  /// The edges that carry messages: edge_count(), plus the inverses if the graph has them.
  uint64_t message_count() const;
  uint64_t bytes() const;
  /// 0 when there is no such array.
  uint64_t rows(const std::string& array) const;
};

/// The names of a part's arrays, which are also the names of their files.
namespace array {
inline constexpr const char* offsets = "offsets";
inline constexpr const char* sources = "sources";
inline constexpr const char* edge_types = "edge_types";
/// A prefix for the three names above, for the arrays of the edges together with their inverses.
/// The inverse of type T has the type T + the number of types.
inline constexpr const char* two_way = "two_way.";
// The next three go with the messages: with `two_way.sources` if there is one, or else `sources`.
/// Each edge's number among its type's in the input.
inline constexpr const char* edge_ids = "edge_ids";
/// Each edge's row in its relation's columns. With one relation it is left out, being the edge's
/// position.
inline constexpr const char* edge_rows = "edge_rows";
/// The later of the edge's own time and its source's. Only a later example sees the message.
inline constexpr const char* edge_times = "edge_times";
std::string node_column(size_t node_type, size_t column);
/// An inverse has its own copy of the rows, since it lies in another part.
std::string edge_column(size_t relation, size_t column);
std::string node_times(size_t node_type);

/// What is stored of the edges that are examples: those of a type with labels or times of its own.
enum class ExampleField { ends, ids, times, labels, features };
/// The examples that are in no split have arrays too.
std::string examples(size_t edge_type, std::optional<Split> split, ExampleField field);
/// Rows of source, type and target, for the valid and test splits.
std::string held_out_edges(Split split);
/// The array of the train or valid split's edges that would leak an edge of a later split.
std::string withheld_edges(Split split);
/// Original ids are stored either as integers, or as one text and the end offset of each id.
std::string original_ids(size_t node_type = 0);
std::string id_text(size_t node_type = 0);
std::string id_ends(size_t node_type = 0);
/// A hash of each node's original id, and of the source of each message from another part. A drawn
/// split of the edges goes by these.
inline constexpr const char* id_hashes = "id_hashes";
inline constexpr const char* cut_hashes = "cut_hashes";
std::string features(size_t node_type = 0, size_t set = 0);
std::string labels(size_t node_type = 0, size_t set = 0);
std::string split(Split split, size_t node_type = 0);
}  // namespace array

struct Manifest {
  static constexpr int current_version = 3;

  std::string id;         ///< A hash of everything else here, and so of every array.
  std::string file_hash;  ///< The hash of the manifest's file. It is not stored.
  uint64_t file_bytes = 0;
  bool undirected = false;
  bool named_types = false;  ///< Whether its maker addressed it by type, though it has only one.
  uint64_t cut_edges = 0;    ///< The edges whose ends lie in different parts.
  uint64_t max_degree = 0;
  /// With one, a node's messages are ordered by relation and then by time, and not by source.
  std::optional<Timeline> timeline;
  std::vector<DegreeClass> degrees;  ///< By bit width. The first release stored none.
  std::vector<NodeType> node_types;
  std::vector<EdgeType> edge_types;
  std::vector<PartSpec> parts;
  /// From `--like`: a sentence for each column whose values are unlike the model's training rows.
  /// It is no part of the id.
  std::vector<std::string> drift;

  Range all_parts() const { return {.begin = 0, .end = static_cast<int>(parts.size())}; }
  uint64_t nodes(Range range) const;
  uint64_t nodes() const { return nodes(all_parts()); }
  /// The number of edges that carry messages, which are all but the held-out ones.
  uint64_t edges() const;
  /// An array's rows, summed over all parts.
  uint64_t rows(const std::string& array) const;
  uint64_t split_size(Split split, size_t node_type = 0) const;
  uint64_t nodes_of(size_t node_type) const;
  /// These two describe the node type's first feature or label set. 0 if there is none, or if the
  /// labels are not classes.
  uint64_t feature_width(size_t node_type = 0) const;
  uint64_t classes(size_t node_type = 0) const;
  ElementType feature_type(size_t node_type = 0) const;
  bool has_node_types() const { return node_types.size() > 1; }
  bool has_inverses() const;
  /// The types of the edges that carry messages, with those of their inverses.
  uint64_t relations() const { return edge_types.size() * (has_inverses() ? 2 : 1); }
  uint64_t messages(Range range) const;
  bool has_edge_ids() const { return !parts.empty() && parts[0].arrays.contains(array::edge_ids); }
  /// The type of a relation's edges, which an inverse shares.
  const EdgeType& type_of(size_t relation) const {
    return edge_types[relation % edge_types.size()];
  }
  /// The time from which everything in the graph is seen.
  Time present() const { return timeline ? timeline->latest + 1 : end_of_time; }
  bool has_edge_columns() const;
  uint64_t widest_edge_features() const;
  uint64_t example_count(size_t edge_type, std::optional<Split> split) const;
  /// A node type's columns. A graph from files has `x`, `y` and `time`, for its features, its
  /// labels and its times.
  std::vector<ColumnSpec> columns(size_t node_type) const;
  std::vector<ColumnSpec> edge_columns(size_t relation) const;
  /// The node type's column that hosts cache: the features, or else the widest.
  std::optional<ColumnSpec> cached_column(size_t node_type) const;
  /// The arrays that go with the messages: their ids, times and rows, and perhaps their columns.
  std::vector<std::string> message_arrays(bool with_columns) const;
};

/// Tells the user which of a node type's features are standardised. There must be some.
std::string describe_scales(const Manifest& graph, size_t node_type);

fs::path manifest_path(const fs::path& graph);
fs::path array_path(const fs::path& graph, int part, const std::string& array);

/// Throws if there is no graph, or its manifest is damaged, inconsistent or from a later release.
Manifest load_manifest(const fs::path& graph);
/// The two halves of that. `path` is what errors call the text.
std::string read_manifest(const fs::path& graph);
Manifest parse_manifest(const std::string& text, const fs::path& path);
/// Sets the id, and writes the file.
void save_manifest(const fs::path& graph, Manifest& manifest);

}  // namespace drover::graph
