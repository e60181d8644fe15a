#include "dist-runtime/prepare/encode/sketches.hpp"

#include <algorithm>
#include <bit>

#include "base/random.hpp"

namespace drover::prepare {
namespace {

constexpr size_t most_bins = 4096;
constexpr size_t most_candidates = 1024;
constexpr size_t sketch_rows = 4;
constexpr size_t sketch_width = 4096;

size_t sketch_slot(uint64_t hash, size_t row) {
  return row * sketch_width + (hash >> 16 * row) % sketch_width;
}

}  // namespace

uint64_t feature_hash(std::string_view text) {
  Key key = Key().at(text.size());
  for (const char byte : text) key = key.at(static_cast<uint8_t>(byte));
  return key.bits();
}

void Histogram::add(double number) {
  const auto count = [this](Bin some) {
    Bin& bin = bins_[std::bit_cast<uint64_t>(some.value) >> dropped_bits_];
    bin = {.value = bin.count == 0 ? some.value : std::min(bin.value, some.value),
           .count = bin.count + some.count};
  };
  count({.value = number == 0 ? 0 : number, .count = 1});  // Not -0.
  while (bins_.size() > most_bins) {
    ++dropped_bits_;
    for (const auto& [bits, bin] : std::exchange(bins_, {})) count(bin);
  }
}

std::vector<Histogram::Bin> Histogram::bins() const {
  std::vector<Bin> all;
  all.reserve(bins_.size());
  for (const auto& [bits, bin] : bins_) all.push_back(bin);
  std::ranges::sort(all, {}, &Bin::value);
  return all;
}

double quantile(const std::vector<Histogram::Bin>& bins, double share) {
  double left = 0;
  for (const Histogram::Bin& bin : bins) left += static_cast<double>(bin.count);
  left *= share;
  for (const auto [value, count] : bins) {
    left -= static_cast<double>(count);
    if (left <= 0) return value;
  }
  return 0;
}

void FrequentValues::add(const std::string& value) {
  ++total_;
  ++counts_[value];
  if (!sketch_.empty()) sketch(value, 1);
  if (counts_.size() <= most_candidates) return;
  if (sketch_.empty()) {
    sketch_.resize(sketch_rows * sketch_width);
    for (const auto& [known, count] : counts_) sketch(known, count);
  }
  for (auto at = counts_.begin(); at != counts_.end();)
    at = --at->second == 0 ? counts_.erase(at) : std::next(at);
}

void FrequentValues::sketch(const std::string& value, uint64_t count) {
  const uint64_t hash = feature_hash(value);
  for (size_t row = 0; row < sketch_rows; ++row) sketch_[sketch_slot(hash, row)] += count;
}

uint64_t FrequentValues::estimate(const std::string& value) const {
  if (sketch_.empty()) return counts_.at(value);
  const uint64_t hash = feature_hash(value);
  uint64_t least = UINT64_MAX;
  for (size_t row = 0; row < sketch_rows; ++row)
    least = std::min(least, sketch_[sketch_slot(hash, row)]);
  return least;
}

std::vector<std::string> FrequentValues::all(size_t few) const {
  std::vector<std::string> values;
  if (!sketch_.empty() || counts_.size() > few) return values;
  for (const auto& [value, count] : counts_) values.push_back(value);
  std::ranges::sort(values);
  return values;
}

std::vector<std::string> FrequentValues::frequent(size_t most) const {
  std::vector<std::pair<uint64_t, std::string>> ranked;
  for (const auto& [value, unused] : counts_) {
    if (const uint64_t count = estimate(value); count > 1 && count * 200 >= total_)
      ranked.emplace_back(count, value);
  }
  std::ranges::sort(ranked, std::greater());
  std::vector<std::string> values(std::min(most, ranked.size()));
  for (size_t at = 0; at < values.size(); ++at) values[at] = ranked[at].second;
  std::ranges::sort(values);
  return values;
}

}  // namespace drover::prepare
