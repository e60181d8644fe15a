#include "dist-runtime/models/objective.hpp"

#include <ATen/TensorOperators.h>
#include <ATen/ops/binary_cross_entropy_with_logits.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/cross_entropy_loss.h>
#include <ATen/ops/stack.h>

#include <cmath>

namespace drover {

Judgement judge_nodes(Objective objective, const at::Tensor& out, const at::Tensor& labels,
                      const TargetScale& scale) {
  if (objective == Objective::one_class) {
    const at::Tensor classes = labels.squeeze(1).to(at::kLong);
    return {.loss = at::cross_entropy_loss(out, classes, {}, at::Reduction::Sum),
            .merit = out.argmax(1).eq(classes).sum()};
  }
  const at::Tensor given = labels.view(at::kFloat);
  const at::Tensor values = given.nan_to_num(0);
  const at::Tensor present = given.eq(given).to(at::kFloat);
  const at::Tensor weights = present / present.sum(1, true).clamp_min(1);
  if (objective == Objective::values) {
    const at::Tensor errors =
        (out - (values - scale.mean) / scale.deviation * present).square() * weights;
    return {.loss = errors.sum(), .merit = (errors.detach() * scale.deviation.square()).sum()};
  }
  return {
      .loss = at::binary_cross_entropy_with_logits(out, values, weights, {}, at::Reduction::Sum),
      .merit = (out.gt(0).eq(values.gt(0.5)) * weights).sum()};
}

at::Tensor link_queries(const at::Tensor& sources, const at::Tensor& relations,
                        const at::Tensor& decoder) {
  return decoder.defined() ? sources * decoder.index_select(0, relations) : sources;
}

Judgement judge_links(const TaskSpec& task, const at::Tensor& out, const at::Tensor& labels,
                      const at::Tensor& negatives, const at::Tensor& decoder) {
  const int64_t examples = labels.size(0);
  const auto columns = labels.to(at::kLong).t().contiguous().unbind();
  const at::Tensor& targets = columns[1];
  const at::Tensor& sets = columns[3];
  // In one lookup, since the backward pass of each makes a gradient as large as `out`.
  const auto rows = out.index_select(0, at::cat({columns[0], targets, negatives.to(at::kLong)}))
                        .split_with_sizes({examples, examples, negatives.size(0)});
  const at::Tensor queries = link_queries(rows[0], columns[2], decoder);
  const at::Tensor right = (queries * rows[1]).sum(1, true);

  at::Tensor wrong;
  if (!task.shared_negatives) {
    wrong = (rows[2].view({examples, task.negatives, -1}) * queries.unsqueeze(1)).sum(2);
  } else if (wrong = queries.mm(rows[2].t()); negatives.size(0) > task.negatives) {
    const at::Tensor own_set = sets.view({examples, 1, 1}).expand({examples, 1, task.negatives});
    wrong = wrong.view({examples, -1, task.negatives}).gather(1, own_set).squeeze(1);
  }
  // A negative that happens to be the target is none.
  const at::Tensor drawn = negatives.view({-1, task.negatives}).index_select(0, sets);
  wrong = wrong.masked_fill(drawn.eq(labels.narrow(1, 1, 1)), -INFINITY);
  return {.loss = at::cross_entropy_loss(at::cat({right, wrong}, 1), sets.new_zeros({examples}), {},
                                         at::Reduction::Sum),
          .merit = (wrong.ge(right).sum(1, false, at::kFloat) + 1).reciprocal().sum()};
}

at::Tensor count_rivals(const at::Tensor& queries, const at::Tensor& answers,
                        const at::Tensor& candidates, const at::Tensor& known) {
  const at::Tensor right = (queries * answers).sum(1, true);
  // Equal rows must tie, though their products are summed in different orders.
  const at::Tensor rounding = (queries * answers).abs().sum(1, true) * 2e-6;
  const at::Tensor scores = queries.mm(candidates.t());
  scores.view({-1}).index_fill_(0, known, -INFINITY);
  // Counted from below, so that a NaN loses.
  const auto others = [&](const at::Tensor& below) {
    return candidates.size(0) - below.sum(1, false, at::kInt);
  };
  const at::Tensor above = others(scores.le(right + rounding));
  return at::stack({above, others(scores.lt(right - rounding)) - above}).to(at::kLong);
}

}  // namespace drover
