#pragma once

#include "dist-runtime/prepare/encode/column_encoder.hpp"

namespace drover::prepare {

/// The kinds of column, as a description names them.
std::vector<std::string> encoder_kinds();

/// Turns the rows of a table into features, by the kinds that a description gives its columns.
class TableEncoder {
 public:
  /// Refuses a column that the table lacks.
  TableEncoder(const TableSource& table, const ColumnRoles& roles);

  /// Reads the table, which has `count` rows. `is_training` is called once for each, in order.
  void fit(uint64_t count, const std::function<bool()>& is_training);
  /// Takes a model's encoders, in its order. `owner` names the type in messages.
  void adopt(std::span<const graph::FeatureColumn> columns, const std::string& owner);

  const graph::FeatureSet& features() const { return set_; }
  /// The columns, with their kinds and widths.
  std::string describe() const;
  /// Reads the table, and gives `take` each row's features. Warns of a column whose values a
  /// model's encoder is not made for.
  void encode(uint64_t count, Workspace& workspace,
              const std::function<void(std::span<const float>)>& take) const;

 private:
  struct Column {
    FeatureRole role;
    bool is_label = false;
    std::unique_ptr<ColumnEncoder> encoder;
  };

  void for_each_row(uint64_t count, const std::function<void(const Rows&)>& visit) const;
  void add(const Column& column, const graph::Encoder& parameters);

  TableSource table_;
  std::vector<Column> columns_;
  bool is_adopted_ = false;
  graph::FeatureSet set_{.name = "features"};
};

}  // namespace drover::prepare
