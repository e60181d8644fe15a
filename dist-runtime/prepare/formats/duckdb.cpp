#include "dist-runtime/prepare/formats/duckdb.hpp"

#include <memory>

#include "base/format.hpp"
#include "base/units.hpp"

namespace drover::prepare {

DuckDb::DuckDb(uint64_t memory, std::function<void(const std::string&)> refuse)
    : refuse_(std::move(refuse)) {
  Owned<duckdb_config, duckdb_destroy_config> config;
  duckdb_create_config(&config.handle);
  const std::string limit = strf("{}MB", std::max<uint64_t>(memory / mib, 64));
  for (const auto& [key, value] : {std::pair("threads", "1"),
                                   {"memory_limit", limit.c_str()},
                                   {"temp_directory", ""},
                                   {"autoinstall_known_extensions", "false"},
                                   {"autoload_known_extensions", "false"}}) {
    duckdb_set_config(config.handle, key, value);
  }
  if (duckdb_open_ext(nullptr, &database_.handle, config.handle, nullptr) != DuckDBSuccess ||
      duckdb_connect(database_.handle, &connection_.handle) != DuckDBSuccess) {
    refuse_("DuckDB did not start");
  }
}

std::vector<std::vector<std::string>> DuckDb::query(const std::string& sql) const {
  Owned<duckdb_result, duckdb_destroy_result> result;
  if (duckdb_query(connection_.handle, sql.c_str(), &result.handle) != DuckDBSuccess) {
    refuse_(duckdb_result_error(&result.handle));
  }
  std::vector<std::vector<std::string>> rows(duckdb_row_count(&result.handle));
  for (idx_t row = 0; row < rows.size(); ++row) {
    for (idx_t column = 0; column < duckdb_column_count(&result.handle); ++column) {
      const std::unique_ptr<char, void (*)(void*)> held(
          duckdb_value_varchar(&result.handle, column, row), duckdb_free);
      rows[row].emplace_back(held ? held.get() : "");
    }
  }
  return rows;
}

}  // namespace drover::prepare
