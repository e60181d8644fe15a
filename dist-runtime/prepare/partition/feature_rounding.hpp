#pragma once

#include <span>

#include "dist-runtime/graph/manifest.hpp"

namespace drover::prepare {

/// Rounds rows of features to the type that they are stored as, and refuses a feature that does not
/// survive it.
class FeatureRounding {
 public:
  /// `features` must outlive this.
  FeatureRounding(ElementType type, const graph::FeatureSet& features, std::string node_type);

  /// The row's bytes, valid until the next call. Throws if a value is out of range.
  std::span<const std::byte> round(std::span<const float> row);
  /// Throws if rounding has taken much of what told the rows apart in some feature.
  void check_precision() const;

 private:
  /// Over the values that are not 0, which stands for a missing one too, and is stored exactly.
  struct Seen {
    double count = 0;
    double mean = 0;
    double spread = 0;  ///< The sum of the squared differences from the mean.
    double error = 0;   ///< The sum of the squared rounding errors.
  };

  std::string describe(size_t feature) const;

  ElementType type_;
  const graph::FeatureSet& features_;
  std::string node_type_;
  std::vector<uint16_t> rounded_;
  std::vector<Seen> seen_;
};

}  // namespace drover::prepare
