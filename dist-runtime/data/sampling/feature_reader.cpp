#include "dist-runtime/data/sampling/feature_reader.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/half_floats.hpp"

namespace drover::data {

FeatureReader::FeatureReader(const graph::Column& stored, catalog::FeatureMap map, bool normalize,
                             bool signed_sums)
    : map_(std::move(map)),
      type_(stored.type),
      row_bytes_(stored.row_bytes()),
      width_(map_.order.empty() ? stored.width : map_.order.size()),
      normalize_(normalize),
      signed_sums_(signed_sums) {}

void FeatureReader::read(const float* row, std::span<float> out) const {
  if (map_.order.empty()) kernels::row_kernels().copy({&row, 1}, type_, width_, out.data());
  for (size_t at = 0; at < map_.order.size(); ++at) {
    out[at] = type_ == ElementType::f32
                  ? row[map_.order[at]]
                  : from_half(reinterpret_cast<const uint16_t*>(row)[map_.order[at]], type_);
  }
  for (const auto& [feature, mean, factor, has_gaps] : map_.scales)
    out[feature] = has_gaps && out[feature] == 0 ? 0 : (out[feature] - mean) * factor;
  if (!normalize_) return;
  if (!signed_sums_) return kernels::row_kernels().normalize(out);
  float sum = 0;
  for (const float value : out) sum += value;
  for (float& value : out) value *= sum == 0 ? 1 : 1 / sum;
}

void FeatureReader::copy(std::span<const float* const> rows, float* out) const {
  if (takes_sums()) return kernels::row_kernels().copy(rows, type_, width_, out);
  for (size_t at = 0; at < rows.size(); ++at) {
    if (at + 8 < rows.size()) kernels::prefetch(rows[at + 8], row_bytes_);
    read(rows[at], {out + at * width_, width_});
  }
}

void FeatureReader::sum(const RowFetcher& fetched, const kernels::Sums& sums, size_t targets,
                        float* out) const {
  const std::span<const float* const> rows = fetched.rows();
  if (!takes_sums()) return sum_each(rows, sums, targets, out);
  kernels::row_kernels().sum_scattered(
      {.targets = rows.data(), .sources = rows.data() + targets, .type = type_}, sums,
      {.end = targets}, width_, out);
  for (const auto [run, values] : fetched.partial_sums()) {
    const float share =
        sums.means ? 1 / static_cast<float>(sums.offsets[run + 1] - sums.offsets[run]) : 1;
    float* to = out + (run + run / sums.count + 1) * width_;
    for (size_t at = 0; at < width_; ++at) to[at] += share * values[at];
  }
}

void FeatureReader::sum_each(std::span<const float* const> rows, const kernels::Sums& sums,
                             size_t targets, float* out) const {
  const auto sources = rows.subspan(targets);
  std::vector<float> row(width_);
  for (size_t number = 0; number < targets * sums.count; ++number, out += width_) {
    if (number % sums.count == 0)
      read(rows[number / sums.count], {std::exchange(out, out + width_), width_});
    std::fill_n(out, width_, 0.0F);
    const auto begin = static_cast<size_t>(sums.offsets[number]);
    const auto end = static_cast<size_t>(sums.offsets[number + 1]);
    for (size_t edge = begin; edge < end; ++edge) {
      if (edge + 8 < sources.size()) kernels::prefetch(sources[edge + 8], row_bytes_);
      read(sources[edge], row);
      const float weight = sums.means ? 1 / static_cast<float>(end - begin) : sums.weights[edge];
      for (size_t at = 0; at < width_; ++at) out[at] += weight * row[at];
    }
  }
}

}  // namespace drover::data
