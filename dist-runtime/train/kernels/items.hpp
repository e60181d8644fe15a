#pragma once

// The GPU's kernels, as functions of one item's index. They compile for the host too, where they
// are tested, so all that only a GPU runs is the loop over the items.
//
// An item is one pack of consecutive elements of one row. Neighbouring items are neighbours in
// memory, so a warp's loads coalesce, and a pack is as wide as the row's length allows, up to 16
// bytes.

#include <cstdint>
#include <cstring>
#include <stdexcept>

#include "base/random.hpp"

#ifdef __CUDACC__
#define DROVER_ANYWHERE __host__ __device__ __forceinline__
#else
#define DROVER_ANYWHERE inline
#endif

namespace drover::train::items {

enum class Element { f32, bf16 };

struct Bf16 {
  uint16_t bits;
};

DROVER_ANYWHERE float widen(float value) {
  return value;
}

DROVER_ANYWHERE float widen(Bf16 value) {
  const uint32_t bits = uint32_t{value.bits} << 16;
  float wide = 0;
  memcpy(&wide, &bits, sizeof wide);
  return wide;
}

DROVER_ANYWHERE void narrow(float value, float& out) {
  out = value;
}

/// Rounds to the nearest bf16, and to even on a tie.
DROVER_ANYWHERE void narrow(float value, Bf16& out) {
  uint32_t bits = 0;
  memcpy(&bits, &value, sizeof bits);
  const bool not_a_number = (bits & 0x7fffffff) > 0x7f800000;
  out.bits =
      static_cast<uint16_t>(not_a_number ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

/// What one load or store moves.
template <class T, int N>
struct alignas(sizeof(T) * N) Pack {
  T values[N];
};

/// A pack's values while they are worked on, which is always in fp32.
template <int N>
struct Floats {
  float values[N] = {};

  template <class T>
  DROVER_ANYWHERE void add(Pack<T, N> pack, float weight = 1) {
    for (int lane = 0; lane < N; ++lane) values[lane] += weight * widen(pack.values[lane]);
  }

  template <class T>
  DROVER_ANYWHERE Pack<T, N> packed(float weight = 1) const {
    Pack<T, N> pack;
    for (int lane = 0; lane < N; ++lane) narrow(weight * values[lane], pack.values[lane]);
    return pack;
  }
};

/// Adds to memory that other items add to as well.
DROVER_ANYWHERE void accumulate(float* target, float more) {
#ifdef __CUDA_ARCH__
  atomicAdd(target, more);
#else
  *target += more;
#endif
}

DROVER_ANYWHERE void accumulate_four(float* target, const float* more) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  atomicAdd(reinterpret_cast<float4*>(target), make_float4(more[0], more[1], more[2], more[3]));
#else
  for (int lane = 0; lane < 4; ++lane) accumulate(target + lane, more[lane]);
#endif
}

template <int N>
DROVER_ANYWHERE void accumulate(float* target, const Floats<N>& more) {
  if constexpr (N % 4 == 0) {
    for (int at = 0; at < N; at += 4) accumulate_four(target + at, more.values + at);
  } else {
    for (int lane = 0; lane < N; ++lane) accumulate(target + lane, more.values[lane]);
  }
}

/// `rows` rows of `width` elements, which is what a job's items cover. Every array starts on a
/// 16-byte boundary.
struct Extent {
  Element element = Element::f32;
  uint64_t rows = 0;
  uint32_t width = 0;
};

/// Row r of `out` becomes a row of the input. With `offsets`, the mean of its sources' rows follows
/// it, so that `out` is twice as wide.
struct Gather {
  Extent extent;
  /// The input. A reference r >= 0 is row r of `near`, and any other is row ~r of `far`.
  const void* near = nullptr;
  const void* far = nullptr;
  const int32_t* selves = nullptr;  ///< The reference of each row; if null, its own number.
  const int32_t* offsets = nullptr;
  const int32_t* sources = nullptr;
  void* out = nullptr;

  template <class T, int N>
  DROVER_ANYWHERE void item(uint32_t index) const {
    using P = Pack<T, N>;
    const uint32_t packs = extent.width / N;
    const uint32_t row = index / packs;
    const uint32_t column = index % packs;
    const auto load = [&](int32_t reference) {
      const auto* table = static_cast<const P*>(reference >= 0 ? near : far);
      return table[static_cast<size_t>(reference >= 0 ? reference : ~reference) * packs + column];
    };
    P* result = static_cast<P*>(out) + size_t{row} * packs * (offsets != nullptr ? 2 : 1) + column;
    const P self = load(selves != nullptr ? selves[row] : static_cast<int32_t>(row));
    if (offsets != nullptr) {
      const int32_t begin = offsets[row];
      const int32_t end = offsets[row + 1];
      Floats<N> sum;
      int32_t edge = begin;
      // Four loads in flight hide the memory's latency.
      for (; end - edge >= 4; edge += 4) {
        const P loaded[] = {load(sources[edge]), load(sources[edge + 1]), load(sources[edge + 2]),
                            load(sources[edge + 3])};
        for (const P& pack : loaded) sum.add(pack);
      }
      for (; edge < end; ++edge) sum.add(load(sources[edge]));
      result[packs] =
          sum.template packed<T>(end > begin ? 1.0F / static_cast<float>(end - begin) : 0);
    }
    *result = self;
  }
};

/// Adds the gradient of a Gather with `offsets`, from one table and with no `selves`, to
/// `gradient`.
struct GatherBackward {
  Extent extent;
  const void* out_gradient = nullptr;
  const int32_t* offsets = nullptr;
  const int32_t* sources = nullptr;
  float* gradient = nullptr;

  template <class T, int N>
  DROVER_ANYWHERE void item(uint32_t index) const {
    const uint32_t packs = extent.width / N;
    const uint32_t row = index / packs;
    const uint32_t column = index % packs;
    const auto* halves =
        static_cast<const Pack<T, N>*>(out_gradient) + size_t{row} * 2 * packs + column;
    float* first_row = gradient + size_t{column} * N;
    Floats<N> own;
    own.add(halves[0]);
    accumulate(first_row + size_t{row} * extent.width, own);

    const int32_t begin = offsets[row];
    const int32_t end = offsets[row + 1];
    if (begin == end) return;
    Floats<N> share;
    share.add(halves[packs], 1.0F / static_cast<float>(end - begin));
    for (int32_t edge = begin; edge < end; ++edge) {
      accumulate(first_row + static_cast<size_t>(sources[edge]) * extent.width, share);
    }
  }
};

/// ReLU and dropout in place. It drops the same elements as the CPU's kernel does.
struct ReluDropout {
  Extent extent;
  void* values = nullptr;
  Dropout dropout;

  template <class T, int N>
  DROVER_ANYWHERE void item(uint32_t index) const {
    Pack<T, N>& place = static_cast<Pack<T, N>*>(values)[index];
    Floats<N> pack;
    pack.add(place);
    for (int lane = 0; lane < N; ++lane) {
      const bool dropped =
          pack.values[lane] <= 0 || element_bits(dropout.key, index * N + lane) < dropout.threshold;
      if (dropped) pack.values[lane] = 0;
    }
    place = pack.template packed<T>(dropout.scale);
  }
};

struct ReluDropoutBackward {
  Extent extent;
  const void* out = nullptr;
  const void* out_gradient = nullptr;
  float scale = 1;
  void* gradient = nullptr;

  template <class T, int N>
  DROVER_ANYWHERE void item(uint32_t index) const {
    using P = Pack<T, N>;
    const P mask = static_cast<const P*>(out)[index];
    Floats<N> pack;
    pack.add(static_cast<const P*>(out_gradient)[index]);
    for (int lane = 0; lane < N; ++lane) {
      if (widen(mask.values[lane]) <= 0) pack.values[lane] = 0;
    }
    static_cast<P*>(gradient)[index] = pack.template packed<T>(scale);
  }
};

template <class T, int N, class Runner, class Job>
void run_in_packs(const Runner& runner, const Job& job) {
  if constexpr (N > 1) {
    bool fits = job.extent.width % N == 0;
    if constexpr (requires { job.stride(); }) fits &= job.stride() % N == 0;
    if (!fits) return run_in_packs<T, N / 2>(runner, job);
  }
  const uint64_t count = job.extent.rows * (job.extent.width / N);
  if (count > INT32_MAX) throw std::length_error("a layer of a batch is too large for one kernel");
  if (count > 0) runner.template run<T, N>(job, static_cast<uint32_t>(count));
}

/// Chooses the type and the widest pack, and has `runner` do the items.
template <class Runner, class Job>
void dispatch(const Runner& runner, const Job& job) {
  if constexpr (requires { Job::fp32_pack; }) {
    run_in_packs<float, Job::fp32_pack>(runner, job);
  } else if (job.extent.element == Element::f32) {
    run_in_packs<float, 4>(runner, job);
  } else {
    run_in_packs<Bf16, 8>(runner, job);
  }
}

struct HostRunner {
  template <class T, int N, class Job>
  void run(const Job& job, uint32_t count) const {
    for (uint32_t index = 0; index < count; ++index) job.template item<T, N>(index);
  }
};

/// Queues the job on a CUDA stream. Defined for each job that cuda/gpu.hpp lists.
template <class Job>
void launch(const Job& job, void* stream);

}  // namespace drover::train::items
