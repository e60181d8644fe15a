#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_like.h>
#include <torch/csrc/autograd/custom_function.h>

#include "dist-runtime/kernels/attention.hpp"
#include "dist-runtime/train/operators/cpu.hpp"
#include "dist-runtime/train/operators/internal.hpp"
#include "dist-runtime/train/operators/run_kernel.hpp"

namespace drover {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;
using train::floats;

/// `tensors` has the rows, the scoring, the weights, the offsets, the sources, and the logits with
/// the coefficients.
kernels::AttentionLayer attention_layer(const variable_list& tensors) {
  const at::Tensor& weights = tensors[2];
  return {.rows = {floats(tensors[0]), train::indices(tensors[4])},
          .offsets = train::indices(tensors[3]),
          .inputs = static_cast<size_t>(weights.size(1)),
          .heads = static_cast<size_t>(weights.size(0)),
          .outputs = static_cast<size_t>(weights.size(2)),
          .weights = floats(weights),
          .scoring = floats(tensors[1]),
          .logits = tensors[5][0].data_ptr<float>(),
          .coefficients = tensors[5][1].data_ptr<float>()};
}

at::Tensor gradient_of_rows(const variable_list& tensors, const at::Tensor& of_sums,
                            const at::Tensor& of_logits) {
  const kernels::AttentionLayer layer = attention_layer(tensors);
  const int64_t rows = tensors[0].size(0);
  const at::Tensor of_scores = at::empty({rows, tensors[1].size(0)}, of_sums.options());
  train::for_each_share(rows, [&](int64_t, kernels::Targets some) {
    kernels::score_gradient(layer, of_sums.size(0), floats(of_logits), some,
                            of_scores.data_ptr<float>());
  });
  const kernels::Sums sums{.offsets = layer.offsets,
                           .count = layer.heads,
                           .weights = layer.coefficients,
                           .share_edges = true};
  return train::gradient_of_rows(of_sums, layer.rows.sources, sums, rows)
      .addmm_(of_scores, tensors[1]);
}

struct SummingAttention : torch::autograd::Function<SummingAttention> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& rows,
                            const at::Tensor& scoring, const at::Tensor& weights,
                            const Block& looped, bool bf16) {
    const int64_t targets = looped.offsets.size(0) - 1;
    const at::Tensor by_edge =
        at::empty({2, looped.sources.size(0), weights.size(0)}, rows.options());
    at::Tensor out = at::empty({targets, weights.size(0) * weights.size(2)}, rows.options());
    const variable_list tensors{rows, scoring, weights, looped.offsets, looped.sources, by_edge};
    const kernels::AttentionLayer layer = attention_layer(tensors);
    train::for_each_share(targets, [&](int64_t, kernels::Targets some) {
      kernels::attention_kernels(bf16)->forward(layer, some, out.data_ptr<float>());
    });
    context->save_for_backward(tensors);
    context->saved_data["bf16"] = bf16;
    return out;
  }

  static variable_list backward(AutogradContext* context, variable_list gradients) {
    const variable_list saved = context->get_saved_variables();
    const kernels::AttentionLayer layer = attention_layer(saved);
    const kernels::AttentionKernels& set =
        *kernels::attention_kernels(context->saved_data["bf16"].toBool());
    const at::Tensor& weights = saved[2];
    const at::Tensor of_out = gradients[0].contiguous();
    const int64_t targets = of_out.size(0);
    const at::Tensor of_logits = at::empty_like(saved[5][0]);
    const at::Tensor of_sums =
        context->needs_input_grad(0)
            ? at::empty({targets, weights.size(0) * weights.size(1)}, of_out.options())
            : at::Tensor();
    const at::Tensor of_weights =
        at::empty({train::count_shares(targets), weights.numel()}, of_out.options());
    const at::Tensor of_scoring =
        at::empty({train::count_shares(targets), saved[1].numel()}, of_out.options());
    train::for_each_share(targets, [&](int64_t share, kernels::Targets some) {
      set.backward(layer,
                   {.of_out = floats(of_out),
                    .of_logits = of_logits.data_ptr<float>(),
                    .of_sums = of_sums.defined() ? of_sums.data_ptr<float>() : nullptr,
                    .of_weights = of_weights.data_ptr<float>() + share * weights.numel(),
                    .of_scoring = of_scoring.data_ptr<float>() + share * saved[1].numel()},
                   some);
    });
    return {of_sums.defined() ? gradient_of_rows(saved, of_sums, of_logits) : at::Tensor(),
            train::add_shares(of_scoring).view_as(saved[1]),
            train::add_shares(of_weights).view_as(weights),
            {},
            {}};
  }
};

/// Compares the multiplications for each input, forward and backward. Those along edges are dearer
/// than a matrix product's.
bool sums_first(const at::Tensor& rows, const Block& block, int64_t heads, int64_t values) {
  const int64_t sources = rows.size(0);
  const int64_t targets = block.offsets.size(0) - 1;
  const int64_t edges = block.sources.size(0) + targets;
  return 3 * targets * values + 10 * edges * heads <
         2 * sources * (values + 2 * heads) + 30 * edges * values / rows.size(1);
}

/// [inputs, 2 x heads]. The scores are linear in the rows, as the values are.
at::Tensor scoring_of(const at::Tensor& weight, const at::Tensor& attention) {
  return (weight.view({weight.size(0), 1, attention.size(1), -1}) * attention).sum(3).flatten(1);
}

}  // namespace

at::Tensor train::values_and_scores(const at::Tensor& rows, const at::Tensor& weight,
                                    const at::Tensor& attention, bool bf16) {
  const at::Tensor both = at::cat({weight, scoring_of(weight, attention)}, 1);
  return dense(rows, both, both.new_zeros({both.size(1)}), {.bf16 = bf16});
}

at::Tensor project_and_attend(const at::Tensor& rows, const Block& block, const at::Tensor& weight,
                              const at::Tensor& attention, bool bf16) {
  TORCH_CHECK(weight.dim() == 2 && attention.dim() == 3 && attention.size(0) == 2 &&
                  attention.numel() == 2 * weight.size(1),
              "attention of ", attention.sizes(), " does not fit a weight of ", weight.sizes());
  const int64_t heads = attention.size(1);
  if (!train::has_cpu_kernel(rows) || kernels::attention_kernels(bf16) == nullptr ||
      !block.offsets.defined() || !sums_first(rows, block, heads, weight.size(1)))
    return attend(train::values_and_scores(rows, weight, attention, bf16), block, heads);
  return SummingAttention::apply(rows.contiguous(), scoring_of(weight, attention).t().contiguous(),
                                 weight.unflatten(1, {heads, -1}).transpose(0, 1).contiguous(),
                                 train::with_loops(block), bf16);
}

}  // namespace drover
