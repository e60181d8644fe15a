#include "dist-runtime/kernels/attention.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <numbers>
#include <numeric>
#include <utility>

#include "base/buffer.hpp"
#include "base/simd.hpp"

namespace drover::kernels {
namespace {

/// The targets that go through at a time. Their sources' rows should stay in the second cache.
constexpr size_t chunk_targets = 96;

/// e to a power of at most 0, to a float's precision, in arithmetic that vectorises.
float exponential(float power) {
  constexpr float rounder = 0x1.8p23F;
  const float bounded = power < -87 ? -87.0F : power;
  const float shifted = bounded * std::numbers::log2e_v<float> + rounder;
  const float twos = shifted - rounder;
  const float rest = bounded - twos * 0x1.62e4p-1F - twos * 0x1.7f7d1cp-20F;  // ln 2 in two parts.
  float sum = 1.0F / 5040;
  for (const float factorial : {720.0F, 120.0F, 24.0F, 6.0F, 2.0F, 1.0F, 1.0F})
    sum = sum * rest + 1 / factorial;
  return power < -87 ? 0
                     : sum * std::bit_cast<float>((std::bit_cast<uint32_t>(shifted) + 127) << 23);
}

/// `Count` heads of a row, as a vector.
template <size_t Count>
struct Heads {
  explicit Heads(const float* from) { std::memcpy(&values, from, sizeof values); }
  void store(float* to) const { std::memcpy(to, &values, sizeof values); }
  void add_to(float* to) const {
    Heads sum(to);
    sum.values += values;
    sum.store(to);
  }

  simd::Vector<Count> values;
};

/// Calls `body<Count>(first)` for runs of the heads that make them up.
template <class Body>
void for_each_run(size_t heads, Body body) {
  size_t first = 0;
  for (; first + 4 <= heads; first += 4) body.template operator()<4>(first);
  for (; first < heads; ++first) body.template operator()<1>(first);
}

/// Calls `body<Count>(target, head, begin, end)` for each target's runs of heads, with its edges.
template <class Body>
void for_each_target(const AttentionLayer& layer, Targets targets, Body body) {
  for (size_t target = targets.begin; target < targets.end; ++target) {
    for_each_run(layer.heads, [&]<size_t Count>(size_t head) {
      body.template operator()<Count>(target, head, layer.offsets[target],
                                      layer.offsets[target + 1]);
    });
  }
}

void softmax(AttentionLayer layer, Targets targets) {
  const size_t heads = layer.heads;
  float* const out = layer.coefficients;
  for_each_target(layer, targets, [&]<size_t Count>(size_t, size_t head, size_t begin, size_t end) {
    auto highest = simd::Vector<Count>{} - INFINITY;
    for (size_t edge = begin; edge < end; ++edge) {
      Heads<Count> bent(layer.logits + edge * heads + head);
      bent.values = bent.values > 0 ? bent.values : bent.values * layer.slope;
      highest = bent.values > highest ? bent.values : highest;
      bent.store(out + edge * heads + head);
    }
    for (size_t edge = begin; edge < end; ++edge) {
      Heads<Count> lowered(out + edge * heads + head);
      lowered.values -= highest;
      lowered.store(out + edge * heads + head);
    }
  });
  for (float& value : std::span(out + layer.offsets[targets.begin] * heads,
                                out + layer.offsets[targets.end] * heads))
    value = exponential(value);
  for_each_target(layer, targets, [&]<size_t Count>(size_t, size_t head, size_t begin, size_t end) {
    simd::Vector<Count> total{};
    for (size_t edge = begin; edge < end; ++edge)
      total += Heads<Count>(out + edge * heads + head).values;
    total = 1 / total;
    for (size_t edge = begin; edge < end; ++edge) {
      Heads<Count> share(out + edge * heads + head);
      share.values *= total;
      share.store(out + edge * heads + head);
    }
  });
}

/// Turns the gradient of the coefficients, which is in `of_logits`, into that of the logits.
void softmax_backward(const AttentionLayer& layer, const AttentionGradients& gradients,
                      Targets targets) {
  for_each_target(layer, targets, [&]<size_t Count>(size_t, size_t head, size_t begin, size_t end) {
    const auto at = [&](const float* array, size_t edge) {
      return Heads<Count>(array + edge * layer.heads + head);
    };
    simd::Vector<Count> mean{};
    for (size_t edge = begin; edge < end; ++edge)
      mean += at(layer.coefficients, edge).values * at(gradients.of_logits, edge).values;
    for (size_t edge = begin; edge < end; ++edge) {
      Heads<Count> result = at(gradients.of_logits, edge);
      result.values = (result.values - mean) * at(layer.coefficients, edge).values;
      result.values =
          at(layer.logits, edge).values > 0 ? result.values : result.values * layer.slope;
      result.store(gradients.of_logits + edge * layer.heads + head);
    }
  });
}

/// The work on a few targets that does not involve the weights.
class Chunk {
 public:
  Chunk(const AttentionLayer& layer, const RowKernels& kernels)
      : layer_(layer),
        kernels_(kernels),
        sums_(chunk_targets * layer.heads * layer.inputs),
        by_target_(chunk_targets * layer.heads) {
    std::iota(numbers_.begin(), numbers_.end(), 0);
  }

