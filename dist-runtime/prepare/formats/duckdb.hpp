// DuckDB, which reads and writes Parquet for Drover.
#pragma once

#include <duckdb.h>

#include <functional>
#include <string>
#include <vector>

namespace drover::prepare {

/// Owns one of DuckDB's objects.
template <class Handle, void (*Destroy)(Handle*)>
struct Owned {
  Owned() = default;
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;
  ~Owned() { Destroy(&handle); }

  Handle handle{};
};

/// A database in memory, with one thread, no extensions and no temporary files.
class DuckDb {
 public:
  /// `refuse` gets DuckDB's message for any failure, and must throw.
  DuckDb(uint64_t memory, std::function<void(const std::string&)> refuse);

  /// The rows of the answer as text, in which a null is empty.
  std::vector<std::vector<std::string>> query(const std::string& sql) const;
  duckdb_connection connection() const { return connection_.handle; }

 private:
  std::function<void(const std::string&)> refuse_;
  Owned<duckdb_database, duckdb_close> database_;
  Owned<duckdb_connection, duckdb_disconnect> connection_;
};

}  // namespace drover::prepare
