#include "dist-runtime/partition/feature_scales.hpp"

#include <algorithm>
#include <cmath>

namespace drover {

void FeatureScales::add(std::span<const float> row) {
  if (rows_++ == 0) first_.assign(row.begin(), row.end());
  for (size_t at = 0; at < row.size(); ++at) {
    const double difference = double{row[at]} - first_[at];
    sums_[at] += difference;
    squares_[at] += difference * difference;
    zeros_[at] += row[at] == 0 ? 1 : 0;
  }
}

std::vector<FeatureScale> FeatureScales::choose() const {
  if (rows_ == 0) return {};
  const auto rows = static_cast<double>(rows_);
  const auto mean_of = [&](size_t at) { return first_[at] + sums_[at] / rows; };
  const auto deviation_of = [&](size_t at) {
    return std::sqrt(std::max(squares_[at] / rows - std::pow(sums_[at] / rows, 2), 0.0));
  };
  const auto size_of = [&](size_t at) { return std::hypot(mean_of(at), deviation_of(at)); };
  std::vector<double> sizes;
  for (size_t at = 0; at < sums_.size(); ++at) {
    if (size_of(at) > 0) sizes.push_back(size_of(at));
  }
  if (sizes.empty()) return {};
  std::ranges::sort(sizes);
  const double limit = std::clamp(10 * sizes[(sizes.size() - 1) / 2], 2.0, 10.0);

  std::vector<FeatureScale> scales;
  for (size_t at = 0; at < sums_.size(); ++at) {
    const double deviation = deviation_of(at);
    // A rare word's column is small too, but only on average.
    const bool faint = size_of(at) < 1e-3 && deviation > 1e-30 && zeros_[at] < rows_ / 2;
    if (size_of(at) <= limit && !faint) continue;
    scales.push_back({.feature = at,
                      .mean = static_cast<float>(mean_of(at)),
                      .factor = deviation > 0 ? static_cast<float>(1 / deviation) : 0});
  }
  return scales;
}

}  // namespace drover
