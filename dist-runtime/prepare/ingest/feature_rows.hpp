#pragma once

#include "dist-runtime/prepare/ingest/description.hpp"

namespace drover::prepare {

/// The numbers, as text, of a field such as "1,0,1" or "[0.5 2]".
std::vector<std::string_view> vector_elements(std::string_view text);

/// Turns a table's rows into rows of floats. A field of text may hold a whole vector, as "1,0,1"
/// and "[0.5 2]" do.
class FeatureRows {
 public:
  struct Column {
    size_t number = 0;
    size_t width = 1;
  };

  /// Pairs each column with the width that the first rows show.
  static std::vector<Column> measure(const TableSource& table, std::span<const size_t> columns);

  FeatureRows(const TableSource& table, std::vector<Column> columns, bool zero_missing);

  const Rows& rows() const { return *rows_; }
  /// How many missing values have been read as 0.
  uint64_t zeroed() const { return zeroed_; }
  /// The next row; empty at the end.
  std::span<const float> next();

 private:
  float read(const Cell& cell, size_t column);
  void read_vector(const Cell& cell, Column column, float* out);

  std::unique_ptr<Rows> rows_;
  std::vector<Column> columns_;
  bool whole_;
  bool zero_missing_;
  std::vector<float> row_;
  uint64_t zeroed_ = 0;
};

}  // namespace drover::prepare
