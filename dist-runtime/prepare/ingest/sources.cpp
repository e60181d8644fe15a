#include "dist-runtime/prepare/ingest/sources.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "dist-runtime/prepare/formats/array_rows.hpp"

namespace drover::prepare {

TableHints Sources::hints(TableRole role) const {
  TextHints text{.separator = options.separator,
                 .least_columns = role == TableRole::edges ? 2U : 1U,
                 .spaces_separate = role != TableRole::splits,
                 .role = table_role_names.at(static_cast<size_t>(role))};
  if (const auto said = options.headers.find(text.role); said != options.headers.end()) {
    text.header = said->second;
  }
  return {.text = text};
}

bool TableSource::shares_a_file_with(const TableSource& other) const {
  return std::ranges::any_of(files,
                             [&](const std::string& file) { return other.files.contains(file); });
}

TableSource Sources::open(const std::string& pattern, const TableHints& hints) const {
  const std::vector<fs::path> shards = find_shards(pattern);
  const std::string key = hints.key.empty() ? "" : ":" + hints.key;
  TableSource source{.name = pattern + key, .open = [pattern, shards, hints, &in = workspace] {
                       return open_table(pattern, shards, hints, in);
                     }};
  for (const fs::path& shard : shards)
    source.files.insert(fs::weakly_canonical(shard).native() + key);
  return source;
}

TableSource Sources::named(const std::string& text, TableRole role) const {
  const size_t colon = text.rfind(':');
  TableHints chosen = hints(role);
  if (path_exists(text) || colon == std::string::npos || contains(text.substr(colon), "/")) {
    return open(text, chosen);
  }
  const std::string pattern = text.substr(0, colon);
  if (format_of(*open_bytes(find_shards(pattern)[0], workspace)) == Format::zip) {
    chosen.key = text.substr(colon + 1);
    return open(pattern, chosen);
  }
  std::vector<std::string> columns;
  for (const std::string_view column : split(std::string_view(text).substr(colon + 1), ',')) {
    columns.emplace_back(trim(column));
  }
  if (!parse_number<size_t>(columns[0]) && !chosen.text.header) chosen.text.header = true;
  TableSource source = open(pattern, chosen);
  source.columns = std::move(columns);
  return source;
}

TableSource Sources::edges(const std::string& pattern,
                           const std::vector<std::string>& columns) const {
  TableHints chosen = hints(TableRole::edges);
  if (columns.empty()) chosen.orientation = TableHints::Orientation::longer_side;
  if (!columns.empty() && !parse_number<size_t>(columns[0]) && !chosen.text.header) {
    chosen.text.header = true;
  }
  TableSource source = open(pattern, chosen);
  source.columns = columns;
  return source;
}

TableSource Sources::by_position(const fs::path& file, TableRole role,
                                 const std::string& key) const {
  TableHints chosen = hints(role);
  chosen.key = key;
  if (role == TableRole::edges) chosen.orientation = TableHints::Orientation::columns;
  TableSource source = open(file, chosen);
  source.by_position = true;
  return source;
}

DeclaredCount Sources::count_in(const fs::path& file, const std::string& key) const {
  const TableSource source = open(file, {.text = {.spaces_separate = false}, .key = key});
  const auto rows = source.open();
  if (!rows->next()) rows->refuse("there is no count in it");
  const auto count = whole_number_in(rows->cell(0));
  if (!count || *count < 0 || rows->shape().width > 1) rows->refuse("the row should be one count");
  if (rows->next()) rows->refuse("this is a set of several graphs, and Drover trains on one");
  return {.count = static_cast<uint64_t>(*count), .origin = source.name};
}

TableSource join_tables(std::vector<TableSource> tables) {
  TableSource joined = tables.at(0);
  std::vector<std::string> names;
  std::vector<RowsOpener> openers;
  for (TableSource& table : tables) {
    names.push_back(table.name);
    joined.files.merge(table.files);
    openers.emplace_back([open = table.open](const TableShape*) { return open(); });
  }
  joined.name = listed(names, 3);
  joined.open = [openers] { return join_by_name(openers); };
  return joined;
}

TableSource with_relations(const TableSource& edges, const TableSource& relations,
                           Workspace& workspace) {
  const auto rows = edges.open();
  if (rows->shape().width != 2)
    rows->refuse(strf("beside {} it should have 2 columns", relations.name));
  workspace.note("edges", "their relations are in " + relations.name);
  return {.name = edges.name,
          .open = [edges, relations] { return side_by_side(edges.open(), relations.open()); },
          .columns = {"1", "3", "2"},
          .by_position = true};
}

std::optional<graph::Split> split_named(std::string_view name) {
  std::string key = column_key(name.substr(0, name.find('.')));
  for (const std::string_view affix :
       {"mask", "index", "idx", "ids", "nid", "nodes", "set", "split=", "2id", "is"}) {
    if (key.ends_with(affix)) key.resize(key.size() - affix.size());
    if (key.starts_with(affix)) key.erase(0, affix.size());
  }
  if (key == "train" || key == "training") return graph::Split::train;
  if (key == "valid" || key == "val" || key == "validation" || key == "dev")
    return graph::Split::valid;
  if (key == "test" || key == "testing") return graph::Split::test;
  return std::nullopt;
}

bool names_split_column(std::string_view name) {
  const auto found = name_words(name);
  const auto has = [&](std::string_view list) {
    return std::ranges::any_of(found,
                               [&](const std::string& word) { return is_one_of(word, list); });
  };
  return split_named(name) || (has("mask") && has("train valid val test")) ||
         is_one_of(column_key(name), "split splits mask fold datasplit splitname");
}

std::array<std::optional<fs::path>, 3> find_split_files(const fs::path& folder) {
  std::array<std::optional<fs::path>, 3> found;
  for (const std::string& name : list_directory(folder)) {
    const auto split = split_named(name);
    if (!split) continue;
    auto& file = found.at(static_cast<size_t>(*split));
    if (file) {
      fail("{} has both {} and {}; remove the one that is not meant", folder.native(),
           file->filename().native(), name);
    }
    file = folder / name;
  }
  return found;
}

}  // namespace drover::prepare
