// Sums over a target's edges, each with a weight: the caller's, GCN's or R-GCN's.

#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/eye.h>
#include <ATen/ops/zeros.h>
#include <ATen/ops/zeros_like.h>
#include <torch/csrc/autograd/custom_function.h>

#include <numeric>

#include "dist-runtime/train/operators/cpu.hpp"
#include "dist-runtime/train/operators/edge_operators.hpp"
#include "dist-runtime/train/operators/run_kernel.hpp"

namespace drover {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;
using train::floats;
using train::per_target;

struct WeightedSums : torch::autograd::Function<WeightedSums> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& rows,
                            const at::Tensor& weights, const at::Tensor& offsets,
                            const at::Tensor& sources) {
    context->save_for_backward({rows, weights, offsets, sources});
    at::Tensor out =
        at::empty({offsets.size(0) - 1, weights.size(1) * rows.size(1)}, rows.options());
    train::run_on_device_of(rows, train::items::WeightedSums{
                                      .extent = per_target(offsets, rows.size(1)),
                                      .edges = {train::indices(offsets), train::indices(sources)},
                                      .sums = static_cast<uint32_t>(weights.size(1)),
                                      .rows = floats(rows),
                                      .weights = floats(weights),
                                      .out = out.data_ptr<float>()});
    return out;
  }

  static variable_list backward(AutogradContext* context, variable_list gradients) {
    const variable_list saved = context->get_saved_variables();
    const at::Tensor& rows = saved[0];
    const at::Tensor& weights = saved[1];
    const train::items::Edges edges{train::indices(saved[2]), train::indices(saved[3])};
    const at::Tensor of_out = train::packed(gradients[0]);
    variable_list of_inputs(4);
    if (context->needs_input_grad(0)) {
      of_inputs[0] = at::zeros_like(rows);
      train::run_on_device_of(
          rows, train::items::WeightedSumsBackward{.extent = per_target(saved[2], rows.size(1)),
                                                   .edges = edges,
                                                   .sums = static_cast<uint32_t>(weights.size(1)),
                                                   .out_gradient = floats(of_out),
                                                   .weights = floats(weights),
                                                   .gradient = of_inputs[0].data_ptr<float>()});
    }
    if (context->needs_input_grad(1)) {
      of_inputs[1] = at::empty_like(weights);
      train::run_on_device_of(
          rows, train::items::SumWeightsBackward{.extent = per_target(saved[2], weights.size(1)),
                                                 .edges = edges,
                                                 .width = static_cast<size_t>(rows.size(1)),
                                                 .out_gradient = floats(of_out),
                                                 .rows = floats(rows),
                                                 .gradient = of_inputs[1].data_ptr<float>()});
    }
    return of_inputs;
  }
};

}  // namespace

at::Tensor weighted_sums(const at::Tensor& rows, const Block& block, const at::Tensor& weights) {
  train::expect_edges(block);
  TORCH_CHECK(weights.dim() == 2 && weights.size(0) == block.sources.size(0),
              "weighted_sums takes a row of weights for each edge, and not ", weights.sizes());
  if (!train::has_cpu_kernel(rows)) {
    return WeightedSums::apply(train::packed(rows), weights.contiguous(), block.offsets,
                               block.sources);
  }
  return train::sum_rows(
      rows, {.offsets = block.offsets, .sources = block.sources, .count = weights.size(1)},
      weights);
}

at::Tensor self_and_normalized_sum(const at::Tensor& rows, const Block& block) {
  if (!block.offsets.defined()) return rows;
  TORCH_CHECK(block.degrees.defined(), "a normalised sum needs Model::Needs::degrees");
  // The true degree times a uniform sample's mean is the whole sum, without bias.
  const at::Tensor degrees = block.degrees.unsqueeze(1);
  const at::Tensor roots = (degrees + 1).rsqrt();
  if (!train::has_cpu_kernel(rows)) {
    const auto halves = self_and_mean(rows * roots, block).chunk(2, 1);
    return at::cat({own_rows(rows, block), halves[0].addcmul(halves[1], own_rows(degrees, block)) *
                                               own_rows(roots, block)},
                   1);
  }
  const Block looped = train::with_loops(block);
  const at::Tensor weights = at::empty(looped.sources.sizes(), rows.options());
  const int32_t* const offsets = train::indices(looped.offsets);
  const int32_t* const sources = train::indices(looped.sources);
  const float* const root = floats(roots);
  const float* const degree = floats(degrees);
  auto* const weight = weights.data_ptr<float>();
  train::for_each_share(block.offsets.size(0) - 1, [&](int64_t, kernels::Targets some) {
    for (size_t target = some.begin; target < some.end; ++target) {
      const int32_t loop = offsets[target + 1] - 1;
      const float scale =
          root[target] * degree[target] / static_cast<float>(std::max(loop - offsets[target], 1));
      for (int32_t edge = offsets[target]; edge < loop; ++edge)
        weight[edge] = root[sources[edge]] * scale;
      weight[loop] = root[target] * root[target];
    }
  });
  return train::sum_rows(
      rows, {.offsets = looped.offsets, .sources = looped.sources, .with_own = true}, weights);
}

at::Tensor self_and_relation_means(const at::Tensor& rows, const Block& block, int64_t relations) {
  if (!block.offsets.defined()) return rows;
  TORCH_CHECK(block.relations.defined(), "means by relation need Model::Needs::relations");
  if (!train::has_cpu_kernel(rows)) {
    const at::Tensor weights =
        at::eye(relations, block.shares.options()).index_select(0, block.relations) *
        block.shares.unsqueeze(1);
    return at::cat({own_rows(rows, block), weighted_sums(rows, block, weights)}, 1);
  }
  // Each target's edges are sorted by relation, by counting.
  const int64_t targets = block.offsets.size(0) - 1;
  const train::SumSpec spec{
      .offsets = at::zeros({targets * relations + 1}, block.offsets.options()),
      .sources = at::empty_like(block.sources),
      .count = relations,
      .with_own = true};
  const at::Tensor weights = at::empty_like(block.shares);
  const int32_t* const offsets = train::indices(block.offsets);
  const int32_t* const sources = train::indices(block.sources);
  const int32_t* const relation = train::indices(block.relations);
  const float* const shares = floats(block.shares);
  auto* const all_ends = spec.offsets.data_ptr<int32_t>() + 1;
  auto* const sorted = spec.sources.data_ptr<int32_t>();
  auto* const weight = weights.data_ptr<float>();
  train::for_each_share(targets, [&](int64_t, kernels::Targets some) {
    for (size_t target = some.begin; target < some.end; ++target) {
      int32_t* const ends = all_ends + target * relations;
      for (int32_t edge = offsets[target]; edge < offsets[target + 1]; ++edge) {
        TORCH_CHECK(relation[edge] < relations, "the graph has more than ", relations,
                    " relations");
        ++ends[relation[edge]];
      }
      std::exclusive_scan(ends, ends + relations, ends, offsets[target]);
      for (int32_t edge = offsets[target]; edge < offsets[target + 1]; ++edge) {
        const int32_t place = ends[relation[edge]]++;
        sorted[place] = sources[edge];
        weight[place] = shares[edge];
      }
    }
  });
  return train::sum_rows(rows, spec, weights);
}

}  // namespace drover