  void write_logits(Targets targets) {
    const size_t heads = layer_.heads;
    kernels_.dot_edges(layer_.rows, layer_.offsets, targets, scoring(0), layer_.inputs,
                       layer_.logits);
    kernels_.dot_edges(own_rows(targets), numbers_.data(),
                       {.end = targets.end - targets.begin, .cached = true}, scoring(1),
                       layer_.inputs, by_target_.data());
    for_each_target(layer_, targets,
                    [&]<size_t Count>(size_t target, size_t head, size_t begin, size_t end) {
                      const Heads<Count> own(&by_target_[(target - targets.begin) * heads + head]);
                      for (size_t edge = begin; edge < end; ++edge)
                        own.add_to(layer_.logits + edge * heads + head);
                    });
  }

  void add_scoring_gradient(Targets targets, const float* of_logits, float* of_scoring) {
    const size_t heads = layer_.heads;
    std::ranges::fill(by_target_, 0.0F);
    for_each_target(layer_, targets,
                    [&]<size_t Count>(size_t target, size_t head, size_t begin, size_t end) {
                      for (size_t edge = begin; edge < end; ++edge)
                        Heads<Count>(of_logits + edge * heads + head)
                            .add_to(&by_target_[(target - targets.begin) * heads + head]);
                    });
    // Each is one sum for each head, over all edges or all targets.
    const auto add = [&](IndexedRows rows, std::array<int32_t, 2> run, const float* weights,
                         float* total) {
      kernels_.sum(rows,
                   {.offsets = run.data(), .count = heads, .weights = weights, .share_edges = true},
                   {.end = 1, .cached = true}, layer_.inputs, sums_.data());
      std::transform(total, total + heads * layer_.inputs, sums_.begin(), total, std::plus());
    };
    add(layer_.rows, {layer_.offsets[targets.begin], layer_.offsets[targets.end]}, of_logits,
        of_scoring);
    add(own_rows(targets), {0, numbers_[targets.end - targets.begin]}, by_target_.data(),
        of_scoring + heads * layer_.inputs);
  }

  void sum(Targets targets) {
    kernels_.sum(layer_.rows,
                 {.offsets = layer_.offsets,
                  .count = layer_.heads,
                  .weights = layer_.coefficients,
                  .share_edges = true},
                 targets, layer_.inputs, sums_.data());
  }

  /// A head's dense layer, on the last sum().
  DenseLayer projection(size_t head) const {
    return {.rows = sums_.data() + head * layer_.inputs,
            .weights = layer_.weights + head * layer_.inputs * layer_.outputs,
            .inputs = layer_.inputs,
            .outputs = layer_.outputs,
            .row_stride = layer_.heads * layer_.inputs};
  }

 private:
  TargetRows scoring(size_t side) const {
    return {.first = layer_.scoring + side * layer_.heads * layer_.inputs,
            .count = layer_.heads,
            .row_stride = layer_.inputs};
  }
  IndexedRows own_rows(Targets targets) const {
    return {layer_.rows.matrix + targets.begin * layer_.inputs, numbers_.data()};
  }

