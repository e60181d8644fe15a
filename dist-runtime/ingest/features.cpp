#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"
#include "dist-runtime/ingest/columns.hpp"
#include "dist-runtime/ingest/readers.hpp"

namespace drover {
namespace {

constexpr size_t max_features = 1 << 20;

/// Turns a table's rows into rows of floats.
class FeatureReader {
 public:
  FeatureReader(const Source& table, std::vector<size_t> columns, bool zero_missing)
      : rows_(table.open()),
        columns_(std::move(columns)),
        whole_(columns_.size() == rows_->shape().width && std::ranges::is_sorted(columns_)),
        zero_missing_(zero_missing),
        row_(columns_.size()) {}

  const Rows& rows() const { return *rows_; }
  uint64_t zeroed() const { return zeroed_; }

  /// Empty at the end.
  std::span<const float> next() {
    if (!rows_->next()) return {};
    if (const auto stored = rows_->floats(); whole_ && !stored.empty()) {
      uint32_t odd = 0;  // No early exit, so that the loop vectorises.
      for (const float value : stored)
        odd |= (~std::bit_cast<uint32_t>(value) & 0x7f800000) == 0 ? 1 : 0;
      if (odd == 0) return stored;
    }
    for (size_t at = 0; at < row_.size(); ++at) {
      const Cell cell = rows_->cell(columns_[at]);
      row_[at] = static_cast<float>(number_in(cell).value_or(NAN));
      if (!std::isfinite(row_[at])) row_[at] = mend(cell, columns_[at]);
    }
    return row_;
  }

 private:
  float mend(const Cell& cell, size_t column) {
    const std::string text = text_of(cell);
    if (lowercase(text) == "true") return 1;
    if (lowercase(text) == "false") return 0;
    if (is_missing(cell) && zero_missing_) {
      ++zeroed_;
      return 0;
    }
    rows_->refuse(strf("the feature in column {} is {}{}", rows_->describe_column(column),
                       text.empty() ? "missing" : in_quotes(text),
                       is_missing(cell)  ? "; --missing-features zero takes such values for 0"
                       : number_in(cell) ? ", which is not a finite 32-bit number"
                       : contains(text, ",")
                           ? "; write numbers with a decimal point, and nothing between thousands"
                           : ", which is not a number; FILE:COLUMN,COLUMN names the features"));
  }

  std::unique_ptr<Rows> rows_;
  std::vector<size_t> columns_;
  bool whole_;
  bool zero_missing_;
  std::vector<float> row_;
  uint64_t zeroed_ = 0;
};

FeatureStream stream_of(const Roll& roll, const Source& table, std::vector<size_t> columns) {
  return
      [table, columns = std::move(columns), count = roll.settled_count(),
       zero_missing = roll.zero_missing_features, &workspace = roll.workspace](const auto& take) {
        FeatureReader reader(table, columns, zero_missing);
        uint32_t node = 0;
        for (std::span<const float> row; !(row = reader.next()).empty(); ++node) {
          if (node == count) {
            reader.rows().refuse(strf("there are more rows than the {}", counted(count, "node")));
          }
          take(row);
        }
        if (node < count) {
          reader.rows().refuse(strf("the file ends after {}, and there are {}",
                                    counted(node, "row"), counted(count, "node")));
        }
        if (reader.zeroed() > 0) {
          workspace.note("features", strf("zeros for {} missing in {}",
                                          counted(reader.zeroed(), "value"), table.name));
        }
      };
}

/// Those that the user names, or else all but the ids and the labels.
std::vector<size_t> choose_columns(const Roll& roll, const Source& table, const Rows& rows,
                                   std::optional<size_t> id) {
  if (!table.columns.empty()) return find_columns(rows, table.columns);
  std::vector<size_t> taken;
  std::error_code unknown;
  if (const auto& labels = roll.files.labels;
      labels && (labels->name == table.name || fs::equivalent(labels->name, table.name, unknown))) {
    taken = choose_label_columns(*labels, rows, id, roll.files.label_kind);
  }
  if (id) taken.push_back(*id);
  return other_columns(rows, taken);
}

void add_feature_set(Roll& roll, const std::string& name, const Source& table) {
  const auto rows = table.open();
  const TableShape& shape = rows->shape();
  if (shape.width == 0) rows->refuse("the file has no rows");
  std::optional<size_t> id;
  if (!table.by_position && !shape.is_array && roll.files.id_column != no_id_column) {
    id = choose_id_column(table, *rows, roll.files.id_column, nullptr);
  }
  std::vector<size_t> columns = choose_columns(roll, table, *rows, id);
  if (columns.empty() || columns.size() > max_features) {
    rows->refuse(strf("it has {}, and a node may have from 1 to {}",
                      counted(columns.size(), "feature"), format_count(max_features)));
  }
  // A fault that every row has is better found now than after the graph is cut.
  FeatureReader(table, columns, roll.zero_missing_features).next();

  if (id) {
    while (rows->next()) roll.enrol(*rows, *id);
    roll.settle_by_features(table.name);
  } else {
    if (roll.files.count) roll.settle(*roll.files.count);
    if (shape.rows || !roll.settled())
      roll.settle({.count = count_rows(table), .origin = table.name});
  }
  roll.workspace.note(
      "features", strf("{}{}: {}", roll.prefix(), table.name,
                       id ? strf("ids in column {}, and values in {}", rows->describe_column(*id),
                                 describe_columns(*rows, columns))
                          : "a row for each node, in order"));
  roll.nodes.type.features.push_back({.name = name, .width = columns.size()});
  roll.nodes.features.push_back(stream_of(roll, table, std::move(columns)));
}

}  // namespace

uint64_t count_rows(const Source& table) {
  const auto rows = table.open();
  if (const auto known = rows->shape().rows) return *known;
  uint64_t count = 0;
  while (rows->next()) ++count;
  return count;
}

void find_features(Roll& roll) {
  for (const auto& [name, table] : roll.files.features) add_feature_set(roll, name, table);
  if (roll.files.count) roll.settle(*roll.files.count);
}

}  // namespace drover
