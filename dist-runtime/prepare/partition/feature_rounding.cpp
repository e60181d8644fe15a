#include "dist-runtime/prepare/partition/feature_rounding.hpp"

#include <cmath>

#include "base/error.hpp"
#include "base/half_floats.hpp"
#include "base/text.hpp"

namespace drover::prepare {

FeatureRounding::FeatureRounding(ElementType type, const graph::FeatureSet& features,
                                 std::string node_type)
    : type_(type),
      features_(features),
      node_type_(std::move(node_type)),
      rounded_(type == ElementType::f32 ? 0 : features.width),
      seen_(rounded_.size()) {}

std::string FeatureRounding::describe(size_t feature) const {
  return strf("feature {} of the nodes {}", features_.describe(feature), in_quotes(node_type_));
}

std::span<const std::byte> FeatureRounding::round(std::span<const float> row) {
  if (type_ == ElementType::f32) return std::as_bytes(row);
  for (size_t at = 0; at < row.size(); ++at) {
    rounded_[at] = to_half(row[at], type_);
    if (row[at] == 0) continue;
    const double error = double{from_half(rounded_[at], type_)} - row[at];
    if (!std::isfinite(error)) {
      fail("{} has the value {}, which is too large for {}; scale it, or leave out --feature-type",
           describe(at), row[at], name(type_));
    }
    Seen& seen = seen_[at];
    const double before = row[at] - seen.mean;
    seen.mean += before / ++seen.count;
    seen.spread += before * (row[at] - seen.mean);
    seen.error += error * error;
  }
  return std::as_bytes(std::span(rounded_));
}

void FeatureRounding::check_precision() const {
  // Errors of a tenth of the deviation. A few values, or one value throughout, show nothing.
  for (size_t at = 0; at < seen_.size(); ++at) {
    const Seen& seen = seen_[at];
    if (seen.count < 30 || seen.spread == 0 || 100 * seen.error <= seen.spread) continue;
    fail(
        "{} varies by only {:.3g} around {:.6g}, which {} cannot hold; centre and scale it, or "
        "leave out --feature-type",
        describe(at), std::sqrt(seen.spread / seen.count), seen.mean, name(type_));
  }
}

}  // namespace drover::prepare
