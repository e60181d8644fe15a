#include <ATen/Parallel.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/zeros.h>
#include <torch/csrc/autograd/custom_function.h>

#include "dist-runtime/kernels/activation.hpp"
#include "dist-runtime/train/operators/cpu.hpp"
#include "dist-runtime/train/operators/internal.hpp"
#include "dist-runtime/train/operators/run_kernel.hpp"

namespace drover {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;
using train::floats;
using train::has_cpu_kernel;

constexpr int64_t elements_per_task = 32768;

template <class Body>
void in_parallel(int64_t count, int64_t grain, Body body) {
  at::parallel_for(0, count, grain, [&](int64_t begin, int64_t end) {
    body(static_cast<size_t>(begin), static_cast<size_t>(end));
  });
}

train::items::Extent extent_of(const at::Tensor& tensor, int64_t rows, int64_t width) {
  TORCH_CHECK(tensor.scalar_type() == at::kFloat || tensor.scalar_type() == at::kBFloat16,
              "rows are fp32 or bf16");
  return {.element = tensor.scalar_type() == at::kFloat ? train::items::Element::f32
                                                        : train::items::Element::bf16,
          .rows = static_cast<uint64_t>(rows),
          .width = static_cast<uint32_t>(width)};
}

train::items::Extent extent_of(const at::Tensor& tensor) {
  return extent_of(tensor, tensor.numel() / std::max<int64_t>(tensor.size(-1), 1), tensor.size(-1));
}

struct SelfAndMean : torch::autograd::Function<SelfAndMean> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& rows,
                            const at::Tensor& offsets, const at::Tensor& sources) {
    context->save_for_backward({offsets, sources});
    context->saved_data["rows"] = rows.size(0);
    const int64_t targets = offsets.size(0) - 1;
    const int64_t width = rows.size(1);
    at::Tensor out = at::empty({targets, 2 * width}, rows.options());
    train::run_on_device_of(rows, train::items::Gather{.extent = extent_of(rows, targets, width),
                                                       .near = rows.const_data_ptr(),
                                                       .offsets = train::indices(offsets),
                                                       .sources = train::indices(sources),
                                                       .out = out.data_ptr()});
    return out;
  }

  static variable_list backward(AutogradContext* context, variable_list gradients) {
    const variable_list saved = context->get_saved_variables();
    const at::Tensor out_gradient = train::packed(gradients[0]);
    const int64_t width = out_gradient.size(1) / 2;
    // Many small shares would be lost in a sum of bf16.
    const at::Tensor gradient = at::zeros({context->saved_data["rows"].toInt(), width},
                                          out_gradient.options().dtype(at::kFloat));
    train::run_on_device_of(
        gradient,
        train::items::GatherBackward{.extent = extent_of(out_gradient, out_gradient.size(0), width),
                                     .out_gradient = out_gradient.const_data_ptr(),
                                     .offsets = train::indices(saved[0]),
                                     .sources = train::indices(saved[1]),
                                     .gradient = gradient.data_ptr<float>()});
    return {gradient.to(out_gradient.scalar_type()), {}, {}};
  }
};

struct ReluDropout : torch::autograd::Function<ReluDropout> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& values, Dropout dropout) {
    if (has_cpu_kernel(values)) {
      auto* data = values.data_ptr<float>();
      in_parallel(values.numel(), elements_per_task, [&](size_t begin, size_t end) {
        kernels::activation_kernels().relu_dropout(data, begin, end, dropout);
      });
    } else {
      train::run_on_device_of(values, train::items::ReluDropout{.extent = extent_of(values),
                                                                .values = values.data_ptr(),
                                                                .dropout = dropout});
    }
    context->mark_dirty({values});
    // The output is its own mask: it is positive exactly where the gradient passes.
    context->save_for_backward({values});
    context->saved_data["scale"] = double{dropout.scale};
    return values;
  }

  static variable_list backward(AutogradContext* context, variable_list gradients) {
    const at::Tensor out = context->get_saved_variables()[0];
    const at::Tensor out_gradient = train::packed(gradients[0]);
    const at::Tensor gradient = at::empty_like(out);
    const auto scale = static_cast<float>(context->saved_data["scale"].toDouble());
    if (has_cpu_kernel(out)) {
      in_parallel(out.numel(), elements_per_task, [&](size_t begin, size_t end) {
        kernels::activation_kernels().relu_dropout_backward(
            out.const_data_ptr<float>(), out_gradient.const_data_ptr<float>(), begin, end, scale,
            gradient.data_ptr<float>());
      });
    } else {
      train::run_on_device_of(
          out, train::items::ReluDropoutBackward{.extent = extent_of(out),
                                                 .out = out.const_data_ptr(),
                                                 .out_gradient = out_gradient.const_data_ptr(),
                                                 .scale = scale,
                                                 .gradient = gradient.data_ptr()});
    }
    return {gradient, {}};
  }
};

