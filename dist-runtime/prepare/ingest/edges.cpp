#include <algorithm>
#include <tuple>
#include <unordered_map>

#include "base/error.hpp"
#include "base/random.hpp"
#include "base/text.hpp"
#include "dist-runtime/prepare/ingest/edge_columns.hpp"
#include "dist-runtime/prepare/ingest/readers.hpp"

namespace drover::prepare {
namespace {

/// Half of what 16 bits can number, since --undirected may add a reverse for each.
constexpr size_t max_edge_types = 32768;

/// The edges of the validation and test splits, to find one that is in another split too.
class HeldOut {
 public:
  void check(const Rows& rows, Edge edge, const NodeTable& node_table) {
    const graph::Split split = edge.tag.split();
    const Ends ends{edge.source, edge.target, edge.tag.type()};
    const auto found =
        split == graph::Split::train ? splits_.find(ends) : splits_.emplace(ends, split).first;
    if (found != splits_.end() && found->second != split) {
      rows.refuse(strf("this edge is in the {} split too; remove it from one of them",
                       name(found->second)));
    }
    if (split != graph::Split::train && splits_.size() % 65536 == 0)
      node_table.check_room(splits_.size() * 64);
  }

 private:
  using Ends = std::tuple<uint32_t, uint32_t, uint16_t>;
  struct Hash {
    size_t operator()(const Ends& ends) const {
      const auto [source, target, type] = ends;
      return scramble(uint64_t{source} << 32 | target) + type;
    }
  };

  std::unordered_map<Ends, graph::Split, Hash> splits_;
};

/// Refuses a table that says it has two kinds of node, once a number is at both of its ends.
class KindCheck {
 public:
  void check(const Rows& rows, const EdgeColumns& columns, Edge edge, const TwoKinds& kinds) {
    ends_.resize(
        std::max<size_t>({ends_.size(), edge.source + size_t{1}, edge.target + size_t{1}}));
    ends_[edge.source] |= 1;
    ends_[edge.target] |= 2;
    for (const auto& [node, column] :
         {std::pair(edge.source, columns.source), {edge.target, columns.target}}) {
      if (ends_[node] != 3 || !number_in(rows.cell(column))) continue;
      rows.refuse(
          strf("{}, and {} is an id of both; add --node-types {} if those are different nodes, or "
               "--node-types node if they are the same",
               kinds.evidence, text_of(rows.cell(column)),
               shell_quote(kinds.source + "," + kinds.target)));
    }
  }

 private:
  std::vector<uint8_t> ends_;  ///< By node: whether it was a source, and above that a target.
};

/// Some programs write the numbers of nodes and edges above the edges.
void refuse_size_line(const TableSource& table, uint64_t edges, const NodeTable& node_table) {
  const auto rows = table.open();
  if (edges < 4 || rows->shape().is_array || !rows->shape().names.empty() || !rows->next()) return;
  const auto nodes = whole_number_in(rows->cell(0));
  if (!nodes || whole_number_in(rows->cell(rows->shape().width - 1)) != edges - 1) return;
  if (std::abs(static_cast<double>(*nodes) - node_table.nodes.ids.size()) > 2) return;
  rows->refuse(
      "this row seems to give the numbers of nodes and edges; remove it, or say --columns 1,2 if "
      "it is an edge");
}

class EdgeReader {
 public:
  EdgeReader(InputGraph& graph, std::span<NodeTable> node_tables)
      : graph_(graph), rolls_(node_tables), workspace_(node_tables[0].workspace) {}

  /// Looks at the table, and returns its columns; none if it is empty.
  std::optional<EdgeColumns> choose_columns(const EdgeFiles& files) {
    if (files.by_position) return EdgeColumns{.source = 0, .target = 2, .relation = 1};
    const auto rows = files.table.open();
    if (rows->shape().width == 0) return std::nullopt;
    // The splits of one graph are laid out alike, and the first of them is the largest.
    const bool alike = files.split && files.table.columns.empty() && last_ &&
                       last_shape_.width == rows->shape().width &&
                       last_shape_.names == rows->shape().names &&
                       last_type_ == key_of(files.types[0]);
    if (!alike) last_ = choose_edge_columns(files, *rows);
    last_shape_ = rows->shape();
    last_type_ = key_of(files.types[0]);
    if (!files.table.by_position && last_) describe(files, *rows, *last_);
    return last_;
  }

  /// Reads the edges that are held out, or the others.
  void read(const EdgeFiles& files, const std::optional<EdgeColumns>& columns, bool held_out) {
    if (columns && !columns->splits.empty()) return read_ids(files, *columns, held_out);
    if (held_out != (files.split > graph::Split::train)) return;
    const uint64_t before = graph_.edges.size();
    if (!columns || !columns->relation || files.by_position) {
      for (const graph::EdgeType& type : files.types) number(type);
    }
    if (columns && files.by_position) read_positions(files);
    if (columns && !files.by_position) read_ids(files, *columns, held_out);
    const uint64_t count = graph_.edges.size() - before;
    if (files.count && files.count->count != count) {
      fail("{} has {}, and {} says {}", files.table.name, counted(count, "edge"),
           files.count->origin, format_count(files.count->count));
    }
    if (count == 0) workspace_.warn(strf("{} has no edges", files.table.name));
    if (!files.by_position && !files.table.by_position && files.table.columns.empty())
      refuse_size_line(files.table, count, node_table(files.types[0].source));
  }

  void check_first_ids() const {
    for (const auto& [type, table] : read_by_) {
      if (!has_first_.contains(type)) node_table(type).check_first_id(table);
    }
  }

