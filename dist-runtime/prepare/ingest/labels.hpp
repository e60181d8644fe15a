// Reading labels, of nodes or of edges.
#pragma once

#include <cmath>

#include "dist-runtime/prepare/ingest/description.hpp"

namespace drover::prepare {

/// Reads labels that are quantities, or several to a row.
class LabelValues {
 public:
  LabelValues(const LabelOptions& options, std::vector<size_t> columns);

  /// NaN for none. Valid until the next call.
  std::span<const float> read(const Rows& rows);
  /// Refuses quantities that 32 bits have blurred. The columns keep their names, if those are
  /// distinct.
  graph::LabelSet finish(const TableSource& table, const Rows& rows) const;

 private:
  /// What 32 bits make of one column's quantities.
  struct Rounding {
    double least = INFINITY;
    double most = -INFINITY;
    double worst = 0;

    void add(double exact);
    bool matters() const { return most > least && worst > (most - least) / 200; }
  };

  const LabelOptions& options_;
  std::vector<size_t> columns_;
  bool binary_;
  std::vector<Rounding> roundings_;
  std::vector<float> values_;
};

}  // namespace drover::prepare
