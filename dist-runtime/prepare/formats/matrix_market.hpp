#pragma once

#include "dist-runtime/prepare/formats/fields.hpp"
#include "dist-runtime/prepare/formats/rows.hpp"

namespace drover::prepare {

/// Whether the text begins with the banner. Network Repository writes that with one "%".
bool has_matrix_market_banner(std::string_view text);

/// The (row, column) pairs of a Matrix Market file, from 1. Where the file holds one triangle of a
/// symmetric matrix, each entry off the diagonal is followed by its mirror image.
class MatrixMarket final : public Rows {
 public:
  explicit MatrixMarket(std::unique_ptr<Bytes> text);

  uint64_t matrix_rows() const { return size_[0]; }
  uint64_t matrix_columns() const { return size_[1]; }
  bool has_values() const { return fields_per_entry_ > 2; }

  /// Whether its rows and its columns are different things, by their numbers or by its comments.
  bool is_bipartite() const { return size_[0] != size_[1] || (bipartite_ && !symmetric_); }

  bool next() override;
  Cell cell(size_t column) const override { return entry_.at(column); }
  std::string where() const override { return fields_.where(); }

 private:
  void read_banner(std::string_view banner);

  Fields fields_;
  size_t fields_per_entry_ = 0;  ///< 0 until the banner is read.
  bool symmetric_ = false;
  bool bipartite_ = false;
  std::array<uint64_t, 3> size_{};  ///< Rows, columns and entries.
  uint64_t entries_ = 0;
  std::array<int64_t, 2> entry_{};
  bool mirror_next_ = false;
};

}  // namespace drover::prepare
