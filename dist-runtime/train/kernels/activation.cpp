#include "dist-runtime/train/kernels/activation.hpp"

#include "base/simd.hpp"

namespace drover::train {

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

}  // namespace

std::vector<ActivationKernels> supported_activation_kernels() {
  return simd::for_supported_sets<ActivationKernels>([]<simd::Fp32Set Set>(Set) {
    return ActivationKernels{.instruction_set = Set::name,
                             .relu_dropout = Set::template run<relu_dropout>,
                             .relu_dropout_backward = Set::template run<relu_dropout_backward>};
  });
}

const ActivationKernels& activation_kernels() {
  static const ActivationKernels fastest = supported_activation_kernels().front();
  return fastest;
}

}  // namespace drover::train
