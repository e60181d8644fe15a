#include "dist-runtime/prepare/cli/list_ids.hpp"

#include "base/text.hpp"
#include "dist-runtime/graph/listed_ids.hpp"
#include "dist-runtime/prepare/ingest/date_column.hpp"
#include "dist-runtime/prepare/ingest/edge_columns.hpp"
#include "dist-runtime/prepare/ingest/sources.hpp"

namespace drover::prepare {
namespace {

/// Every trainer holds them all.
constexpr uint64_t most_listed_rows = 10'000'000;

/// The names that a column of these nodes' ids may have, in lower case, with the likeliest first.
std::vector<std::string> id_names(const std::string& node_type, const std::string& id_column) {
  const std::string type = lowercase(node_type);
  std::vector<std::string> names{type + "_id", type + "id", type + " id", type, "id", "node_id"};
  if (!id_column.empty()) names.insert(names.begin(), lowercase(id_column));
  return names;
}

struct ListedColumns {
  std::vector<size_t> ends;
  std::optional<size_t> time;
};

size_t choose_ids(const Rows& rows, std::span<const std::string> wanted) {
  const std::vector<std::string>& names = rows.shape().names;
  for (const std::string& name : wanted) {
    const auto found = std::ranges::find(names, name, lowercase);
    if (found != names.end()) return found - names.begin();
  }
  if (rows.shape().width == 1) return 0;
  rows.refuse(strf("no column is called {}; write FILE:COLUMN for the one with the ids",
                   in_quotes(wanted[0])));
}

ListedColumns choose_listed_columns(const TableSource& table, const Rows& rows,
                                    std::span<const std::string> types,
                                    std::span<const std::string> names) {
  if (!table.columns.empty()) {
    std::vector<size_t> named = find_columns(rows, table.columns);
    if (named.size() == types.size()) return {.ends = named};
    if (named.size() == 3 && types.size() == 2)
      return {.ends = {named[0], named[1]}, .time = named[2]};
    rows.refuse(types.size() == 1 ? "name one column, as FILE:COLUMN"
                                  : "name two or three columns, as FILE:SOURCE,TARGET[,TIME]");
  }
  if (types.size() == 1) return {.ends = {choose_ids(rows, names)}};
  ListedColumns chosen;
  try {
    const EdgeColumns ends =
        choose_edge_columns({.table = table,
                             .types = {{.name = "edge", .source = types[0], .target = types[1]}},
                             .types_given = true},
                            rows);
    chosen.ends = {ends.source, ends.target};
  } catch (const Error&) {
    rows.refuse("it is not plain which columns have the pairs; write FILE:SOURCE,TARGET[,TIME]");
  }
  for (const char* name : {"date", "datetime", "ts", "timestamp", "time"}) {
    const auto found = std::ranges::find(rows.shape().names, name, lowercase);
    if (found != rows.shape().names.end()) chosen.time = found - rows.shape().names.begin();
  }
  return chosen;
}

/// A list of ids has a header only if that has one of the `names`, since any word could be an id.
TableSource open_listing(const std::string& text, std::span<const std::string> types,
                         std::span<const std::string> names, InputOptions& options,
                         Workspace& workspace) {
  const Sources sources{.options = options, .workspace = workspace};
  const TableRole role = types.size() == 1 ? TableRole::splits : TableRole::edges;
  if (types.size() > 1 || !sources.named(text, role).columns.empty())
    return sources.named(text, role);
  bool& has_header = options.headers[sources.hints(role).text.role] = false;
  const std::unique_ptr<Rows> rows = sources.named(text, role).open();
  const size_t width = rows->next() ? rows->shape().width : 0;
  for (size_t column = 0; column < width; ++column)
    has_header |= std::ranges::count(names, lowercase(text_of(rows->cell(column)))) > 0;
  return sources.named(text, role);
}

/// A table of floats spells the id 7 as 7.0.
std::string listed_id(const Rows& rows, size_t column) {
  const Cell cell = rows.cell(column);
  const auto whole = std::holds_alternative<double>(cell) ? whole_number_in(cell) : std::nullopt;
  std::string id = whole ? std::to_string(*whole) : text_of(cell);
  if (id.empty()) rows.refuse(strf("column {} has no id", rows.describe_column(column)));
  return id;
}

/// No description says how the list's dates are written.
graph::Time listed_time(const Rows& rows, DateColumn& times) {
  try {
    return times.read_time(rows);
  } catch (const Error&) {
    rows.refuse(
        "its time is missing, or cannot be read in just one way; write it as 2025-01-31 23:59:59");
  }
}

}  // namespace

std::string list_ids(const std::string& table, std::span<const std::string> node_types,
                     const std::string& id_column) {
  const std::vector<std::string> names = id_names(node_types[0], id_column);
  Workspace workspace(fs::temp_directory_path(), gib);
  InputOptions options;
  const TableSource source = open_listing(table, node_types, names, options, workspace);
  const std::unique_ptr<Rows> rows = source.open();
  if (rows->shape().width == 0) fail("{} lists nothing", table);
  const ListedColumns columns = choose_listed_columns(source, *rows, node_types, names);
  std::optional<DateColumn> times;
  if (columns.time) times.emplace(source, *columns.time, "");

  std::string bytes;
  for (uint64_t count = 1; rows->next(); ++count) {
    if (count > most_listed_rows)
      rows->refuse(strf("a list has at most {} rows; predict for all, or in pieces",
                        format_count(most_listed_rows)));
    const std::string where = rows->where();
    const std::array ids{listed_id(*rows, columns.ends[0]),
                         columns.ends.size() > 1 ? listed_id(*rows, columns.ends[1]) : ""};
    graph::ListedIds{
        .line = parse_number<uint64_t>(where.substr(where.find_last_of(": ") + 1)).value_or(count),
        .time = times ? listed_time(*rows, *times) : graph::timeless,
        .ids = {ids[0], ids[1]}}
        .append_to(bytes);
  }
  if (bytes.empty()) fail("{} lists nothing", table);
  return bytes;
}

}  // namespace drover::prepare
