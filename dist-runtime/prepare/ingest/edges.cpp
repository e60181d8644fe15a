#include <algorithm>
#include <tuple>
#include <unordered_map>

#include "base/error.hpp"
#include "base/random.hpp"
#include "base/text.hpp"
#include "dist-runtime/prepare/ingest/edge_attributes.hpp"
#include "dist-runtime/prepare/ingest/edge_columns.hpp"
#include "dist-runtime/prepare/ingest/readers.hpp"

namespace drover::prepare {
namespace {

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

  /// Reads the edges that are held out, or the others. A graph that keeps its edges' rows needs
  /// them in order, so there the first reading only looks, and the second takes all.
  void read(const EdgeFiles& files, const std::optional<EdgeColumns>& columns, bool held_out) {
    if (held_out && files.has_examples()) return;
    if (columns && (!columns->splits.empty() || !files.shard_splits.empty()))
      return read_ids(files, *columns, held_out);
    const bool is_held_out = files.split > graph::Split::train;
    if (graph_.keeps_edge_rows && held_out) {
      if (columns && is_held_out) read_ids(files, *columns, true);
      return;
    }
    if (!graph_.keeps_edge_rows && held_out != is_held_out) return;
    const uint64_t before = graph_.edges.size();
    if (!columns || !columns->relation || files.by_position) {
      for (const graph::EdgeType& type : files.types) number(type, files);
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

  /// The relations that a table has named so far.
  struct Relations {
    IdTable names;
    std::vector<size_t> types;
  };

  struct Origin {
    const EdgeFiles* files = nullptr;  ///< The first table that has the type.
    uint32_t edges = 0;
  };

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
    const ColumnRoles& roles = files.roles;
    if (roles.time) text += ", the time in column " + in_quotes(roles.time->name);
    if (roles.weight) text += ", the weight in column " + in_quotes(roles.weight->name);
    if (const auto labels = find_label_columns(rows, roles); !labels.empty())
      text += ", labels in " + describe_columns(rows, labels);
    std::ranges::copy(columns_with_roles(rows, roles), std::back_inserter(taken));
    if (const auto others = other_columns(rows, taken); !others.empty()) {
      text += strf("; not {} (see --columns)", describe_columns(rows, others));
    }
    workspace_.note("edges", text);
  }

  size_t number(const graph::EdgeType& type, const EdgeFiles& files) {
    const auto [found, added] = numbers_.emplace(key_of(type), graph_.edge_types.size());
    if (added) {
      graph_.edge_types.push_back(type);
      origins_.push_back({.files = &files});
    }
    const EdgeFiles& first = *origins_[found->second].files;
    if (&first != &files && (first.has_attributes() || files.has_attributes())) {
      fail("{} and {} both have the relation {}; list them in one [[edges]], as file = [...]",
           first.table.name, files.table.name, in_quotes(type.name));
    }
    return found->second;
  }

  /// The type of the current row, whose relation is in a column.
  size_t type_in(const EdgeFiles& files, const Rows& rows, size_t column, Relations& relations) {
    const Cell relation = rows.cell(column);
    if (const auto known = relations.names.find(relation)) return relations.types[*known];
    graph::EdgeType type = files.types[0];
    type.name = text_of(relation);
    if (type.name.empty()) rows.refuse("the relation is missing");
    if (graph_.edge_types.size() == max_edge_types) {
      rows.refuse(strf("there are more than {} relations; --columns names other columns",
                       format_count(max_edge_types)));
    }
    relations.names.add(relation);
    return relations.types.emplace_back(number(type, files));
  }

  void add(const Rows& rows, EdgeRow row, std::optional<EdgeAttributes>& attributes) {
    if (graph_.keeps_edge_rows) {
      row.id = origins_[row.edge.tag.type()].edges++;
      if (row.id == UINT32_MAX) {
        rows.refuse(strf("a relation of a graph with times or edge columns has at most {} edges",
                         format_count(UINT32_MAX)));
      }
    }
    if (attributes) attributes->read(rows, row);
    graph_.add_edge(row);
  }

  NodeTable& node_table(const std::string& type) const { return rolls_[graph_.node_type(type)]; }

  void read_positions(const EdgeFiles& files) {
    std::vector<size_t> types;
    types.reserve(files.types.size());
    for (const graph::EdgeType& type : files.types) types.push_back(number(type, files));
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
    const graph::EdgeType& type = files.types[0];
    NodeTable& sources = node_table(type.source);
    NodeTable& targets = node_table(type.target);
    Relations relations;
    if (!columns.relation) relations.types = {number(type, files)};
    const auto rows = files.table.open();
    const auto kinds =
        files.types_given ? std::nullopt : find_two_kinds(files.table, *rows, columns);
    const bool examples = files.has_examples();
    const bool takes_all = graph_.keeps_edge_rows && !held_out;
    std::optional<EdgeAttributes> attributes;
    if (takes_all && files.has_attributes()) attributes.emplace(files, *rows, graph_, workspace_);
    Edge least{.source = UINT32_MAX, .target = UINT32_MAX};
    while (rows->next()) {
      const auto given = !files.shard_splits.empty() ? files.shard_splits[rows->shard()]
                         : files.split               ? files.split
                                                     : split_in(*rows, columns);
      const graph::Split split = given && !examples ? *given : graph::Split::train;
      if (!takes_all && held_out != (split != graph::Split::train)) continue;
      graph_.has_edge_splits |= held_out;
      const size_t edge_type = columns.relation
                                   ? type_in(files, *rows, *columns.relation, relations)
                                   : relations.types[0];
      const Edge edge{sources.node(*rows, columns.source), targets.node(*rows, columns.target),
                      EdgeTag(edge_type, split)};
      if (graph_.has_edge_splits && !files.may_repeat) held_out_.check(*rows, edge, sources);
      if (kinds) kinds_.check(*rows, columns, edge, *kinds);
      least = {.source = std::min(least.source, edge.source),
               .target = std::min(least.target, edge.target)};
      if (takes_all || !graph_.keeps_edge_rows)
        add(*rows, {.edge = edge, .split = examples ? given : std::nullopt}, attributes);
    }
    if (attributes) attributes->finish(*rows, relations.types);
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
  std::vector<Origin> origins_;  ///< By edge type.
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
  const auto is_held_out = [](const EdgeFiles& files) {
    return files.split > graph::Split::train && !files.has_examples();
  };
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
}

}  // namespace drover::prepare