  const AttentionLayer& layer_;
  const RowKernels& kernels_;
  Buffer<float> sums_;
  Buffer<float> by_target_;
  std::array<int32_t, chunk_targets + 1>
      numbers_{};  ///< As offsets and sources, one loop for each target.
};

void copy_columns(const float* from, size_t from_stride, size_t rows, size_t width, float* to,
                  size_t to_stride) {
  for (size_t row = 0; row < rows; ++row)
    std::copy_n(from + row * from_stride, width, to + row * to_stride);
}

}  // namespace

void AttentionKernels::forward(const AttentionLayer& layer, Targets targets, float* out) const {
  const size_t width = layer.heads * layer.outputs;
  Chunk chunk(layer, rows);
  const std::vector<float> no_bias(layer.outputs);
  Buffer<float> projected(chunk_targets * layer.outputs);
  for (size_t first = targets.begin; first < targets.end; first += chunk_targets) {
    const size_t count = std::min(chunk_targets, targets.end - first);
    chunk.write_logits({first, first + count});
    softmax(layer, {first, first + count});
    chunk.sum({first, first + count, true});
    for (size_t head = 0; head < layer.heads; ++head) {
      dense.forward(chunk.projection(head), no_bias.data(), 0, count, projected.data());
      copy_columns(projected.data(), layer.outputs, count, layer.outputs,
                   out + first * width + head * layer.outputs, width);
    }
  }
}

void AttentionKernels::backward(const AttentionLayer& layer, const AttentionGradients& gradients,
                                Targets targets) const {
  const size_t width = layer.heads * layer.outputs;
  const size_t weights = layer.inputs * layer.outputs;
  Chunk chunk(layer, rows);
  Buffer<float> of_out(chunk_targets * layer.outputs);
  const size_t head_stride = chunk_targets * layer.inputs;
  Buffer<float> of_sums(layer.heads * head_stride);
  Buffer<float> of_weights(weights + layer.outputs);  // The bias's follows, and is not used.
  std::fill_n(gradients.of_weights, layer.heads * weights, 0.0F);
  std::fill_n(gradients.of_scoring, 2 * layer.heads * layer.inputs, 0.0F);
  for (size_t first = targets.begin; first < targets.end; first += chunk_targets) {
    const size_t count = std::min(chunk_targets, targets.end - first);
    chunk.sum({first, first + count});
    for (size_t head = 0; head < layer.heads; ++head) {
      copy_columns(gradients.of_out + first * width + head * layer.outputs, width, count,
                   layer.outputs, of_out.data(), layer.outputs);
      dense.backward(chunk.projection(head),
                     {.out = of_out.data(),
                      .of_out = of_out.data(),
                      .of_rows = &of_sums[head * head_stride],
                      .of_weights = of_weights.data(),
                      .of_bias = of_weights.data() + weights},
                     0, count);
      float* total = gradients.of_weights + head * weights;
      std::transform(total, total + weights, of_weights.begin(), total, std::plus());
      if (gradients.of_sums == nullptr) continue;
      copy_columns(&of_sums[head * head_stride], layer.inputs, count, layer.inputs,
                   gradients.of_sums + (first * layer.heads + head) * layer.inputs,
                   layer.heads * layer.inputs);
    }
    rows.dot_edges(layer.rows, layer.offsets, {first, first + count, true},
                   {.first = of_sums.data(),
                    .count = layer.heads,
                    .row_stride = head_stride,
                    .target_stride = layer.inputs},
                   layer.inputs, gradients.of_logits);
    softmax_backward(layer, gradients, {first, first + count});
    chunk.add_scoring_gradient({first, first + count}, gradients.of_logits, gradients.of_scoring);
  }
}

void score_gradient(const AttentionLayer& layer, size_t targets, const float* of_logits,
                    Targets rows, float* of_scores) {
  const size_t heads = layer.heads;
  const size_t count = rows.end - rows.begin;
  std::fill_n(of_scores + 2 * heads * rows.begin, 2 * heads * count, 0.0F);
  for_each_target(layer, {.end = targets},
                  [&]<size_t Count>(size_t target, size_t head, size_t begin, size_t end) {
                    for (size_t edge = begin; edge < end; ++edge) {
                      const Heads<Count> term(of_logits + edge * heads + head);
                      const size_t source = layer.rows.sources[edge];
                      if (source - rows.begin < count)
                        term.add_to(of_scores + 2 * source * heads + head);
                      if (target - rows.begin < count)
                        term.add_to(of_scores + (2 * target + 1) * heads + head);
                    }
                  });
}

std::vector<AttentionKernels> supported_attention_kernels() {
  static const std::vector<RowKernels> all_rows = supported_row_kernels();
  static const std::vector<DenseKernels> all_dense = supported_dense_kernels();
  const auto softmaxes = simd::for_supported_sets<decltype(AttentionKernels::softmax)>(
      []<simd::Fp32Set Set>(Set) { return &Set::template run<softmax, AttentionLayer, Targets>; });
  std::vector<AttentionKernels> sets;
  for (const DenseKernels& dense : all_dense) {
    const auto rows = std::ranges::find_if(all_rows, [&](const RowKernels& set) {
      return dense.instruction_set.starts_with(set.instruction_set);
    });
    sets.push_back({*rows, dense, softmaxes[rows - all_rows.begin()]});
  }
  return sets;
}

const AttentionKernels* attention_kernels(bool bf16_allowed) {
  static const std::vector<AttentionKernels> supported = supported_attention_kernels();
  for (const AttentionKernels& set : supported) {
    if (bf16_allowed || !set.dense.bf16) return &set;
  }
  return nullptr;
}

}  // namespace drover::kernels
