// What the values of a table's columns look like.
#pragma once

#include <cmath>

#include "dist-runtime/prepare/ingest/description.hpp"

namespace drover::prepare {

/// The distinct values of a column that have the least hashes. Two such samples show how far their
/// columns overlap, however large those are.
class DistinctSample {
 public:
  void add(std::string_view value);
  /// Exact up to the sample's size, and beyond it an estimate.
  double count() const;
  /// Whether a sampled value came twice.
  bool has_repeats() const { return has_repeats_; }
  /// The share of these values that `other` has too; none if the samples do not show that.
  std::optional<double> share_in(const DistinctSample& other) const;

 private:
  std::set<uint64_t> hashes_;
  uint64_t limit_ = UINT64_MAX;  ///< Every value whose hash is at most this is in the sample.
  bool has_repeats_ = false;
};

/// Each of its flags says that all of the column's values, but for gaps, are such.
struct ColumnProfile {
  std::string name;
  size_t number = 0;  ///< From 0.
  uint64_t values = 0;
  uint64_t gaps = 0;
  DistinctSample distinct;  ///< Left off at the first fraction.

  bool numbers = true;
  bool integers = true;
  bool booleans = true;
  bool dates = true;  ///< Written as text.
  bool vectors = true;
  double least = INFINITY;
  double most = -INFINITY;
  uint64_t numeric_values = 0;
  std::string first_word;  ///< The first value that is no number.

  std::string two_way_date;  ///< One whose day and month could change places.
  bool shows_date_order = false;
  uint64_t date_like_values = 0;  ///< They have a date's digits and separators.
  uint64_t lists = 0;
  uint64_t with_commas = 0;
  uint64_t with_spaces = 0;
  size_t vector_length = 0;

  /// Whether each row has a value of its own, as ids do.
  bool is_unique() const {
    return values > 0 && gaps == 0 && can_be_key() && !distinct.has_repeats();
  }
  bool can_be_key() const { return values > 0 && (integers || !numbers) && !dates && !vectors; }
};

struct TableProfile {
  std::vector<std::string> files;
  std::vector<ColumnProfile> columns;
  uint64_t rows = 0;
  bool is_whole = true;  ///< Otherwise only its first rows were read.
};

/// `pattern` is a file, a folder or a glob. Refuses a table that has no header or no rows.
TableProfile profile_table(const std::string& pattern, Workspace& workspace);

}  // namespace drover::prepare
