#include <ATen/Parallel.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/zeros.h>
#include <torch/csrc/autograd/custom_function.h>

#include "dist-runtime/data/kernels/row_kernels.hpp"
#include "dist-runtime/train/kernels/activation.hpp"
#include "dist-runtime/train/operators/internal.hpp"
#include "dist-runtime/train/operators/run_kernel.hpp"

namespace drover {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

constexpr int64_t elements_per_task = 32768;

template <class Body>
void in_parallel(int64_t count, int64_t grain, Body body) {
  at::parallel_for(0, count, grain, [&](int64_t begin, int64_t end) {
    body(static_cast<size_t>(begin), static_cast<size_t>(end));
  });
}

/// The CPU has kernels of its own for fp32. For the rest it runs the GPU's, item by item.
bool has_cpu_kernel(const at::Tensor& tensor) {
  return tensor.is_cpu() && tensor.scalar_type() == at::kFloat;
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
    if (!has_cpu_kernel(rows)) {
      train::run_on_device_of(rows, train::items::Gather{.extent = extent_of(rows, targets, width),
                                                         .near = rows.const_data_ptr(),
                                                         .offsets = train::indices(offsets),
                                                         .sources = train::indices(sources),
                                                         .out = out.data_ptr()});
      return out;
    }
    const data::IndexedRows input{.matrix = rows.const_data_ptr<float>(),
                                  .sources = train::indices(sources)};
    auto* result = out.data_ptr<float>();
    in_parallel(targets, 64, [&](size_t begin, size_t end) {
      data::row_kernels().self_and_mean(
          input, {.offsets = train::indices(offsets), .begin = begin, .end = end}, width, result);
    });
    return out;
  }

  static variable_list backward(AutogradContext* context, variable_list gradients) {
    const variable_list saved = context->get_saved_variables();
    const at::Tensor out_gradient = train::packed(gradients[0]);
    const int64_t width = out_gradient.size(1) / 2;
    // Many small shares would be lost in a sum of bf16.
    const at::Tensor gradient = at::empty({context->saved_data["rows"].toInt(), width},
                                          out_gradient.options().dtype(at::kFloat));
    if (!has_cpu_kernel(out_gradient)) {
      gradient.zero_();
      train::run_on_device_of(gradient,
                              train::items::GatherBackward{
                                  .extent = extent_of(out_gradient, out_gradient.size(0), width),
                                  .out_gradient = out_gradient.const_data_ptr(),
                                  .offsets = train::indices(saved[0]),
                                  .sources = train::indices(saved[1]),
                                  .gradient = gradient.data_ptr<float>()});
      return {gradient.to(out_gradient.scalar_type()), {}, {}};
    }
    const data::Targets targets{.offsets = train::indices(saved[0]),
                                .end = static_cast<size_t>(out_gradient.size(0))};
    // Threads share out the columns, a cache line at a time, so no two add to one place and the
    // order of each sum is fixed.
    constexpr int64_t line = 16;
    in_parallel((width + line - 1) / line, 1, [&](size_t begin, size_t end) {
      data::row_kernels().self_and_mean_backward(
          out_gradient.const_data_ptr<float>(), train::indices(saved[1]), targets, width,
          begin * line, std::min<size_t>(end * line, width),
          {gradient.data_ptr<float>(), static_cast<size_t>(gradient.numel())});
    });
    return {gradient, {}, {}};
  }
};

struct ReluDropout : torch::autograd::Function<ReluDropout> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& values, Dropout dropout) {
    if (has_cpu_kernel(values)) {
      auto* data = values.data_ptr<float>();
      in_parallel(values.numel(), elements_per_task, [&](size_t begin, size_t end) {
        train::activation_kernels().relu_dropout(data, begin, end, dropout);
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
        train::activation_kernels().relu_dropout_backward(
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

}  // namespace

// A block with no edges stands for rows that have been aggregated already.

at::Tensor own_rows(const at::Tensor& rows, const Block& block) {
  if (!block.offsets.defined()) return rows.narrow(1, 0, rows.size(1) / 2);
  return rows.narrow(0, 0, block.offsets.size(0) - 1);
}

at::Tensor self_and_mean(const at::Tensor& rows, const Block& block) {
  if (!block.offsets.defined()) return rows;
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

at::Tensor relu_dropout(const at::Tensor& values, double rate, uint64_t key) {
  return ReluDropout::apply(train::packed(values), Dropout::with_rate(rate, key));
}

}  // namespace drover
