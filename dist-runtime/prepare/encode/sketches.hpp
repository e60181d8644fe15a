// Summaries of a column, in bounded memory, that do not depend on the order of its rows.
#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

namespace drover::prepare {

/// A hash of text that is the same in every release, since trained models depend on it.
uint64_t feature_hash(std::string_view text);

/// Counts finite numbers: exactly while few are distinct, and then by their leading bits.
class Histogram {
 public:
  struct Bin {
    double value = 0;  ///< The least of its numbers.
    uint64_t count = 0;
  };

  void add(double number);
  /// In ascending order.
  std::vector<Bin> bins() const;

 private:
  std::unordered_map<uint64_t, Bin> bins_;
  int dropped_bits_ = 0;
};

/// The value that this share of the numbers does not exceed; 0 if there are none.
double quantile(const std::vector<Histogram::Bin>& bins, double share);

/// Finds the most frequent texts. It counts exactly while few are distinct. After that, Misra and
/// Gries's algorithm keeps the candidates, and a count-min sketch counts them.
class FrequentValues {
 public:
  void add(const std::string& value);
  /// All the values, if there are at most `few`; otherwise none.
  std::vector<std::string> all(size_t few) const;
  /// Up to `most` of the values that make up at least 1 in 200, in alphabetical order.
  std::vector<std::string> frequent(size_t most) const;
  bool empty() const { return total_ == 0; }

 private:
  void sketch(const std::string& value, uint64_t count);
  uint64_t estimate(const std::string& value) const;

  std::unordered_map<std::string, uint64_t> counts_;
  std::vector<uint64_t> sketch_;
  uint64_t total_ = 0;
};

}  // namespace drover::prepare
