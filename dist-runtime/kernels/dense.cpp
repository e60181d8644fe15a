// What the matrix products need of each instruction set.

#include "dist-runtime/kernels/dense.hpp"

#include "dist-runtime/kernels/products.hpp"

#ifdef __x86_64__
#include <immintrin.h>

#include "base/simd.hpp"
#include "dist-runtime/kernels/sparse_products.hpp"
#endif

namespace drover::kernels {
namespace {

using namespace tiles;

template <class Set>
struct Instructions;

#ifdef __x86_64__
template <>
struct Instructions<simd::Avx2> {
  using Vector = __m256;
  static constexpr size_t panel_vectors = 2;
  static constexpr bool bf16 = false;
  static constexpr bool skips_zeros = true;

  [[gnu::target("avx2,fma")]] static void add_product(Vector& sum, const Word& left,
                                                      const Vector& right) {
    sum = _mm256_fmadd_ps(_mm256_set1_ps(left), right, sum);
  }
  /// A bit for each of a vector's floats.
  [[gnu::target("avx2")]] static uint64_t nonzero(const float* values) {
    return _mm256_movemask_ps(_mm256_cmp_ps(_mm256_loadu_ps(values), Vector{}, _CMP_NEQ_UQ));
  }
};

template <>
struct Instructions<simd::Avx512> {
  using Vector = __m512;
  static constexpr size_t panel_vectors = 4;
  static constexpr bool bf16 = false;
  static constexpr bool skips_zeros = false;  ///< Skipping has not been timed with this set.

  [[gnu::target("avx512f")]] static void add_product(Vector& sum, const Word& left,
                                                     const Vector& right) {
    sum = _mm512_fmadd_ps(_mm512_set1_ps(left), right, sum);
  }
};

template <>
struct Instructions<simd::Avx512Bf16> : Instructions<simd::Avx512> {
  static constexpr bool bf16 = true;

  [[gnu::target("avx512f,avx512bf16")]] static void add_product(Vector& sum, const Word& left,
                                                                const Vector& right) {
    sum = _mm512_dpbf16_ps(sum, reinterpret_cast<__m512bh>(_mm512_set1_ps(left)),
                           reinterpret_cast<__m512bh>(right));
  }
};

#endif

template <class Set>
concept HasProducts = requires { Instructions<Set>::panel_vectors; };

}  // namespace

std::vector<DenseKernels> supported_dense_kernels() {
  return simd::for_supported_sets<DenseKernels>([]<HasProducts Set>(Set) {
    return DenseKernels{.instruction_set = Set::name,
                        .bf16 = Instructions<Set>::bf16,
                        .forward = Set::template run<Products<Instructions<Set>>::forward>,
                        .backward = Set::template run<Products<Instructions<Set>>::backward>};
  });
}

const DenseKernels* dense_kernels(bool bf16_allowed) {
  static const std::vector<DenseKernels> supported = supported_dense_kernels();
  for (const DenseKernels& set : supported) {
    if (bf16_allowed || !set.bf16) return &set;
  }
  return nullptr;
}

}  // namespace drover::kernels
