// As in kernels.cpp, the products are inlined into one function per instruction set.

#include "dist-runtime/kernels/dense.hpp"

#include "dist-runtime/kernels/products.hpp"

#ifdef __x86_64__
#include <immintrin.h>

#include "dist-runtime/kernels/sparse_products.hpp"
#endif

namespace drover {
namespace {

using namespace tiles;

#ifdef __x86_64__
struct Avx2 {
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
  template <auto Loop, class... Args>
  [[gnu::flatten, gnu::target("avx2,fma,bmi")]] static void run(Args... arguments) {
    Loop(arguments...);
  }
};

struct Avx512 {
  using Vector = __m512;
  static constexpr size_t panel_vectors = 4;
  static constexpr bool bf16 = false;
  static constexpr bool skips_zeros = false;  ///< It has not been timed with these.

  [[gnu::target("avx512f")]] static void add_product(Vector& sum, const Word& left,
                                                     const Vector& right) {
    sum = _mm512_fmadd_ps(_mm512_set1_ps(left), right, sum);
  }
  template <auto Loop, class... Args>
  [[gnu::flatten, gnu::target("avx512f,avx512vl")]] static void run(Args... arguments) {
    Loop(arguments...);
  }
};

struct Avx512Bf16 : Avx512 {
  static constexpr bool bf16 = true;

  [[gnu::target("avx512f,avx512bf16")]] static void add_product(Vector& sum, const Word& left,
                                                                const Vector& right) {
    sum = _mm512_dpbf16_ps(sum, reinterpret_cast<__m512bh>(_mm512_set1_ps(left)),
                           reinterpret_cast<__m512bh>(right));
  }
  template <auto Loop, class... Args>
  [[gnu::flatten, gnu::target("avx512f,avx512vl,avx512bf16")]] static void run(Args... arguments) {
    Loop(arguments...);
  }
};

template <class Set>
constexpr DenseKernels compile_for(std::string_view name) {
  return {.instruction_set = name,
          .bf16 = Set::bf16,
          .forward = Set::template run<Products<Set>::forward>,
          .backward = Set::template run<Products<Set>::backward>};
}
#endif

}  // namespace

std::vector<const DenseKernels*> supported_dense_kernels() {
  std::vector<const DenseKernels*> sets;
#ifdef __x86_64__
  static constexpr DenseKernels bf16 = compile_for<Avx512Bf16>("avx512-bf16");
  static constexpr DenseKernels avx512 = compile_for<Avx512>("avx512");
  static constexpr DenseKernels avx2 = compile_for<Avx2>("avx2");
  if (__builtin_cpu_supports("avx512bf16")) sets.push_back(&bf16);
  if (__builtin_cpu_supports("avx512vl")) sets.push_back(&avx512);
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
      __builtin_cpu_supports("bmi"))
    sets.push_back(&avx2);
#endif
  return sets;
}

const DenseKernels* dense_kernels(bool bf16_allowed) {
  for (const DenseKernels* set : supported_dense_kernels()) {
    if (bf16_allowed || !set->bf16) return set;
  }
  return nullptr;
}

}  // namespace drover
