#pragma once

// The CPU's instruction sets, and the choice among them at run time.

#include <string_view>
#include <vector>

namespace drover::simd {

struct Baseline {
  static constexpr std::string_view name = "baseline";
  static constexpr size_t lanes = 4;
  static bool is_supported() { return true; }

  /// Inlines `Loop` into a function that is compiled for the set. Only such a function may contain
  /// the set's instructions.
  template <auto Loop, class... Args>
  [[gnu::flatten]] static void run(Args... arguments) {
    Loop(arguments...);
  }
};

#ifdef __x86_64__
struct Avx2 {
  static constexpr std::string_view name = "avx2";
  static constexpr size_t lanes = 8;
  static bool is_supported() {
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
           __builtin_cpu_supports("bmi") && __builtin_cpu_supports("f16c");
  }

  template <auto Loop, class... Args>
  [[gnu::flatten, gnu::target("avx2,fma,bmi,f16c")]] static void run(Args... arguments) {
    Loop(arguments...);
  }
};

struct Avx512 {
  static constexpr std::string_view name = "avx512";
  static constexpr size_t lanes = 16;
  static bool is_supported() { return __builtin_cpu_supports("avx512vl"); }

  template <auto Loop, class... Args>
  [[gnu::flatten, gnu::target("avx512f,avx512vl,f16c")]] static void run(Args... arguments) {
    Loop(arguments...);
  }
};

struct Avx512Bf16 {
  static constexpr std::string_view name = "avx512-bf16";
  static constexpr size_t lanes = 16;
  static bool is_supported() { return __builtin_cpu_supports("avx512bf16"); }

  template <auto Loop, class... Args>
  [[gnu::flatten, gnu::target("avx512f,avx512vl,avx512bf16")]] static void run(Args... arguments) {
    Loop(arguments...);
  }
};
#endif

template <class Element, size_t Lanes>
struct VectorOf {
  // NOLINTNEXTLINE(modernize-use-using): GCC ignores the attribute on an alias in a template.
  typedef Element Type __attribute__((vector_size(Lanes * sizeof(Element))));
};
/// The compiler's vector type. Pass it by reference, since its ABI depends on the instruction set.
template <size_t Lanes, class Element = float>
using Vector = typename VectorOf<Element, Lanes>::Type;

/// `compile(set)` for each instruction set that this CPU can run, fastest first. A set that
/// `compile` does not accept is passed over.
template <class Table, class Compile>
std::vector<Table> for_supported_sets(Compile compile) {
  std::vector<Table> tables;
  const auto add = [&]<class Set>(Set set) {
    if constexpr (requires { compile(set); }) {
      if (Set::is_supported()) tables.push_back(compile(set));
    }
  };
#ifdef __x86_64__
  add(Avx512Bf16());
  add(Avx512());
  add(Avx2());
#endif
  add(Baseline());
  return tables;
}

/// The sets for code that is the same with and without bf16's instructions.
template <class Set>
concept Fp32Set = !Set::name.ends_with("bf16");

}  // namespace drover::simd
