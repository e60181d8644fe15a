#include "dist-runtime/prepare/cli/rows_to_parquet.hpp"

#include <fcntl.h>

#include <cstring>

#include "base/json.hpp"
#include "base/mapping.hpp"
#include "base/text.hpp"
#include "dist-runtime/prepare/cli/to_parquet.hpp"

namespace drover::prepare {
namespace {

/// Takes so many bytes off the front.
std::string_view take(std::string_view& bytes, uint64_t count) {
  if (count > bytes.size()) fail("the file is cut short");
  return std::exchange(bytes, bytes.substr(count)).substr(0, count);
}

template <class Value>
Value take_value(std::string_view& bytes) {
  Value value;
  const std::string_view taken = take(bytes, sizeof value);
  std::memcpy(&value, taken.data(), taken.size());
  return value;
}

template <class Value>
void print_value(std::string_view& bytes, std::string& line) {
  std::format_to(std::back_inserter(line), "{}", take_value<Value>(bytes));
}

struct ValueType {
  std::string_view name;
  std::string_view sql;
  size_t size;
  void (*print)(std::string_view&, std::string&);
};

constexpr std::array value_types{ValueType{"text", "VARCHAR", 8, nullptr},
                                 ValueType{"boolean", "BOOLEAN", 1, print_value<uint8_t>},
                                 ValueType{"i64", "BIGINT", 8, print_value<int64_t>},
                                 ValueType{"f32", "FLOAT", 4, print_value<float>},
                                 ValueType{"f64", "DOUBLE", 8, print_value<double>}};

std::string describe(std::span<const CsvColumn> columns) {
  std::vector<std::string> all;
  for (const auto& [name, type] : columns) all.push_back(strf("{} {}", printable(name), type));
  return strf("({})", join(all, ", "));
}

/// A column of one chunk, whose rows are taken in order.
class Column {
 public:
  Column(const Json& described, uint64_t rows, std::string_view& bytes)
      : name_(described.at("name")),
        type_(std::ranges::find(value_types, described.at("type").get<std::string>(),
                                &ValueType::name)) {
    if (type_ == value_types.end()) fail("a column has an unknown type");
    get_field(described, "width", width_);
    values_ = take(bytes, rows * width_.value_or(1) * type_->size);
    uint64_t letters = 0;
    for (std::string_view lengths = values_; type_->print == nullptr && !lengths.empty();)
      letters += take_value<uint64_t>(lengths);
    text_ = take(bytes, letters);
  }

  CsvColumn heading() const { return {name_, strf("{}{}", type_->sql, width_ ? "[]" : "")}; }

  void print_next(std::string& line) {
    line += width_ ? "\"[" : "\"";
    if (type_->print == nullptr) {
      for (const char letter : take(text_, take_value<uint64_t>(values_)))
        line.append(letter == '"' ? 2 : 1, letter);
    } else {
      for (uint64_t at = 0; at < width_.value_or(1); ++at) {
        if (at > 0) line += ',';
        type_->print(values_, line);
      }
    }
    line += width_ ? "]\"" : "\"";
  }

 private:
  std::string name_;
  const ValueType* type_;
  std::optional<uint64_t> width_;
  std::string_view values_;
  std::string_view text_;
};

}  // namespace

void rows_to_parquet(const fs::path& file) {
  const Mapping mapping(open_file(file, O_RDONLY).get(), Mapping::Access::read, file.native());
  std::string_view bytes(reinterpret_cast<const char*>(mapping.bytes().data()),
                         mapping.bytes().size());
  const fs::path csv = fs::path(file).replace_extension(".rows-csv");
  AtomicFile out(csv);
  CsvLayout layout{.has_header = false};
  std::string text;
  while (!bytes.empty()) {
    const Json chunk = Json::parse(take(bytes, bytes.find('\n') + 1));
    const uint64_t rows = chunk.at("rows");
    std::vector<Column> columns;
    std::vector<CsvColumn> headings;
    for (const Json& column : chunk.at("columns"))
      headings.push_back(columns.emplace_back(column, rows, bytes).heading());
    if (layout.columns.empty()) layout.columns = headings;
    if (headings != layout.columns)
      fail("one rank wrote {} to {}, and another {}", describe(layout.columns),
           in_quotes(file.stem().native()), describe(headings));
    for (uint64_t row = 0; row < rows; ++row) {
      const size_t start = text.size();
      for (Column& column : columns) {
        column.print_next(text);
        text += &column == &columns.back() ? '\n' : ',';
      }
      layout.longest_line = std::max(layout.longest_line, text.size() - start);
      if (text.size() >= mib) out.write(std::exchange(text, {}));
    }
  }
  out.write(text);
  out.commit(Durability::cached);
  csv_to_parquet(csv, layout);
  fs::remove(file);
}

}  // namespace drover::prepare
