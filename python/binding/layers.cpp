// The CPU's kernels, for drover.nn. python/drover/_kernels.py has checked every size and index, and
// shares the rows `begin` to `end` out among its threads.

#include <bit>
#include <numeric>

#include "dist-runtime/kernels/activation.hpp"
#include "dist-runtime/kernels/attention.hpp"
#include "dist-runtime/kernels/sum_gradient.hpp"
#include "python/binding/boundary.hpp"

namespace drover::python {

extern "C" {

void drover_has_layer_kernels(int* answer) {
  *answer = kernels::dense_kernels(false) != nullptr ? 1 : 0;
}

/// Orders the edges by target. With `loops`, each target gets one self-loop in place of its own.
/// `offsets` is zeroed, and has two places more than there are targets.
void drover_group_edges(const int64_t* from, const int64_t* to, size_t edges, size_t targets,
                        int loops, int32_t* offsets, int32_t* sources) {
  const auto for_each_edge = [&](auto visit) {
    for (size_t edge = 0; edge < edges; ++edge) {
      if (loops == 0 || from[edge] != to[edge]) visit(from[edge], to[edge]);
    }
    for (size_t target = 0; target < targets && loops != 0; ++target) visit(target, target);
  };
  for_each_edge([&](size_t, size_t target) { ++offsets[target + 2]; });
  std::partial_sum(offsets, offsets + targets + 2, offsets);
  for_each_edge([&](size_t source, size_t target) {
    sources[offsets[target + 1]++] = static_cast<int32_t>(source);
  });
}

/// How many values there are, without the zeros at their end.
void drover_count_used(const float* values, size_t count, size_t* used) {
  // Runs are taken from the end but each is read forwards, so longer ones are slower.
  constexpr size_t run = 64;
  for (; count >= run; count -= run) {
    uint32_t bits = 0;
    for (size_t at = 0; at < run; ++at) bits |= std::bit_cast<uint32_t>(values[count - run + at]);
    if (bits << 1 != 0) break;
  }
  while (count > 0 && values[count - 1] == 0) --count;
  *used = count;
}

void drover_sum(const kernels::IndexedRows* rows, const kernels::Sums* sums, size_t width,
                size_t begin, size_t end, float* out) {
  kernels::row_kernels().sum(*rows, *sums, {begin, end}, width, out + begin * width);
}

Status drover_sum_gradient(const int32_t* sources, const kernels::Sums* sums, size_t targets,
                           const float* of_sums, size_t width, size_t begin, size_t end,
                           float* out) {
  return guarded([&] {
    kernels::sum_gradient(sources, *sums, targets, of_sums, {begin, end}, width,
                          out + begin * width);
  });
}

Status drover_dense(const float* rows, const float* weights, size_t inputs, size_t outputs,
                    const float* bias, size_t begin, size_t end, float* out) {
  return guarded([&] {
    kernels::dense_kernels(false)->forward({rows, weights, inputs, outputs}, bias, begin, end, out);
  });
}

/// The gradient of the bias follows that of the weights.
Status drover_dense_gradient(const float* rows, const float* weights, size_t inputs, size_t outputs,
                             const float* of_out, size_t begin, size_t end, float* of_rows,
                             float* of_weights) {
  return guarded([&] {
    kernels::dense_kernels(false)->backward(
        {rows, weights, inputs, outputs},
        {of_out, of_out, of_rows, of_weights, of_weights + inputs * outputs}, begin, end);
  });
}

Status drover_attend(const kernels::AttentionLayer* layer, size_t begin, size_t end, float* out) {
  return guarded([&] { kernels::attention_kernels(false)->forward(*layer, {begin, end}, out); });
}

Status drover_attend_gradient(const kernels::AttentionLayer* layer,
                              const kernels::AttentionGradients* gradients, size_t begin,
                              size_t end) {
  return guarded(
      [&] { kernels::attention_kernels(false)->backward(*layer, *gradients, {begin, end}); });
}

void drover_score_gradient(const kernels::AttentionLayer* layer, size_t targets,
                           const float* of_logits, size_t begin, size_t end, float* of_scores) {
  kernels::score_gradient(*layer, targets, of_logits, {begin, end}, of_scores);
}

void drover_dropout(const float* values, double rate, uint64_t key, size_t begin, size_t end,
                    float* out) {
  kernels::activation_kernels().dropout(values, begin, end, Dropout::with_rate(rate, key), out);
}

}  // extern "C"

}  // namespace drover::python
