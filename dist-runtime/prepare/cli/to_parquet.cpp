#include "dist-runtime/prepare/cli/to_parquet.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "dist-runtime/prepare/formats/duckdb.hpp"
#include "dist-runtime/prepare/formats/fields.hpp"

namespace drover::prepare {
namespace {

std::string sql_text(std::string_view text) {
  std::string quoted = "'";
  for (const char letter : text) quoted.append(letter == '\'' ? 2 : 1, letter);
  return quoted + "'";
}

}  // namespace

void to_parquet(const fs::path& csv, std::span<const std::string> types) {
  const Workspace workspace(csv.parent_path(), gib);
  Fields header(open_bytes(csv, workspace), ',');
  if (!header.next()) header.refuse("the file is empty");
  CsvLayout layout{.longest_line = 16 * header.fields().size()};
  for (const std::string_view name : header.fields()) {
    const std::string type =
        layout.columns.size() < types.size() ? types[layout.columns.size()] : "float";
    layout.columns.push_back({std::string(name), type == "text"      ? "VARCHAR"
                                                 : type == "integer" ? "BIGINT"
                                                 : type == "time"    ? "TIMESTAMPTZ"
                                                                     : "FLOAT"});
  }
  csv_to_parquet(csv, layout);
}

void csv_to_parquet(const fs::path& csv, const CsvLayout& layout) {
  std::vector<std::string> columns;
  columns.reserve(layout.columns.size());
  for (const auto& [name, type] : layout.columns)
    columns.push_back(strf("{}: '{}'", sql_text(name), type));
  const fs::path parquet = fs::path(csv).replace_extension(".parquet");
  const Fd in = open_file(csv, O_RDONLY);
  const Fd out = open_file(parquet, O_WRONLY | O_CREAT | O_EXCL);
  const DuckDb database(4 * gib, [&](const std::string& why) {
    fail("cannot write {}: {}", parquet.native(), why.substr(0, why.find("\n\n")));
  });
  // Through the descriptors, so that no name is taken for a pattern or an address.
  database.query(
      strf("COPY (FROM read_csv('/proc/self/fd/{}', auto_detect = false, header = {}, "
           "allow_quoted_nulls = false, delim = "
           "',', quote = '\"', escape = '\"', "
           "max_line_size = {}, columns = {{{}}})) TO '/proc/self/fd/{}' (FORMAT parquet, "
           "USE_TMP_FILE false, ROW_GROUP_SIZE {})",
           in.get(), layout.has_header, std::max<size_t>(2 * mib, 2 * layout.longest_line),
           join(columns, ", "), out.get(),
           std::clamp<size_t>(128 * mib / (layout.longest_line + 1), 2048, 122880)));
  if (fsync(out.get()) != 0) fail_errno("cannot write {}", parquet.native());
  fs::remove(csv);
}

}  // namespace drover::prepare
