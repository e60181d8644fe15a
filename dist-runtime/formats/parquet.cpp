#include "dist-runtime/formats/parquet.hpp"

#include <duckdb.h>

#include "base/error.hpp"
#include "base/text.hpp"

namespace drover {
namespace {

/// Owns one of DuckDB's objects.
template <class Handle, void (*Destroy)(Handle*)>
struct Owned {
  Owned() = default;
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;
  ~Owned() { Destroy(&handle); }
  Handle handle{};
};

using Result = Owned<duckdb_result, duckdb_destroy_result>;

/// What every column is cast to.
enum class Storage { integer, real, text, reals };

Storage storage_of(std::string_view type) {
  const auto is_real = [](std::string_view name) {
    return name == "FLOAT" || name == "DOUBLE" || name.starts_with("DECIMAL");
  };
  const auto is_integer = [](std::string_view name) {
    return name == "BOOLEAN" || name == "BIGINT" || name.ends_with("INTEGER") ||
           name.ends_with("SMALLINT") || name.ends_with("TINYINT");
  };
  const std::string_view element = type.substr(0, type.find('['));
  if (element.size() == type.size()) {
    return is_integer(type) ? Storage::integer : is_real(type) ? Storage::real : Storage::text;
  }
  const bool flat = type.rfind('[') == element.size();
  return flat && (is_integer(element) || is_real(element)) ? Storage::reals : Storage::text;
}

/// One column of the current chunk.
struct Vector {
  explicit Vector(duckdb_vector vector = nullptr) {
    if (vector == nullptr) return;
    data = duckdb_vector_get_data(vector);
    validity = duckdb_vector_get_validity(vector);
  }
  bool has(uint64_t row) const {
    return validity == nullptr || (validity[row / 64] >> (row % 64) & 1) != 0;
  }
  template <class Value>
  const Value& at(uint64_t row) const {
    return static_cast<const Value*>(data)[row];
  }

  const void* data = nullptr;
  const uint64_t* validity = nullptr;
};

class ParquetRows final : public Rows {
 public:
  ParquetRows(Region file, const Workspace& workspace)
      : file_(std::move(file)),
        workspace_(workspace),
        // Through the descriptor, so that no name is taken for a pattern, an address or SQL.
        path_(strf("/proc/self/fd/{}", file_.file->get())) {
    connect();
    start(read_schema());
    const bool any = fetch();
    for (size_t at = 0; at < columns_.size(); ++at) {
      Column& column = columns_[at];
      for (uint64_t row = 0; column.storage == Storage::reals && row < chunk_rows_; ++row) {
        if (!column.values.has(row) || column.values.at<duckdb_list_entry>(row).length == 0)
          continue;
        column.length = column.values.at<duckdb_list_entry>(row).length;
        break;
      }
      if (places_.size() + column.length > max_columns) {
        refuse(strf("it has more than {} columns", format_count(max_columns)));
      }
      for (size_t element = 0; element < column.length; ++element) {
        places_.emplace_back(at, element);
        shape_.names.push_back(column.name);
      }
    }
    shape_.width = any ? places_.size() : 0;
  }

  bool next() override {
    if (row_ > 0 && ++at_ >= chunk_rows_) fetch();
    if (chunk_rows_ == 0) return false;
    ++row_;
    return true;
  }

  Cell cell(size_t number) const override {
    const Column& column = columns_[places_[number].first];
    if (!column.values.has(at_)) return {};
    if (column.storage == Storage::integer) return column.values.at<int64_t>(at_);
    if (column.storage == Storage::real) return column.values.at<double>(at_);
    if (column.storage == Storage::reals) {
      const auto [offset, length] = column.values.at<duckdb_list_entry>(at_);
      if (length == 0) return {};
      if (length != column.length) {
        refuse(strf("its list {} has {}, and the first has {}", in_quotes(column.name),
                    counted(length, "value"), column.length));
      }
      const uint64_t at = offset + places_[number].second;
      return column.elements.has(at) ? Cell(column.elements.at<double>(at)) : Cell();
    }
    const auto& text = column.values.at<duckdb_string_t>(at_).value;
    const size_t length = text.inlined.length;
    if (length == 0) return {};
    return std::string_view(
        length <= sizeof text.inlined.inlined ? text.inlined.inlined : text.pointer.ptr, length);
  }

  std::string where() const override {
    return row_ == 0 ? file_.name : strf("{}: row {}", file_.name, row_);
  }

 private:
  struct Column {
    std::string name;
    Storage storage = Storage::text;
    size_t length = 1;
    Vector values{};
    Vector elements{};
  };

