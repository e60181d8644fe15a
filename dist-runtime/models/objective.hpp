#pragma once

// What comes after a model's last layer: the loss, and for links the decoder.

#include <ATen/core/Tensor.h>

#include "protocol/task.hpp"

namespace drover {

/// Sums over a batch's examples.
struct Judgement {
  at::Tensor loss;
  /// The share of right answers, or the squared error, or the reciprocal rank among the negatives.
  at::Tensor merit;
};

/// A model of quantities computes (value - mean) / deviation. Undefined for the other objectives.
struct TargetScale {
  at::Tensor mean;
  at::Tensor deviation;
};

/// `labels` has a row of int32 for each example, which for labels and values are floats' bits. A
/// NaN there is left out.
Judgement judge_nodes(Objective objective, const at::Tensor& out, const at::Tensor& labels,
                      const TargetScale& scale);

/// The rows whose products with others score edges from these sources. `decoder` is DistMult's row
/// for each relation, or is undefined.
at::Tensor link_queries(const at::Tensor& sources, const at::Tensor& relations,
                        const at::Tensor& decoder);

/// The cross-entropy of each target among its negatives. `labels` has a LinkLabel for each example.
Judgement judge_links(const TaskSpec& task, const at::Tensor& out, const at::Tensor& labels,
                      const at::Tensor& negatives, const at::Tensor& decoder);

/// [2, queries]: how many candidates score above each query's answer, and how many the same to
/// rounding. `known` are places in the matrix of queries by candidates that do not count.
at::Tensor count_rivals(const at::Tensor& queries, const at::Tensor& answers,
                        const at::Tensor& candidates, const at::Tensor& known);

}  // namespace drover
