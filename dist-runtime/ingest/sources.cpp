#include "dist-runtime/ingest/sources.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

namespace drover {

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

Source Sources::open(const std::string& pattern, const TableHints& hints) const {
  return {.name = hints.key.empty() ? pattern : strf("{}:{}", pattern, hints.key),
          .open = [shards = find_shards(pattern), hints, &in = workspace] {
            return open_table(shards, hints, in);
          }};
}

Source Sources::named(const std::string& text, TableRole role) const {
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
  Source source = open(pattern, chosen);
  source.columns = std::move(columns);
  return source;
}

Source Sources::edges(const std::string& pattern, const std::vector<std::string>& columns) const {
  TableHints chosen = hints(TableRole::edges);
  if (columns.empty()) chosen.orientation = TableHints::Orientation::longer_side;
  if (!columns.empty() && !parse_number<size_t>(columns[0]) && !chosen.text.header) {
    chosen.text.header = true;
  }
  Source source = open(pattern, chosen);
  source.columns = columns;
  return source;
}

Source Sources::by_position(const fs::path& file, TableRole role, const std::string& key) const {
  TableHints chosen = hints(role);
  chosen.key = key;
  if (role == TableRole::edges) chosen.orientation = TableHints::Orientation::columns;
  Source source = open(file, chosen);
  source.by_position = true;
  return source;
}

Claim Sources::count_in(const fs::path& file, const std::string& key) const {
  const Source source = open(file, {.text = {.spaces_separate = false}, .key = key});
  const auto rows = source.open();
  if (!rows->next()) rows->refuse("there is no count in it");
  const auto count = whole_number_in(rows->cell(0));
  if (!count || *count < 0 || rows->shape().width > 1) rows->refuse("the row should be one count");
  if (rows->next()) rows->refuse("this is a set of several graphs, and Drover trains on one");
  return {.count = static_cast<uint64_t>(*count), .origin = source.name};
}

std::optional<Split> split_named(std::string_view name) {
  std::string key = column_key(name.substr(0, name.find('.')));
  for (const std::string_view affix : {"mask", "index", "idx", "ids", "nid", "nodes", "set"}) {
    if (key.ends_with(affix)) key.resize(key.size() - affix.size());
    if (key.starts_with(affix)) key.erase(0, affix.size());
  }
  if (key == "train" || key == "training") return Split::train;
  if (key == "valid" || key == "val" || key == "validation" || key == "dev") return Split::valid;
  if (key == "test" || key == "testing") return Split::test;
  return std::nullopt;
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

}  // namespace drover
