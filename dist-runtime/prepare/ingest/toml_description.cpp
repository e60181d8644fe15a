#include <algorithm>

#include "base/document.hpp"
#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "dist-runtime/graph/ids.hpp"
#include "dist-runtime/prepare/ingest/layouts.hpp"
#include "dist-runtime/prepare/ingest/node_columns.hpp"
#include "dist-runtime/prepare/ingest/toml_columns.hpp"

namespace drover::prepare {
namespace {

using Keys = std::vector<std::string>;

struct Reader {
  fs::path folder;
  const Sources& sources;

  /// Makes a source of the file that a key names, and blames that key if there is none.
  template <class Make>
  TableSource source(const Value& value, Make make) const {
    const std::string pattern = folder / value.text();
    try {
      return make(pattern);
    } catch (const Error& error) {
      throw error.within(value.origin);
    }
  }

  std::optional<TableSource> table(const Value& parent, std::string_view key,
                                   TableRole role) const {
    const Value* value = parent.find(key);
    if (value == nullptr) return std::nullopt;
    return source(*value, [&](const std::string& text) { return sources.named(text, role); });
  }

  /// The files of a table whose columns the description names.
  TableSource named_table(const Value& section, const Value& files, const ColumnRoles& roles,
                          TableRole role) const {
    TableHints hints = sources.hints(role);
    hints.joins_by_name = true;
    std::vector<ColumnName> named = roles.all();
    for (const Value& value : section.table()) {
      if (is_one_of(value.key, "id_column columns split"))
        named.push_back(column_name(one_or_more(value)[0]));
    }
    for (const ColumnName& each : named) {
      if (!parse_number<size_t>(each.name) && each.name != no_id_column)
        hints.text.known_names.insert(column_key(each.name));
    }
    if (!hints.text.header && !hints.text.known_names.empty()) hints.text.header = true;
    for (const FeatureRole& feature : roles.features) {
      if (feature.kind != "vector") hints.ragged_columns.push_back(feature.column.name);
    }
    std::vector<TableSource> tables;
    for (const Value& file : one_or_more(files)) {
      tables.push_back(
          source(file, [&](const std::string& text) { return sources.open(text, hints); }));
      for (const TableSource& earlier : std::span(tables).first(tables.size() - 1)) {
        if (earlier.shares_a_file_with(tables.back())) file.refuse("names a file twice");
      }
    }
    return join_tables(std::move(tables));
  }

  /// With a `file`, the other keys name its columns.
  void add_node_table(const Value& section, const Keys& types, NodeFiles& found) const {
    found.roles = read_column_roles(section, types, sources.options.labels_are_optional);
    const TableSource table =
        named_table(section, *section.find("file"), found.roles, TableRole::features);
    found.table = table;
    const auto rows = table.open();
    if (rows->shape().width == 0) rows->refuse("the file has no rows");
    const auto columns_of = [](TableSource some, const std::vector<size_t>& columns) {
      for (const size_t number : columns) some.columns.push_back(std::to_string(number + 1));
      return some;
    };
    if (const Value* id = section.find("id_column");
        id != nullptr && column_text(*id) != no_id_column)
      find_column(*rows, column_name(*id));
    const Value* label_file = section.find("label_file");
    if (label_file != nullptr && found.roles.labels.empty())
      label_file->refuse("needs `labels`, to name its column");
    const TableSource labels =
        label_file != nullptr ? named_table(section, *label_file, found.roles, TableRole::labels)
                              : table;
    if (const auto columns = find_label_columns(*labels.open(), found.roles); !columns.empty())
      found.labels = columns_of(labels, columns);
    for (const graph::Split split : graph::all_splits) {
      const Value* own = section.find(name(split));
      if (own == nullptr) own = section.find("split");
      if (own == nullptr) continue;
      const auto columns = find_label_column(*rows, found.roles, column_name(*own));
      if (!columns.empty())
        found.splits.at(static_cast<size_t>(split)) = columns_of(table, columns);
    }
  }

  NodeFiles nodes(const Value& section, const Keys& types) const {
    section.allow_only(Keys{"file", "count", "features", "labels", "label_file", "label_kind",
                            "missing_label", "id_column", "first_id", "time", "references",
                            "date_format", "split", "train", "valid", "test"});
    NodeFiles found{.name = section.key, .label_options = read_label_options(section)};
    if (const Value* first = section.find("first_id"))
      found.first_id = first->integer(0, INT32_MAX);
    if (const Value* id = section.find("id_column")) found.id_columns = {column_text(*id)};
    const Value* count = section.find("count");
    if (section.find("file") != nullptr) {
      if (count != nullptr) count->refuse("cannot go with a file, whose rows are the nodes");
      add_node_table(section, types, found);
      return found;
    }
    for (const Value& value : section.table()) {
      if (is_one_of(value.key, "time references date_format split label_file") ||
          value.is<Value::Table>())
        value.refuse("is about a table's columns, so add that table, as file = \"...\"");
    }
    if (count != nullptr) {
      found.count =
          DeclaredCount{static_cast<uint64_t>(count->integer(1, graph::max_nodes)), count->origin};
    }
    found.labels = table(section, "labels", TableRole::labels);
    if (auto features = table(section, "features", TableRole::features)) {
      found.features = {*features};
    }
    for (const graph::Split split : graph::all_splits) {
      found.splits.at(static_cast<size_t>(split)) = table(section, name(split), TableRole::splits);
    }
    return found;
  }

