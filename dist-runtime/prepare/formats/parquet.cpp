#include "dist-runtime/prepare/formats/parquet.hpp"

#include <nlohmann/json.hpp>

#include <cstring>
#include <ranges>

#include "base/error.hpp"
#include "base/text.hpp"
#include "dist-runtime/prepare/formats/column_names.hpp"
#include "dist-runtime/prepare/formats/duckdb.hpp"

namespace drover::prepare {
namespace {

/// What a column is cast to.
enum class Storage {
  integer,
  real,
  text,
  reals,
  half,  ///< A 16-bit float, which DuckDB knows only as two bytes.
  halves,
  spark_vector,  ///< As reals: whether it is dense, its size, any indices, and the values.
};

Storage storage_of(std::string_view type, bool half) {
  const auto is_real = [](std::string_view name) {
    return name == "FLOAT" || name == "DOUBLE" || name.starts_with("DECIMAL");
  };
  const auto is_integer = [](std::string_view name) {
    return name == "BOOLEAN" || name == "BIGINT" || name.ends_with("INTEGER") ||
           name.ends_with("SMALLINT") || name.ends_with("TINYINT");
  };
  if (type == R"sql(STRUCT("type" TINYINT, size INTEGER, indices INTEGER[], "values" DOUBLE[]))sql")
    return Storage::spark_vector;
  if (half && type == "BLOB") return Storage::half;
  if (half && type == "BLOB[]") return Storage::halves;
  // Databases export their ids so, and a double would round them.
  if (type.starts_with("DECIMAL") && type.ends_with(",0)")) return Storage::text;
  const std::string_view element = type.substr(0, type.find('['));
  if (element.size() == type.size()) {
    return is_integer(type) ? Storage::integer : is_real(type) ? Storage::real : Storage::text;
  }
  const bool flat = type.rfind('[') == element.size();
  return flat && (is_integer(element) || is_real(element)) ? Storage::reals : Storage::text;
}

/// The SQL that reads a column, by its number from 1.
std::string expression_for(Storage storage, std::string_view type, size_t number) {
  if (storage == Storage::half || storage == Storage::halves) return strf("#{}", number);
  if (storage == Storage::spark_vector) {
    return strf(
        "list_concat(list_concat([(#{0}).type::DOUBLE, coalesce((#{0}).size, len((#{0}).values))], "
        "(#{0}).indices::DOUBLE[]), (#{0}).values)",
        number);
  }
  if (type == "BLOB") return strf("decode(#{})", number);
  constexpr std::array casts{"BIGINT", "DOUBLE", "VARCHAR", "DOUBLE[]"};
  return strf("CAST(#{} AS {})", number, casts.at(static_cast<size_t>(storage)));
}

double half_in(const duckdb_string_t& bytes) {
  uint16_t bits = 0;
  std::memcpy(&bits, bytes.value.inlined.inlined, sizeof bits);
  return from_half(bits);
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
  ParquetRows(Region file, std::span<const std::string> ragged_columns, const Workspace& workspace)
      : file_(std::move(file)),
        workspace_(workspace),
        // Through the descriptor, so that no name is taken for a pattern, an address or SQL.
        path_(strf("/proc/self/fd/{}", file_.file->get())),
        database_(workspace.memory() / 2, [this](const std::string& why) { unreadable(why); }) {
    const std::string query = read_schema(ragged_columns);
    // Any other query would end the stream of rows.
    const auto pandas = database_.query(strf(
        "SELECT decode(value) FROM parquet_kv_metadata('{}') WHERE key = 'pandas'::BLOB", path_));
    start(query);
    const bool any = fetch();
    for (size_t at = 0; at < columns_.size(); ++at) {
      Column& column = columns_[at];
      for (uint64_t row = 0; column.is_list() && row < chunk_rows_; ++row) {
        if (column.length_at(row) == 0) continue;
        column.length = column.length_at(row);
        break;
      }
      if (column.length > max_columns - places_.size()) {
        refuse(strf("it has more than {} columns", format_count(max_columns)));
      }
      for (size_t element = 0; element < column.length; ++element) {
        places_.emplace_back(at, element);
        shape_.names.push_back(column.name);
      }
    }
    if (!pandas.empty()) find_pandas_index(pandas[0].at(0));
    shape_.width = any ? shape_.names.size() : 0;
  }

  bool next() override {
    if (row_ > 0 && ++at_ >= chunk_rows_) fetch();
    if (chunk_rows_ == 0) return false;
    ++row_;
    return true;
  }

  Cell cell(size_t number) const override {
    if (number == places_.size())
      return static_cast<int64_t>(range_start_ + (row_ - 1) * range_step_);
    const Column& column = columns_[places_[number].first];
    if (!column.values.has(at_)) return {};
    if (column.storage == Storage::integer) return column.values.at<int64_t>(at_);
    if (column.storage == Storage::real) return column.values.at<double>(at_);
    if (column.storage == Storage::half) return half_in(column.values.at<duckdb_string_t>(at_));
    if (column.is_list()) return element(column, places_[number].second);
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

    bool is_list() const {
      return storage == Storage::reals || storage == Storage::halves ||
             storage == Storage::spark_vector;
    }
    size_t length_at(uint64_t row) const {
      if (!values.has(row)) return 0;
      const auto [offset, count] = values.at<duckdb_list_entry>(row);
      if (storage != Storage::spark_vector) return count;
      return count < 2 || !elements.has(offset + 1)
                 ? 0
                 : static_cast<size_t>(std::max(elements.at<double>(offset + 1), 0.0));
    }
  };

  Cell element(const Column& column, size_t number) const {
    const size_t length = column.length_at(at_);
    if (length == 0) return {};
    if (length != column.length) {
      refuse(strf("its list {} has {}, and the first has {}", in_quotes(column.name),
                  counted(length, "value"), column.length));
    }
    const auto [offset, count] = column.values.at<duckdb_list_entry>(at_);
    if (column.storage == Storage::spark_vector) {
      const std::span all(&column.elements.at<double>(offset), count);
      const auto rest = all.subspan(2);
      if (all[0] == 1) return number < rest.size() ? Cell(rest[number]) : Cell();
      const auto indices = rest.first(rest.size() / 2);
      const auto found = std::ranges::equal_range(indices, static_cast<double>(number));
      return found.empty() ? 0.0 : rest[indices.size() + (found.begin() - indices.begin())];
    }
    if (!column.elements.has(offset + number)) return {};
    return column.storage == Storage::reals
               ? column.elements.at<double>(offset + number)
               : half_in(column.elements.at<duckdb_string_t>(offset + number));
  }

  [[noreturn]] void unreadable(std::string reason) const {
    if (const size_t at = reason.find(path_); at != std::string::npos) {
      reason.replace(at, path_.size(), file_.name);
    }
    reason = reason.substr(0, reason.find('\n'));
    if (const size_t at = reason.find("Unsupported"); at != std::string::npos) {
      refuse(
          strf("DuckDB, through which Drover reads Parquet, cannot read this file ({}); save it "
               "again with the writer's defaults",
               reason.substr(at)));
    }
    refuse(strf("the Parquet file is cut short, damaged or too large to read ({})", reason));
  }

  /// Returns the query that reads the columns.
  std::string read_schema(std::span<const std::string> ragged_columns) {
    const std::string table = strf("FROM read_parquet('{}')", path_);
    shape_.rows = parse_number<uint64_t>(database_.query("SELECT count(*) " + table).at(0).at(0));
    // The lengths of the columns of plain bytes, in order.
    const auto blobs =
        database_.query(strf("SELECT type_length FROM parquet_schema('{}') WHERE type LIKE "
                             "'%BYTE_ARRAY' AND converted_type IS NULL AND logical_type IS NULL",
                             path_));
    size_t blob = 0;
    std::vector<std::string> selected;
    for (const auto& row : database_.query("DESCRIBE SELECT * " + table)) {
      const std::string& type = row.at(1);
      const bool half = blob < blobs.size() && blobs[blob].at(0) == "2";
      for (size_t at = type.find("BLOB"); at != std::string::npos; at = type.find("BLOB", at + 1))
        ++blob;
      const bool ragged = storage_of(type, half) == Storage::reals &&
                          std::ranges::count(ragged_columns, column_key(row[0]), column_key) > 0;
      columns_.push_back(
          {.name = row[0], .storage = ragged ? Storage::text : storage_of(type, half)});
      selected.push_back(expression_for(columns_.back().storage, type, columns_.size()));
    }
    return strf("SELECT {} {}", join(selected, ", "), table);
  }

  /// pandas stores an index of evenly spaced numbers only in the file's metadata.
  void find_pandas_index(const std::string& metadata) {
    try {
      const auto indices = nlohmann::json::parse(metadata).at("index_columns");
      if (indices.size() != 1) return;
      const auto& index = indices[0];
      const auto& name = index.is_string() ? index : index.at("name");
      if (!name.is_string() || name.get<std::string>().starts_with("__index_level_")) return;
      const auto column = static_cast<size_t>(
          std::ranges::find(shape_.names, name.get<std::string>()) - shape_.names.begin());
      if (column == shape_.names.size()) {
        range_start_ = index.at("start").get<uint64_t>();
        range_step_ = index.at("step").get<uint64_t>();
        // A shard has the metadata of the whole table.
        if (range_start_ + shape_.rows.value_or(0) * range_step_ -
                index.at("stop").get<uint64_t>() >=
            range_step_)
          return;
        shape_.names.push_back(name);
      }
      shape_.index = column;
    } catch (const nlohmann::json::exception&) {
      return;  // Another program has written it.
    }
  }

  void start(const std::string& sql) {
    if (duckdb_prepare(database_.connection(), sql.c_str(), &statement_.handle) != DuckDBSuccess) {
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
      if (columns_[at].is_list()) {
        columns_[at].elements = Vector(duckdb_list_vector_get_child(vector));
      }
    }
    workspace_.progress("reading " + file_.name, row_, shape_.rows.value_or(0));
    return chunk_rows_ > 0;
  }

  Region file_;
  const Workspace& workspace_;
  std::string path_;
  uint64_t row_ = 0;
  DuckDb database_;
  Owned<duckdb_prepared_statement, duckdb_destroy_prepare> statement_;
  Owned<duckdb_result, duckdb_destroy_result> result_;
  Owned<duckdb_data_chunk, duckdb_destroy_data_chunk> chunk_;
  std::vector<Column> columns_;
  std::vector<std::pair<size_t, size_t>> places_;  ///< A column, and an element of its list.
  uint64_t chunk_rows_ = 0;
  uint64_t at_ = 0;
  uint64_t range_start_ = 0;  ///< Of pandas' index.
  uint64_t range_step_ = 1;
};

}  // namespace

std::unique_ptr<Rows> open_parquet(Region file, std::span<const std::string> ragged_columns,
                                   const Workspace& workspace) {
  return std::make_unique<ParquetRows>(std::move(file), ragged_columns, workspace);
}

}  // namespace drover::prepare
