#include "dist-runtime/data/embedding/optimizer.hpp"

#include <algorithm>
#include <cmath>

#include "base/random.hpp"
#include "dist-runtime/kernels/row_kernels.hpp"

namespace drover::data {
namespace {

double step_size(catalog::RowOptimizer kind, double learning_rate, double step) {
  if (kind == catalog::RowOptimizer::adagrad) return learning_rate;
  return learning_rate * std::sqrt(1 - std::pow(kernels::adam_decays[1], step)) /
         (1 - std::pow(kernels::adam_decays[0], step));
}

}  // namespace

void initialise_row(uint64_t seed, size_t width, std::string_view id, std::span<float> row) {
  Key key(seed, Purpose::embeddings);
  for (const char byte : id) key = key.at(static_cast<unsigned char>(byte));
  key = key.at(256);  // No byte has this value, so no id's values are another's keys.
  // Small, so that a row that is seldom trained adds little noise.
  const double bound = 1 / std::sqrt(width);
  for (size_t at = 0; at < width; ++at) {
    row[at] = static_cast<float>((2 * key.at(at).unit() - 1) * bound);
  }
  std::ranges::fill(row.subspan(width), 0.0F);
}

RowUpdate::RowUpdate(catalog::RowOptimizer kind, double learning_rate, uint64_t step)
    : kind_(kind),
      size_(static_cast<float>(step_size(kind, learning_rate, static_cast<double>(step)))) {}

void RowUpdate::apply(std::span<float> row, std::span<const float> gradient) const {
  if (kind_ == catalog::RowOptimizer::adam)
    return kernels::row_kernels().adam(row.data(), gradient, size_);
  const size_t width = gradient.size();
  float* __restrict values = row.data();
  float squares = 0;
  for (const float value : gradient) squares += value * value;
  values[width] += squares / static_cast<float>(width);
  const float scale = size_ / (std::sqrt(values[width]) + 1e-10F);
  for (size_t at = 0; at < width; ++at) values[at] -= scale * gradient[at];
}

}  // namespace drover::data