  static std::string node_type(const Value& section, const char* key, const Keys& types) {
    const Value* value = section.find(key);
    if (value == nullptr && types.size() > 1) section.refuse(strf("needs a {} node type", key));
    return types[value != nullptr ? value->choice(types) : 0];
  }

  void add_edges(const Value& section, const Keys& types, std::vector<EdgeFiles>& all) const {
    section.allow_only(Keys{"source", "relation", "target", "columns", "file", "train", "valid",
                            "test", "time", "labels", "label_kind", "missing_label", "features",
                            "weight", "date_format"});
    const Value* relation = section.find("relation");
    const graph::EdgeType type{.name = relation != nullptr ? relation->text() : "edge",
                               .source = node_type(section, "source", types),
                               .target = node_type(section, "target", types)};
    Keys columns;
    if (const Value* chosen = section.find("columns")) {
      for (const Value& each : chosen->array()) columns.push_back(column_text(each));
      if (columns.size() < 2 || columns.size() > 3) chosen->expected("two or three columns");
    }
    const EdgeFiles common{
        .types = {type},
        .types_given = section.find("source") != nullptr,
        .roles = read_column_roles(section, types, sources.options.labels_are_optional),
        .label_options = read_label_options(section)};
    const auto open = [&](const std::string& text) {
      if (path_exists(text) || !contains(text, ".npz:")) return sources.edges(text, columns);
      const size_t colon = text.rfind(':');
      return sources.by_position(text.substr(0, colon), TableRole::edges, text.substr(colon + 1));
    };
    std::vector<EdgeFiles> tables;
    for (const Value& value : section.table()) {
      const auto split = split_named(value.key);
      if (!split && value.key != "file") continue;
      if (common.has_attributes()) {
        tables.push_back(
            {.table = named_table(section, value, common.roles, TableRole::edges), .split = split});
        continue;
      }
      for (const Value& file : one_or_more(value)) {
        tables.push_back(common);
        tables.back().table = source(file, open);
        tables.back().split = split;
      }
    }
    if (tables.empty()) section.refuse("needs a file, or train, valid and test files");
    if (common.has_attributes()) tables = {join_splits(common, tables, columns)};
    all.insert(all.end(), tables.begin(), tables.end());
  }

  /// Edges with attributes are one table, since their splits share encoders and classes.
  static EdgeFiles join_splits(EdgeFiles joined, std::vector<EdgeFiles> splits,
                               const Keys& columns) {
    std::ranges::sort(splits, {}, &EdgeFiles::split);
    std::vector<TableSource> tables;
    for (const EdgeFiles& files : splits) {
      tables.push_back(files.table);
      joined.shard_splits.push_back(files.split);
    }
    if (splits.size() == 1) joined.split = std::exchange(joined.shard_splits, {})[0];
    joined.table = join_tables(std::move(tables));
    joined.table.columns = columns;
    return joined;
  }
};

}  // namespace

Description describe_toml(const fs::path& file, const Sources& sources) {
  const Value root = parse_document(read_text_file(file), file, {});
  root.allow_only(Keys{"nodes", "edges"});
  const Value* nodes = root.find("nodes");
  const Value* edges = root.find("edges");
  const auto has_references = [](const Value& section) {
    const Value* references = section.find("references");
    return references != nullptr && !references->table().empty();
  };
  if (nodes == nullptr || nodes->table().empty() ||
      ((edges == nullptr || edges->array().empty()) &&
       std::ranges::none_of(nodes->table(), has_references))) {
    fail(
        "{}: a description has a [nodes.TYPE] for each node type, and an [[edges]] for each table "
        "of edges, or `references` among the nodes",
        file.native());
  }
  const Reader reader{.folder = file.parent_path(), .sources = sources};
  Description graph{.layout = "the files that " + file.native() + " names"};
  Keys types;
  for (const Value& section : nodes->table()) types.push_back(section.key);
  for (const Value& section : nodes->table()) graph.nodes.push_back(reader.nodes(section, types));
  if (edges == nullptr) return graph;
  for (const Value& section : edges->array()) reader.add_edges(section, types, graph.edges);
  return graph;
}

}  // namespace drover::prepare
