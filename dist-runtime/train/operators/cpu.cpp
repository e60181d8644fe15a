#include "dist-runtime/train/operators/cpu.hpp"

#include <ATen/ops/empty.h>
#include <ATen/ops/empty_like.h>
#include <torch/csrc/autograd/custom_function.h>

#include "dist-runtime/kernels/sum_gradient.hpp"
#include "dist-runtime/train/operators/internal.hpp"
#include "dist-runtime/train/operators/run_kernel.hpp"

namespace drover::train {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

bool cpu_kernels_on = true;

kernels::Sums sums_of(const SumSpec& spec, const at::Tensor& weights) {
  return {.offsets = indices(spec.offsets),
          .count = static_cast<size_t>(spec.count),
          .weights = weights.defined() ? floats(weights) : nullptr,
          .means = !weights.defined(),
          .share_edges = weights.defined() && weights.dim() == 2,
          .with_own = spec.with_own};
}

struct SumRows : torch::autograd::Function<SumRows> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& rows,
                            const std::optional<at::Tensor>& given, const SumSpec& spec) {
    const at::Tensor weights = given.value_or(at::Tensor());
    const kernels::Sums sums = sums_of(spec, weights);
    const int64_t targets = (spec.offsets.size(0) - 1) / (sums.share_edges ? 1 : spec.count);
    at::Tensor out =
        at::empty({targets, static_cast<int64_t>(sums.slots()) * rows.size(1)}, rows.options());
    auto* const result = out.data_ptr<float>();
    for_each_share(targets, [&](int64_t, kernels::Targets some) {
      kernels::row_kernels().sum({floats(rows), indices(spec.sources)}, sums, some, rows.size(1),
                                 result + some.begin * out.size(1));
    });
    const bool learns_weights = weights.defined() && weights.requires_grad();
    context->save_for_backward(
        {spec.offsets, spec.sources, weights, learns_weights ? rows : at::Tensor()});
    context->saved_data["shape"] =
        std::vector<int64_t>{rows.size(0), spec.count, spec.with_own ? 1 : 0};
    return out;
  }

  static variable_list backward(AutogradContext* context, variable_list gradients) {
    const variable_list saved = context->get_saved_variables();
    const std::vector<int64_t> shape = context->saved_data["shape"].toIntVector();
    const SumSpec spec{
        .offsets = saved[0], .sources = saved[1], .count = shape[1], .with_own = shape[2] != 0};
    const kernels::Sums sums = sums_of(spec, saved[2]);
    const at::Tensor of_out = gradients[0].contiguous();
    variable_list of_inputs(3);
    if (context->needs_input_grad(0))
      of_inputs[0] = gradient_of_rows(of_out, indices(spec.sources), sums, shape[0]);
    if (!saved[3].defined()) return of_inputs;
    of_inputs[1] = at::empty_like(saved[2]);
    auto* const of_weights = of_inputs[1].data_ptr<float>();
    const auto width = static_cast<size_t>(saved[3].size(1));
    for_each_share(of_out.size(0), [&](int64_t, kernels::Targets some) {
      const size_t stride = sums.slots() * width;
      const kernels::TargetRows of_sums{.first = floats(of_out) + some.begin * stride,
                                        .count = sums.count,
                                        .row_stride = width,
                                        .target_stride = stride};
      kernels::row_kernels().dot_edges({floats(saved[3]), indices(spec.sources)}, sums.offsets,
                                       some, of_sums, width, of_weights);
    });
    return of_inputs;
  }
};

}  // namespace

void use_cpu_kernels(bool on) {
  cpu_kernels_on = on;
}

bool has_cpu_kernel(const at::Tensor& tensor) {
  return cpu_kernels_on && tensor.is_cpu() && tensor.scalar_type() == at::kFloat;
}

Block with_loops(const Block& block) {
  const int64_t targets = block.offsets.size(0) - 1;
  TORCH_CHECK(block.sources.size(0) + targets <= INT32_MAX,
              "a layer of a batch is too large for one kernel");
  Block looped{.offsets = at::empty_like(block.offsets),
               .sources = at::empty({block.sources.size(0) + targets}, block.sources.options())};
  const int32_t* const offsets = indices(block.offsets);
  const int32_t* const sources = indices(block.sources);
  auto* const new_offsets = looped.offsets.data_ptr<int32_t>();
  auto* const new_sources = looped.sources.data_ptr<int32_t>();
  new_offsets[0] = 0;
  for_each_share(targets, [&](int64_t, kernels::Targets some) {
    for (size_t target = some.begin; target < some.end; ++target) {
      *std::copy(sources + offsets[target], sources + offsets[target + 1],
                 new_sources + offsets[target] + target) = static_cast<int32_t>(target);
      new_offsets[target + 1] = offsets[target + 1] + static_cast<int32_t>(target + 1);
    }
  });
  return looped;
}

at::Tensor sum_rows(const at::Tensor& rows, const SumSpec& spec, const at::Tensor& weights) {
  return SumRows::apply(rows.contiguous(),
                        weights.defined() ? std::optional(weights.contiguous()) : std::nullopt,
                        spec);
}

at::Tensor gradient_of_rows(const at::Tensor& of_sums, const int32_t* sources,
                            const kernels::Sums& sums, int64_t rows) {
  const int64_t width = of_sums.size(1) / static_cast<int64_t>(sums.slots());
  at::Tensor gradient = at::empty({rows, width}, of_sums.options());
  auto* const out = gradient.data_ptr<float>();
  // Each share goes through all of the edges, so there are no more than threads.
  const int64_t shares = std::min<int64_t>(count_shares(rows), at::get_num_threads());
  for_each_share(rows, shares, [&](int64_t, kernels::Targets some) {
    kernels::sum_gradient(sources, sums, of_sums.size(0), floats(of_sums), some, width,
                          out + some.begin * width);
  });
  return gradient;
}

}  // namespace drover::train
