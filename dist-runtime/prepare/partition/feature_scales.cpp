#include "dist-runtime/prepare/partition/feature_scales.hpp"

#include <algorithm>
#include <cmath>

namespace drover::prepare {

void FeatureScales::add(std::span<const float> row) {
  if (rows_++ == 0) first_.assign(row.begin(), row.end());
  for (size_t at = 0; at < row.size(); ++at) {
    const double difference = double{row[at]} - first_[at];
    sums_[at] += difference;
    squares_[at] += difference * difference;
    zeros_[at] += row[at] == 0 ? 1 : 0;
  }
}

FeatureScales::Moments FeatureScales::moments(size_t at, bool without_zeros) const {
  const double left_out = without_zeros ? zeros_[at] : 0;
  const double rows = std::max(static_cast<double>(rows_) - left_out, 1.0);
  const double first = first_[at];
  const double shift = (sums_[at] + left_out * first) / rows;
  const double square = (squares_[at] - left_out * first * first) / rows;
  return {.mean = first + shift, .deviation = std::sqrt(std::max(square - shift * shift, 0.0))};
}

double FeatureScales::faint_size(double limit) const {
  std::vector<double> sizes;
  for (size_t at = 0; at < sums_.size(); ++at) {
    const Moments seen = moments(at);
    if (seen.deviation > 0)
      sizes.push_back(seen.size() > limit || seen.is_offset() ? 1 : seen.size());
  }
  std::ranges::sort(sizes, std::greater());
  // Sizes that fall off smoothly, as principal components' do, are meant.
  const auto gap = std::ranges::adjacent_find(
      sizes, [](double above, double below) { return below < 0.1 && above > 10 * below; });
  return gap == sizes.end() ? 1e-3 : std::max(*gap / 10, 1e-3);
}

std::vector<graph::FeatureScale> FeatureScales::choose(bool zero_filled) const {
  std::vector<double> sizes;
  for (size_t at = 0; at < sums_.size() && rows_ > 0; ++at) {
    if (const double size = moments(at).size(); size > 0) sizes.push_back(size);
  }
  if (sizes.empty()) return {};
  std::ranges::sort(sizes);
  const double limit = std::clamp(5 * sizes[(sizes.size() - 1) / 4], 2.0, 10.0);
  const double faint = faint_size(limit);

  std::vector<graph::FeatureScale> scales;
  for (size_t at = 0; at < sums_.size(); ++at) {
    const Moments present = moments(at, true);
    const bool has_gaps = zero_filled && zeros_[at] > 0 && present.is_offset() &&
                          present.deviation > 1e-7 * present.size();
    const Moments seen = has_gaps ? present : moments(at);
    // A rare word's column is small too, but only on average.
    const bool lost = seen.size() < faint && seen.deviation > 1e-30 && zeros_[at] < rows_ / 2;
    if (seen.size() <= limit && !seen.is_offset() && !lost) continue;
    scales.push_back({.feature = at,
                      .mean = static_cast<float>(seen.mean),
                      .factor = seen.deviation > 0 ? static_cast<float>(1 / seen.deviation) : 0,
                      .has_gaps = has_gaps});
  }
  return scales;
}

}  // namespace drover::prepare