struct NormReluDropout : torch::autograd::Function<NormReluDropout> {
  static kernels::NormLayer layer_of(const variable_list& tensors, Dropout dropout) {
    return {.rows = floats(tensors[0]),
            .scale = floats(tensors[1]),
            .shift = floats(tensors[2]),
            .width = static_cast<size_t>(tensors[0].size(1)),
            .dropout = dropout};
  }

  static at::Tensor forward(AutogradContext* context, const at::Tensor& values,
                            const at::Tensor& scale, const at::Tensor& shift, Dropout dropout) {
    at::Tensor out = at::empty_like(values);
    const variable_list tensors{values, scale, shift, out};
    train::for_each_share(values.size(0), [&](int64_t, kernels::Targets some) {
      kernels::activation_kernels().norm(layer_of(tensors, dropout), some.begin, some.end,
                                         out.data_ptr<float>());
    });
    context->save_for_backward(tensors);
    context->saved_data["scale"] = double{dropout.scale};
    return out;
  }

  static variable_list backward(AutogradContext* context, variable_list gradients) {
    const variable_list saved = context->get_saved_variables();
    const kernels::NormLayer layer =
        layer_of(saved, {.scale = static_cast<float>(context->saved_data["scale"].toDouble())});
    const at::Tensor of_out = gradients[0].contiguous();
    const at::Tensor of_values = at::empty_like(of_out);
    const at::Tensor sums =
        at::empty({train::count_shares(of_out.size(0)), 2, of_out.size(1)}, of_out.options());
    train::for_each_share(of_out.size(0), [&](int64_t share, kernels::Targets some) {
      float* own = sums.data_ptr<float>() + share * sums.stride(0);
      kernels::activation_kernels().norm_backward(layer,
                                                  {.out = floats(saved[3]),
                                                   .of_out = floats(of_out),
                                                   .of_rows = of_values.data_ptr<float>(),
                                                   .of_scale = own,
                                                   .of_shift = own + layer.width},
                                                  some.begin, some.end);
    });
    const at::Tensor total = train::add_shares(sums);
    return {of_values, total[0], total[1], {}};
  }
};

}  // namespace

// A block with no edges stands for rows that have been aggregated already.

at::Tensor own_rows(const at::Tensor& rows, const Block& block) {
  if (!block.offsets.defined()) return rows.narrow(1, 0, rows.size(1) / (1 + block.sums));
  return rows.narrow(0, 0, block.offsets.size(0) - 1);
}

at::Tensor self_and_mean(const at::Tensor& rows, const Block& block) {
  if (!block.offsets.defined()) return rows;
  if (has_cpu_kernel(rows))
    return train::sum_rows(rows,
                           {.offsets = block.offsets, .sources = block.sources, .with_own = true});
  return SelfAndMean::apply(train::packed(rows), block.offsets, block.sources);
}

at::Tensor train::gather(const at::Tensor& hot, const at::Tensor& cold,
                         const at::Tensor& references, const Block* block) {
  const at::Tensor near = train::packed(hot);
  const at::Tensor far = train::packed(cold.to(hot.scalar_type()));
  at::Tensor out =
      at::empty({references.size(0), hot.size(1) * (block != nullptr ? 2 : 1)}, hot.options());
  train::run_on_device_of(
      out,
      train::items::Gather{.extent = extent_of(out, references.size(0), hot.size(1)),
                           .near = near.const_data_ptr(),
                           .far = far.const_data_ptr(),
                           .selves = train::indices(references),
                           .offsets = block != nullptr ? train::indices(block->offsets) : nullptr,
                           .sources = block != nullptr ? train::indices(block->sources) : nullptr,
                           .out = out.data_ptr()});
  return out;
}

at::Tensor norm_relu_dropout(const at::Tensor& values, const at::Tensor& scale,
                             const at::Tensor& shift, double rate, uint64_t key) {
  TORCH_CHECK(
      values.dim() == 2 && scale.numel() == values.size(1) && shift.numel() == values.size(1),
      "a layer norm's rows, scale and shift do not fit together");
  if (!has_cpu_kernel(values))
    return relu_dropout(at::layer_norm(values, {values.size(1)}, scale, shift), rate, key);
  return NormReluDropout::apply(values.contiguous(), scale.contiguous(), shift.contiguous(),
                                Dropout::with_rate(rate, key));
}

at::Tensor relu_dropout(const at::Tensor& values, double rate, uint64_t key) {
  return ReluDropout::apply(train::packed(values), Dropout::with_rate(rate, key));
}

}  // namespace drover
