#include "dist-runtime/train/tasks/link_prediction/head.hpp"

#include <ATen/core/grad_mode.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/cross_entropy_loss.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/stack.h>

#include <cmath>

namespace drover::train {

at::Tensor link_queries(const at::Tensor& sources, const at::Tensor& relations,
                        const at::Tensor& decoder) {
  return decoder.defined() ? sources * decoder.index_select(0, relations) : sources;
}

BatchLoss link_loss(const catalog::TaskSpec& task, const at::Tensor& out, const at::Tensor& labels,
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
  // A negative that happens to be the target is masked out.
  const at::Tensor drawn = negatives.view({-1, task.negatives}).index_select(0, sets);
  wrong = wrong.masked_fill(drawn.eq(labels.narrow(1, 1, 1)), -INFINITY);
  return {.loss = at::cross_entropy_loss(at::cat({right, wrong}, 1), sets.new_zeros({examples}), {},
                                         at::Reduction::Sum),
          .score = (wrong.ge(right).sum(1, false, at::kFloat) + 1).reciprocal().sum()};
}

at::Tensor count_candidates(const at::Tensor& queries, const at::Tensor& answers,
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

void LinkHead::make_parameters(const AddParameter& add) {
  if (task_.distmult)
    decoder_ =
        add("decoder_relations", at::ones({relations_, static_cast<int64_t>(task_.outputs)}));
}

at::Tensor LinkHead::rows(std::span<float> values, at::Device device) const {
  return TensorViewer{.from = at::kCPU, .to = device}(values).view(
      {-1, static_cast<int64_t>(task_.outputs)});
}

at::Tensor LinkHead::queries(const Ranking& ranking, at::Device device) const {
  return link_queries(rows(ranking.sources, device),
                      TensorViewer{.from = at::kCPU, .to = device}(ranking.relations), decoder_);
}

void LinkHead::rank(const Ranking& ranking, at::Device device, std::span<int64_t> counts) const {
  const at::NoGradGuard no_gradient;
  const at::Tensor more = count_candidates(
      queries(ranking, device), rows(ranking.targets, device), rows(ranking.candidates, device),
      TensorViewer{.from = at::kCPU, .to = device}(ranking.known));
  TensorViewer{.from = at::kCPU, .to = at::kCPU}(counts).add_(more.flatten().cpu());
}

at::Tensor LinkHead::score_all(const Ranking& ranking, at::Device device) const {
  const at::NoGradGuard no_gradient;
  return queries(ranking, device).mm(rows(ranking.candidates, device).t()).cpu().contiguous();
}

at::Tensor LinkHead::score_pairs(const Ranking& ranking, at::Device device) const {
  const at::NoGradGuard no_gradient;
  return (queries(ranking, device) * rows(ranking.targets, device)).sum(1).cpu().contiguous();
}

}  // namespace drover::train
