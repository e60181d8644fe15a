#include "dist-runtime/data/sampling/feature_reader.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "dist-runtime/data/kernels/row_kernels.hpp"

namespace drover::data {

FeatureReader::FeatureReader(size_t stored_width, catalog::FeatureMap map, bool normalize,
                             bool signed_sums)
    : map_(std::move(map)),
      width_(map_.order.empty() ? stored_width : map_.order.size()),
      normalize_(normalize),
      signed_sums_(signed_sums) {}

void FeatureReader::read(const float* row, std::span<float> out) const {
  if (map_.order.empty()) std::copy_n(row, width_, out.begin());
  for (size_t at = 0; at < map_.order.size(); ++at) out[at] = row[map_.order[at]];
  for (const auto& [feature, mean, factor, has_gaps] : map_.scales)
    out[feature] = has_gaps && out[feature] == 0 ? 0 : (out[feature] - mean) * factor;
  if (!normalize_) return;
  float sum = 0;
  for (const float value : out) sum += signed_sums_ ? value : std::abs(value);
  for (float& value : out) value *= sum == 0 ? 1 : 1 / sum;
}

void FeatureReader::copy(std::span<const float* const> rows, float* out) const {
  if (has_kernel()) return row_kernels().copy_rows(rows, normalize_, width_, out);
  for (size_t at = 0; at < rows.size(); ++at) {
    if (at + 8 < rows.size()) prefetch(rows[at + 8], width_ * sizeof(float));
    read(rows[at], {out + at * width_, width_});
  }
}

void FeatureReader::self_and_mean(std::span<const float* const> rows,
                                  std::span<const int32_t> offsets, float* out) const {
  const size_t targets = offsets.size() - 1;
  const auto sources = rows.subspan(targets);
  if (has_kernel()) {
    return row_kernels().self_and_mean_scattered(
        {.targets = rows.data(), .sources = sources.data(), .normalize = normalize_},
        {.offsets = offsets.data(), .end = targets}, width_, out);
  }
  std::vector<float> row(width_);
  for (size_t target = 0; target < targets; ++target, out += 2 * width_) {
    read(rows[target], {out, width_});
    float* mean = out + width_;
    std::fill_n(mean, width_, 0.0F);
    const float share = 1 / static_cast<float>(std::max(offsets[target + 1] - offsets[target], 1));
    for (auto edge = static_cast<size_t>(offsets[target]); std::cmp_less(edge, offsets[target + 1]);
         ++edge) {
      if (edge + 8 < sources.size()) prefetch(sources[edge + 8], width_ * sizeof(float));
      read(sources[edge], row);
      for (size_t at = 0; at < width_; ++at) mean[at] += share * row[at];
    }
  }
}

}  // namespace drover::data
