#include "dist-runtime/kernels/activation.hpp"

#include <algorithm>
#include <cmath>

#include "base/simd.hpp"
#include "dist-runtime/kernels/reductions.hpp"

namespace drover::kernels {

namespace {

void relu_dropout(float* values, size_t begin, size_t end, Dropout dropout) {
  for (size_t at = begin; at < end; ++at) {
    values[at] = dropout.activate(values[at], static_cast<uint32_t>(at));
  }
}

void relu_dropout_backward(const float* out, const float* out_gradient, size_t begin, size_t end,
                           float scale, float* gradient) {
  for (size_t at = begin; at < end; ++at) {
    gradient[at] = out_gradient[at] * (out[at] > 0 ? scale : 0.0F);
  }
}

void drop(const float* values, size_t begin, size_t end, Dropout dropout, float* out) {
  for (size_t at = begin; at < end; ++at)
    out[at] = values[at] * dropout.activate(1, static_cast<uint32_t>(at));
}

/// Writes the row with a mean of 0 and a variance of 1, and returns the factor that it took.
template <size_t Lanes>
float standardise(const float* __restrict row, size_t width, float* __restrict out) {
  const auto count = static_cast<float>(width);
  const float mean = reduce<Lanes>(width, [&](size_t at) { return row[at]; }) / count;
  for (size_t at = 0; at < width; ++at) out[at] = row[at] - mean;
  const float factor = 1 / std::sqrt(dot<Lanes>(out, out, width) / count + 1e-5F);
  for (size_t at = 0; at < width; ++at) out[at] *= factor;
  return factor;
}

template <size_t Lanes>
void norm(NormLayer layer, size_t begin, size_t end, float* out) {
  const size_t width = layer.width;
  const Dropout dropout = layer.dropout;
  for (size_t row = begin; row < end; ++row) {
    float* __restrict to = out + row * width;
    standardise<Lanes>(layer.rows + row * width, width, to);
    for (size_t at = 0; at < width; ++at) {
      to[at] = dropout.activate(to[at] * layer.scale[at] + layer.shift[at],
                                static_cast<uint32_t>(row * width) + static_cast<uint32_t>(at));
    }
  }
}

template <size_t Lanes>
void norm_backward(NormLayer layer, NormGradients gradients, size_t begin, size_t end) {
  const size_t width = layer.width;
  const float kept = layer.dropout.scale;
  std::vector<float> scratch(width);
  float* __restrict standard = scratch.data();
  float* __restrict of_scale = gradients.of_scale;
  float* __restrict of_shift = gradients.of_shift;
  std::fill_n(of_scale, width, 0.0F);
  std::fill_n(of_shift, width, 0.0F);
  for (size_t row = begin; row < end; ++row) {
    const float factor = standardise<Lanes>(layer.rows + row * width, width, standard);
    const float* __restrict mask = gradients.out + row * width;
    const float* __restrict from = gradients.of_out + row * width;
    float* __restrict to = gradients.of_rows + row * width;
    for (size_t at = 0; at < width; ++at) {
      const float passed = from[at] * (mask[at] > 0 ? kept : 0.0F);
      of_shift[at] += passed;
      of_scale[at] += passed * standard[at];
      to[at] = passed * layer.scale[at];
    }
    const float mean =
        reduce<Lanes>(width, [&](size_t at) { return to[at]; }) / static_cast<float>(width);
    const float along = dot<Lanes>(to, standard, width) / static_cast<float>(width);
    for (size_t at = 0; at < width; ++at) to[at] = (to[at] - mean - standard[at] * along) * factor;
  }
}

}  // namespace

std::vector<ActivationKernels> supported_activation_kernels() {
  return simd::for_supported_sets<ActivationKernels>([]<simd::Fp32Set Set>(Set) {
    return ActivationKernels{.instruction_set = Set::name,
                             .relu_dropout = Set::template run<relu_dropout>,
                             .relu_dropout_backward = Set::template run<relu_dropout_backward>,
                             .dropout = Set::template run<drop>,
                             .norm = Set::template run<norm<Set::lanes>>,
                             .norm_backward = Set::template run<norm_backward<Set::lanes>>};
  });
}

const ActivationKernels& activation_kernels() {
  static const ActivationKernels fastest = supported_activation_kernels().front();
  return fastest;
}

}  // namespace drover::kernels
