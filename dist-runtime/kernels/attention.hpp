#pragma once

// Graph attention that sums each head's rows before it projects them. A sampled block has several
// times more sources than targets, so that saves most of the matrix product. The sums are never in
// memory as a whole: a few targets at a time go through all of it while they are in the cache.

#include "dist-runtime/kernels/dense.hpp"
#include "dist-runtime/kernels/row_kernels.hpp"

namespace drover::kernels {

struct AttentionLayer {
  IndexedRows rows;
  const int32_t* offsets = nullptr;  ///< A self-loop is an edge like any other.
  size_t inputs = 0;
  size_t heads = 0;
  size_t outputs = 0;              ///< Of each head.
  const float* weights = nullptr;  ///< [heads, inputs, outputs].
  /// [2, heads, inputs]: what gives each head's score for a row as a source, and then as a target.
  const float* scoring = nullptr;
  float slope = 0.2F;  ///< Of the leaky ReLU.
  // These two are [edges, heads]. The forward pass writes them, and the backward pass reads them.
  float* logits = nullptr;
  float* coefficients = nullptr;
};

struct AttentionGradients {
  const float* of_out = nullptr;
  float* of_logits = nullptr;  ///< [edges, heads].
  float* of_sums = nullptr;    ///< [targets, heads, inputs]; null if the rows need no gradient.
  // These two are overwritten with the sum over the targets of the call.
  float* of_weights = nullptr;
  float* of_scoring = nullptr;
};

/// The attention kernels for one instruction set.
struct AttentionKernels {
  const RowKernels& rows;
  const DenseKernels& dense;
  void (*softmax)(AttentionLayer layer, Targets targets);

  /// Writes the targets' rows of `out`, which is [targets, heads x outputs].
  void forward(const AttentionLayer& layer, Targets targets, float* out) const;
  void backward(const AttentionLayer& layer, const AttentionGradients& gradients,
                Targets targets) const;
};

/// After the backward pass of all `targets`: writes some rows of the scores' gradient, which is
/// [rows, 2 x heads]. That times the scoring is a term of the rows' gradient; sum_gradient() has
/// the other.
void score_gradient(const AttentionLayer& layer, size_t targets, const float* of_logits,
                    Targets rows, float* of_scores);

/// The kernels for each instruction set that has dense kernels, fastest first.
std::vector<AttentionKernels> supported_attention_kernels();
/// As dense_kernels().
const AttentionKernels* attention_kernels(bool bf16_allowed);

}  // namespace drover::kernels