  [[noreturn]] void unreadable(const char* why) const {
    std::string reason = why != nullptr ? why : "DuckDB did not start";
    if (const size_t at = reason.find(path_); at != std::string::npos) {
      reason.replace(at, path_.size(), file_.name);
    }
    refuse(strf("the Parquet file is cut short, damaged or too large to read ({})",
                reason.substr(0, reason.find('\n'))));
  }

  void connect() {
    Owned<duckdb_config, duckdb_destroy_config> config;
    duckdb_create_config(&config.handle);
    const std::string memory = strf("{}MB", std::max<uint64_t>(workspace_.memory() / mib / 2, 64));
    for (const auto& [key, value] : {std::pair("threads", "1"),
                                     {"memory_limit", memory.c_str()},
                                     {"temp_directory", ""},
                                     {"autoinstall_known_extensions", "false"},
                                     {"autoload_known_extensions", "false"}}) {
      duckdb_set_config(config.handle, key, value);
    }
    if (duckdb_open_ext(nullptr, &database_.handle, config.handle, nullptr) != DuckDBSuccess ||
        duckdb_connect(database_.handle, &connection_.handle) != DuckDBSuccess) {
      unreadable(nullptr);
    }
  }

  void query(const std::string& sql, Result& result) const {
    if (duckdb_query(connection_.handle, sql.c_str(), &result.handle) != DuckDBSuccess) {
      unreadable(duckdb_result_error(&result.handle));
    }
  }

  /// Returns the query that reads the columns.
  std::string read_schema() {
    const std::string table = strf("FROM read_parquet('{}', binary_as_string = true)", path_);
    Result count;
    query("SELECT count(*) " + table, count);
    shape_.rows = duckdb_value_uint64(&count.handle, 0, 0);

    Result schema;
    query("DESCRIBE SELECT * " + table, schema);
    const auto text = [&](idx_t column, idx_t row) {
      const std::unique_ptr<char, void (*)(void*)> held(
          duckdb_value_varchar(&schema.handle, column, row), duckdb_free);
      return std::string(held ? held.get() : "");
    };
    constexpr std::array casts{"BIGINT", "DOUBLE", "VARCHAR", "DOUBLE[]"};
    std::vector<std::string> selected;
    for (idx_t row = 0; row < duckdb_row_count(&schema.handle); ++row) {
      columns_.push_back({.name = text(0, row), .storage = storage_of(text(1, row))});
      selected.push_back(
          strf("CAST(#{} AS {})", row + 1, casts.at(static_cast<size_t>(columns_.back().storage))));
    }
    return strf("SELECT {} {}", join(selected, ", "), table);
  }

  void start(const std::string& sql) {
    if (duckdb_prepare(connection_.handle, sql.c_str(), &statement_.handle) != DuckDBSuccess) {
      unreadable(duckdb_prepare_error(statement_.handle));
    }
    if (duckdb_execute_prepared_streaming(statement_.handle, &result_.handle) != DuckDBSuccess) {
      unreadable(duckdb_result_error(&result_.handle));
    }
  }

  bool fetch() {
    duckdb_destroy_data_chunk(&chunk_.handle);
    chunk_.handle = row_ < shape_.rows ? duckdb_stream_fetch_chunk(result_.handle) : nullptr;
    chunk_rows_ = duckdb_data_chunk_get_size(chunk_.handle);
    at_ = 0;
    // A stream that fails just ends.
    if (chunk_rows_ == 0 && row_ < shape_.rows) unreadable("its rows end early");
    for (size_t at = 0; at < columns_.size() && chunk_rows_ > 0; ++at) {
      duckdb_vector vector = duckdb_data_chunk_get_vector(chunk_.handle, at);
      columns_[at].values = Vector(vector);
      if (columns_[at].storage == Storage::reals) {
        columns_[at].elements = Vector(duckdb_list_vector_get_child(vector));
      }
    }
    workspace_.progress("reading " + file_.name, row_, shape_.rows.value_or(0));
    return chunk_rows_ > 0;
  }

  Region file_;
  const Workspace& workspace_;
  std::string path_;
  Owned<duckdb_database, duckdb_close> database_;
  Owned<duckdb_connection, duckdb_disconnect> connection_;
  Owned<duckdb_prepared_statement, duckdb_destroy_prepare> statement_;
  Result result_;
  Owned<duckdb_data_chunk, duckdb_destroy_data_chunk> chunk_;
  std::vector<Column> columns_;
  std::vector<std::pair<size_t, size_t>> places_;  ///< A column, and an element of its list.
  uint64_t chunk_rows_ = 0;
  uint64_t at_ = 0;
  uint64_t row_ = 0;
};

}  // namespace

std::unique_ptr<Rows> open_parquet(Region file, const Workspace& workspace) {
  return std::make_unique<ParquetRows>(std::move(file), workspace);
}

}  // namespace drover