 private:
  using TypeKey = std::tuple<std::string, std::string, std::string>;

  static TypeKey key_of(const graph::EdgeType& type) {
    return {type.source, type.name, type.target};
  }

  void describe(const EdgeFiles& files, const Rows& rows, const EdgeColumns& columns) const {
    std::vector taken{columns.source, columns.target};
    std::string text =
        strf("{}: from column {} to column {}", files.table.name,
             rows.describe_column(columns.source), rows.describe_column(columns.target));
    if (columns.relation) {
      taken.push_back(*columns.relation);
      text += ", with the relation in column " + rows.describe_column(*columns.relation);
    }
    if (!columns.splits.empty()) {
      taken.insert(taken.end(), columns.splits.begin(), columns.splits.end());
      text += ", and the split in " + describe_columns(rows, columns.splits);
    }
    if (const auto others = other_columns(rows, taken); !others.empty()) {
      text += strf("; not {} (see --columns)", describe_columns(rows, others));
    }
    workspace_.note("edges", text);
  }

  size_t number(const graph::EdgeType& type) {
    const auto [found, added] = numbers_.emplace(key_of(type), graph_.edge_types.size());
    if (added) graph_.edge_types.push_back(type);
    return found->second;
  }

  NodeTable& node_table(const std::string& type) const { return rolls_[graph_.node_type(type)]; }

  void read_positions(const EdgeFiles& files) {
    std::vector<size_t> types;
    types.reserve(files.types.size());
    for (const graph::EdgeType& type : files.types) types.push_back(number(type));
    for (const auto rows = files.table.open(); rows->next();) {
      const auto at = [&](size_t column) {
        return static_cast<uint32_t>(std::get<int64_t>(rows->cell(column)));
      };
      const graph::Split split =
          rows->shape().width > 3 ? static_cast<graph::Split>(at(3)) : graph::Split::train;
      graph_.has_edge_splits |= split != graph::Split::train;
      graph_.edges.push_back({at(0), at(2), EdgeTag(types.at(at(1)), split)});
    }
  }

  void read_ids(const EdgeFiles& files, const EdgeColumns& columns, bool held_out) {
    graph::EdgeType type = files.types[0];
    NodeTable& sources = node_table(type.source);
    NodeTable& targets = node_table(type.target);
    size_t edge_type = columns.relation ? 0 : number(type);
    IdTable relations;
    std::vector<size_t> type_of_relation;
    const auto rows = files.table.open();
    const auto kinds =
        files.types_given ? std::nullopt : find_two_kinds(files.table, *rows, columns);
    Edge least{.source = UINT32_MAX, .target = UINT32_MAX};
    while (rows->next()) {
      const graph::Split split = files.split ? *files.split : split_in(*rows, columns);
      if (held_out != (split != graph::Split::train)) continue;
      graph_.has_edge_splits |= held_out;
      if (columns.relation) {
        const Cell relation = rows->cell(*columns.relation);
        auto known = relations.find(relation);
        if (!known) {
          type.name = text_of(relation);
          if (type.name.empty()) rows->refuse("the relation is missing");
          if (graph_.edge_types.size() == max_edge_types) {
            rows->refuse(strf("there are more than {} relations; --columns names other columns",
                              format_count(max_edge_types)));
          }
          known = relations.add(relation);
          type_of_relation.push_back(number(type));
        }
        edge_type = type_of_relation[*known];
      }
      const Edge edge{sources.node(*rows, columns.source), targets.node(*rows, columns.target),
                      EdgeTag(edge_type, split)};
      if (graph_.has_edge_splits && !files.may_repeat) held_out_.check(*rows, edge, sources);
      if (kinds) kinds_.check(*rows, columns, edge, *kinds);
      least = {.source = std::min(least.source, edge.source),
               .target = std::min(least.target, edge.target)};
      graph_.edges.push_back(edge);
    }
    for (const auto& [end, node] :
         {std::pair(type.source, least.source), {type.target, least.target}}) {
      if (node != UINT32_MAX) read_by_.emplace(end, files.table.name);
      if (node == 0) has_first_.insert(end);
    }
  }

  InputGraph& graph_;
  std::span<NodeTable> rolls_;
  Workspace& workspace_;
  std::map<TypeKey, size_t> numbers_;
  HeldOut held_out_;
  KindCheck kinds_;
  std::map<std::string, std::string> read_by_;  ///< By node type: a table that names some.
  std::set<std::string> has_first_;             ///< The node types whose first node is in an edge.
  std::optional<EdgeColumns> last_;
  TableShape last_shape_;
  TypeKey last_type_;
};

}  // namespace

void read_edges(std::span<const EdgeFiles> tables, InputGraph& graph,
                std::span<NodeTable> node_tables) {
  const auto is_held_out = [](const EdgeFiles& files) { return files.split > graph::Split::train; };
  graph.has_edge_splits = std::ranges::any_of(tables, is_held_out);
  EdgeReader reader(graph, node_tables);
  std::vector<std::optional<EdgeColumns>> columns;
  for (const EdgeFiles& files : tables) columns.push_back(reader.choose_columns(files));
  // Held-out edges are the fewer, so they are the ones to remember.
  for (const bool held_out : {true, false}) {
    for (size_t table = 0; table < tables.size(); ++table) {
      reader.read(tables[table], columns[table], held_out);
    }
  }
  reader.check_first_ids();
  if (graph.edge_types.empty() && !tables.empty()) graph.edge_types = tables[0].types;
  if (graph.edge_types.size() > max_edge_types) {
    fail("a graph has at most {} edge types", format_count(max_edge_types));
  }
}

}  // namespace drover::prepare
