#pragma once

// What layers are made of. Each works on the CPU and on a GPU, has a gradient, and makes nothing
// that has a whole row for each edge.

#include <ATen/core/Tensor.h>

namespace drover {

/// One layer's sampled graph. Its targets are the first of its sources.
struct Block {
  at::Tensor offsets;  ///< int32. Target t has the edges from offsets[t] up to offsets[t + 1].
  at::Tensor sources;  ///< int32. Each edge's row.

  // Only for a model that needs them.
  at::Tensor degrees;        ///< float. How many edges end in each source, in the whole graph.
  at::Tensor relations;      ///< int32. Each edge's.
  at::Tensor shares;         ///< float. 1 over the number of its target's edges of that relation.
  at::Tensor edge_features;  ///< float. [edges, ModelSpec::edge_features].

  uint64_t key = 0;  ///< Random bits, which are this layer's in this step.
  /// With Model::Needs::means_only, a block may have no edges. Its rows then hold so many sums
  /// already.
  int64_t sums = 1;
};

/// The targets' own rows.
at::Tensor own_rows(const at::Tensor& rows, const Block& block);

/// [targets, 2 x width]: each target's row, and the mean of its sources' rows or else zeros.
at::Tensor self_and_mean(const at::Tensor& rows, const Block& block);

/// [targets, 2 x width]: each target's row, and GCN's sum of that and its sources' rows. The sum is
/// normalised by the degrees in the whole graph, and is unbiased under sampling.
at::Tensor self_and_normalized_sum(const at::Tensor& rows, const Block& block);

/// [targets, (1 + relations) x width]: each target's row, and for each relation the sum of its
/// sources' rows, weighted by their shares.
at::Tensor self_and_relation_means(const at::Tensor& rows, const Block& block, int64_t relations);

/// [targets, sums x width], from `weights` of [edges, sums]: for each column of those, the
/// weighted sum of the target's sources' rows.
at::Tensor weighted_sums(const at::Tensor& rows, const Block& block, const at::Tensor& weights);

/// Graph attention. A row has each head's values, then each head's score for the node as a source,
/// and then as a target. For each head, a target gets the mean of its own and its sources' values,
/// weighted by the softmax of leaky_relu(source's score + target's score, 0.2).
at::Tensor attend(const at::Tensor& rows, const Block& block, int64_t heads);

/// attend() on the values `rows` x `weight`, whose scores are their dot products with `attention`.
/// That is [2, heads, width]: a vector for each head for sources, and then for targets. On the CPU
/// it sums before it projects, where that is less work.
at::Tensor project_and_attend(const at::Tensor& rows, const Block& block, const at::Tensor& weight,
                              const at::Tensor& attention, bool bf16 = false);

/// ReLU and then dropout, in place and in one pass. The key decides what is dropped.
at::Tensor relu_dropout(const at::Tensor& values, double rate, uint64_t key);

/// A layer norm and then relu_dropout(), which on the CPU are one pass.
at::Tensor norm_relu_dropout(const at::Tensor& values, const at::Tensor& scale,
                             const at::Tensor& shift, double rate, uint64_t key);

struct DenseOptions {
  bool activated = false;  ///< By ReLU and then dropout.
  double dropout = 0;
  uint64_t key = 0;
  bool bf16 = false;  ///< Lets it round the factors to bf16, where that is faster.
};

/// rows x weight + bias, and its activation, which on the CPU are one pass over the rows.
at::Tensor dense(const at::Tensor& rows, const at::Tensor& weight, const at::Tensor& bias,
                 const DenseOptions& options = {});

}  // namespace drover
