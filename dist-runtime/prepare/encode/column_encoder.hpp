// The ways in which a column becomes features. Trained models depend on what each encoder makes of
// its stored parameters, so a different encoding needs a new kind.
#pragma once

#include "dist-runtime/prepare/ingest/description.hpp"

namespace drover::prepare {

/// Where an encoder finds its values.
struct EncoderInput {
  const TableSource& table;
  /// Several for a list in Parquet. None for a label that the table lacks.
  std::vector<size_t> columns;
  std::string date_format;
};

/// Is shown the training rows and then fitted, or is given a model's parameters. Then it encodes.
class ColumnEncoder {
 public:
  virtual ~ColumnEncoder() = default;

  virtual void observe(const Rows& rows) = 0;
  /// The parameters that suit the observed rows, without their `kind`.
  virtual graph::Encoder fit() const = 0;
  /// Returns the number of features, or 0 if these are not parameters of its kind.
  virtual size_t use(const graph::Encoder& parameters) = 0;
  /// `features` are zeros.
  virtual void encode(const Rows& rows, std::span<float> features) = 0;

  /// What most of the encoded values are, if that is unlike the training rows. Otherwise empty.
  std::string_view oddity() const { return 2 * odd_values_ > all_values_ ? oddity_ : ""; }

 protected:
  /// Counts an encoded value. `oddity` completes "most values are", and is empty for a usual one.
  void count_value(std::string_view oddity) {
    ++all_values_;
    if (oddity.empty()) return;
    ++odd_values_;
    oddity_ = oddity;
  }

 private:
  uint64_t all_values_ = 0;
  uint64_t odd_values_ = 0;
  std::string_view oddity_;
};

inline Cell first_cell(const Rows& rows, std::span<const size_t> columns) {
  return columns.empty() ? Cell() : rows.cell(columns[0]);
}

std::unique_ptr<ColumnEncoder> make_number_encoder(const EncoderInput& input);
std::unique_ptr<ColumnEncoder> make_date_encoder(const EncoderInput& input);
std::unique_ptr<ColumnEncoder> make_vector_encoder(const EncoderInput& input);
std::unique_ptr<ColumnEncoder> make_category_encoder(const EncoderInput& input);
std::unique_ptr<ColumnEncoder> make_categories_encoder(const EncoderInput& input);
std::unique_ptr<ColumnEncoder> make_text_encoder(const EncoderInput& input);

}  // namespace drover::prepare
