#include "dist-runtime/models/operators.hpp"

#include <ATen/Parallel.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/zeros.h>
#include <torch/csrc/autograd/custom_function.h>

#include "dist-runtime/kernels/kernels.hpp"

namespace drover {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

template <class Body>
void in_parallel(int64_t count, int64_t grain, Body body) {
  at::parallel_for(0, count, grain, [&](int64_t begin, int64_t end) {
    body(static_cast<size_t>(begin), static_cast<size_t>(end));
  });
}

constexpr int64_t elements_per_task = 32768;

struct SelfAndMean : torch::autograd::Function<SelfAndMean> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& rows,
                            const at::Tensor& offsets, const at::Tensor& sources) {
    context->save_for_backward({offsets, sources});
    context->saved_data["rows"] = rows.size(0);
    const int64_t targets = offsets.size(0) - 1;
    const int64_t width = rows.size(1);
    at::Tensor out = at::empty({targets, 2 * width}, rows.options());
    const IndexedRows input{.matrix = rows.const_data_ptr<float>(),
                            .sources = sources.const_data_ptr<int32_t>()};
    const auto* starts = offsets.const_data_ptr<int32_t>();
    auto* result = out.data_ptr<float>();
    in_parallel(targets, 64, [&](size_t begin, size_t end) {
      kernels().self_and_mean(input, {.offsets = starts, .begin = begin, .end = end}, width,
                              result);
    });
    return out;
  }

  static variable_list backward(AutogradContext* context, variable_list gradients) {
    const variable_list saved = context->get_saved_variables();
    const at::Tensor out_gradient = gradients[0].contiguous();
    const auto width = static_cast<size_t>(out_gradient.size(1) / 2);
    const at::Tensor gradient = at::zeros(
        {context->saved_data["rows"].toInt(), out_gradient.size(1) / 2}, out_gradient.options());
    const Targets targets{.offsets = saved[0].const_data_ptr<int32_t>(),
                          .end = static_cast<size_t>(out_gradient.size(0))};
    // Threads share out the columns, a cache line at a time, so no two add to one place and the
    // order of each sum is fixed.
    constexpr size_t line = 16;
    in_parallel(static_cast<int64_t>((width + line - 1) / line), 1, [&](size_t begin, size_t end) {
      kernels().self_and_mean_backward(
          out_gradient.const_data_ptr<float>(), saved[1].const_data_ptr<int32_t>(), targets, width,
          begin * line, std::min(end * line, width), gradient.data_ptr<float>());
    });
    return {gradient, {}, {}};
  }
};

struct ReluDropout : torch::autograd::Function<ReluDropout> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& values, Dropout dropout) {
    auto* data = values.data_ptr<float>();
    in_parallel(values.numel(), elements_per_task, [&](size_t begin, size_t end) {
      kernels().relu_dropout(data, begin, end, dropout);
    });
    context->mark_dirty({values});
    // The output is its own mask: it is positive exactly where the gradient passes.
    context->save_for_backward({values});
    context->saved_data["scale"] = double{dropout.scale};
    return values;
  }

  static variable_list backward(AutogradContext* context, variable_list gradients) {
    const at::Tensor out = context->get_saved_variables()[0];
    const at::Tensor out_gradient = gradients[0].contiguous();
    const at::Tensor gradient = at::empty_like(out);
    const auto scale = static_cast<float>(context->saved_data["scale"].toDouble());
    in_parallel(out.numel(), elements_per_task, [&](size_t begin, size_t end) {
      kernels().relu_dropout_backward(out.const_data_ptr<float>(),
                                      out_gradient.const_data_ptr<float>(), begin, end, scale,
                                      gradient.data_ptr<float>());
    });
    return {gradient, {}};
  }
};

}  // namespace

at::Tensor self_and_mean(const at::Tensor& rows, const Block& block) {
  return SelfAndMean::apply(rows.contiguous(), block.offsets, block.sources);
}

at::Tensor relu_dropout(const at::Tensor& values, double rate, Key key) {
  return ReluDropout::apply(values.contiguous(), Dropout::with_rate(rate, key.bits()));
}

}  // namespace drover
