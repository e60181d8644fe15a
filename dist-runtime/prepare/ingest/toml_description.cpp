#include <algorithm>

#include "base/document.hpp"
#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "dist-runtime/graph/ids.hpp"
#include "dist-runtime/prepare/ingest/layouts.hpp"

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

  static std::string column(const Value& value) {
    return value.is<int64_t>() ? std::to_string(value.integer(1, max_columns)) : value.text();
  }

  NodeFiles nodes(const Value& section) const {
    section.allow_only(Keys{"count", "features", "labels", "label_kind", "missing_label",
                            "id_column", "first_id", "train", "valid", "test"});
    NodeFiles found{.name = section.key, .labels = table(section, "labels", TableRole::labels)};
    if (const Value* count = section.find("count")) {
      found.count =
          DeclaredCount{static_cast<uint64_t>(count->integer(1, graph::max_nodes)), count->origin};
    }
    if (auto features = table(section, "features", TableRole::features)) {
      found.features = {*features};
    }
    if (const Value* kind = section.find("label_kind")) {
      found.label_kind = static_cast<LabelKind>(kind->choice(label_kind_names));
    }
    if (const Value* text = section.find("missing_label")) found.missing_labels = {text->text()};
    if (const Value* first = section.find("first_id"))
      found.first_id = first->integer(0, INT32_MAX);
    if (const Value* id = section.find("id_column")) found.id_columns = {column(*id)};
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
    section.allow_only(
        Keys{"source", "relation", "target", "columns", "file", "train", "valid", "test"});
    const Value* relation = section.find("relation");
    const graph::EdgeType type{.name = relation != nullptr ? relation->text() : "edge",
                               .source = node_type(section, "source", types),
                               .target = node_type(section, "target", types)};
    Keys columns;
    if (const Value* chosen = section.find("columns")) {
      for (const Value& each : chosen->array()) columns.push_back(column(each));
      if (columns.size() < 2 || columns.size() > 3) chosen->expected("two or three columns");
    }
    const size_t before = all.size();
    for (const Value& value : section.table()) {
      const auto split = split_named(value.key);
      if (!split && value.key != "file") continue;
      const auto open = [&](const std::string& text) {
        if (path_exists(text) || !contains(text, ".npz:")) return sources.edges(text, columns);
        const size_t colon = text.rfind(':');
        return sources.by_position(text.substr(0, colon), TableRole::edges, text.substr(colon + 1));
      };
      all.push_back({.table = source(value, open),
                     .types = {type},
                     .split = split,
                     .types_given = section.find("source") != nullptr});
    }
    if (all.size() == before) section.refuse("needs a file, or train, valid and test files");
  }
};

}  // namespace

Description describe_toml(const fs::path& file, const Sources& sources) {
  const Value root = parse_document(read_text_file(file), file, {});
  root.allow_only(Keys{"nodes", "edges"});
  const Value* nodes = root.find("nodes");
  const Value* edges = root.find("edges");
  if (nodes == nullptr || edges == nullptr || nodes->table().empty()) {
    fail(
        "{}: a description has a [nodes.TYPE] for each node type, and an [[edges]] for each table "
        "of edges",
        file.native());
  }
  const Reader reader{.folder = file.parent_path(), .sources = sources};
  Description graph{.layout = "the files that " + file.native() + " names"};
  Keys types;
  for (const Value& section : nodes->table()) {
    graph.nodes.push_back(reader.nodes(section));
    types.push_back(section.key);
  }
  for (const Value& section : edges->array()) reader.add_edges(section, types, graph.edges);
  return graph;
}

}  // namespace drover::prepare
