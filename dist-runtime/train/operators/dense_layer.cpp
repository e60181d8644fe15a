#include <ATen/Parallel.h>
#include <ATen/TensorOperators.h>
#include <ATen/ops/addmm.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/mm.h>
#include <torch/csrc/autograd/custom_function.h>

#include "dist-runtime/train/kernels/dense.hpp"
#include "drover/operators.hpp"

namespace drover {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

/// One share of the rows for each thread, unless they are too few to be worth it.
int64_t count_shares(int64_t rows) {
  return std::clamp<int64_t>(rows / 192, 1, at::get_num_threads());
}

template <class Body>
void for_each_share(int64_t rows, Body body) {
  const int64_t shares = count_shares(rows);
  at::parallel_for(0, shares, 1, [&](int64_t begin, int64_t end) {
    for (int64_t share = begin; share < end; ++share) {
      body(share, static_cast<size_t>(rows * share / shares),
           static_cast<size_t>(rows * (share + 1) / shares));
    }
  });
}

train::DenseLayer layer_of(const at::Tensor& rows, const at::Tensor& weight, bool activated,
                           Dropout dropout) {
  return {.rows = rows.const_data_ptr<float>(),
          .weights = weight.const_data_ptr<float>(),
          .inputs = static_cast<size_t>(weight.size(0)),
          .outputs = static_cast<size_t>(weight.size(1)),
          .activated = activated,
          .dropout = dropout};
}

struct FusedDense : torch::autograd::Function<FusedDense> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& rows,
                            const at::Tensor& weight, const at::Tensor& bias,
                            const DenseOptions& options) {
    const Dropout dropout = Dropout::with_rate(options.dropout, options.key);
    const train::DenseLayer layer = layer_of(rows, weight, options.activated, dropout);
    at::Tensor out = at::empty({rows.size(0), weight.size(1)}, rows.options());
    const auto* offsets = bias.const_data_ptr<float>();
    auto* result = out.data_ptr<float>();
    for_each_share(rows.size(0), [&](int64_t, size_t begin, size_t end) {
      train::dense_kernels(options.bf16)->forward(layer, offsets, begin, end, result);
    });
    context->save_for_backward({rows, weight, out});
    context->saved_data["activated"] = options.activated;
    context->saved_data["scale"] = double{dropout.scale};
    context->saved_data["bf16"] = options.bf16;
    return out;
  }

  static variable_list backward(AutogradContext* context, variable_list gradients) {
    const variable_list saved = context->get_saved_variables();
    const at::Tensor& rows = saved[0];
    const at::Tensor& weight = saved[1];
    const train::DenseLayer layer =
        layer_of(rows, weight, context->saved_data["activated"].toBool(),
                 {.scale = static_cast<float>(context->saved_data["scale"].toDouble())});
    const train::DenseKernels& kernels =
        *train::dense_kernels(context->saved_data["bf16"].toBool());
    const at::Tensor of_out = gradients[0].contiguous();
    const at::Tensor of_rows = context->needs_input_grad(0) ? at::empty_like(rows) : at::Tensor();
    // Each share has sums of its own, the bias's in the last row, so their order is fixed.
    const int64_t inputs = weight.size(0);
    const at::Tensor sums =
        at::empty({count_shares(rows.size(0)), inputs + 1, weight.size(1)}, rows.options());
    for_each_share(rows.size(0), [&](int64_t share, size_t begin, size_t end) {
      float* own = sums.data_ptr<float>() + share * sums.stride(0);
      kernels.backward(layer,
                       {.out = saved[2].const_data_ptr<float>(),
                        .of_out = of_out.const_data_ptr<float>(),
                        .of_rows = of_rows.defined() ? of_rows.data_ptr<float>() : nullptr,
                        .of_weights = own,
                        .of_bias = own + weight.numel()},
                       begin, end);
    });
    const at::Tensor total = sums.size(0) == 1 ? sums[0] : sums.sum(0);
    return {of_rows, total.narrow(0, 0, inputs), total[inputs], {}};
  }
};

/// A product of factors in bf16, whose sums are not rounded.
struct WideProduct : torch::autograd::Function<WideProduct> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& rows,
                            const at::Tensor& weight) {
    context->save_for_backward({rows, weight});
    return rows.is_cuda() ? at::mm(rows, weight, at::kFloat)
                          : rows.to(at::kFloat).mm(weight.to(at::kFloat));
  }

  static variable_list backward(AutogradContext* context, variable_list gradients) {
    const variable_list saved = context->get_saved_variables();
    const at::Tensor of_out = gradients[0].to(at::kBFloat16);
    return {context->needs_input_grad(0) ? of_out.mm(saved[1].t()) : at::Tensor(),
            saved[0].t().mm(of_out)};
  }
};

}  // namespace

at::Tensor dense(const at::Tensor& rows, const at::Tensor& weight, const at::Tensor& bias,
                 const DenseOptions& options) {
  TORCH_CHECK(rows.dim() == 2 && weight.dim() == 2 && rows.size(1) == weight.size(0) &&
                  bias.numel() == weight.size(1),
              "a dense layer's rows, weight and bias do not fit together");
  if (rows.is_cpu() && rows.scalar_type() == at::kFloat &&
      train::dense_kernels(options.bf16) != nullptr) {
    return FusedDense::apply(rows.contiguous(), weight.contiguous(), bias.contiguous(), options);
  }
  const at::ScalarType type = options.bf16 && rows.is_cuda() ? at::kBFloat16 : rows.scalar_type();
  if (type == at::kBFloat16 && !options.activated)
    return WideProduct::apply(rows.to(type), weight.to(type)) + bias;
  at::Tensor out = at::addmm(bias.to(type), rows.to(type), weight.to(type)).to(rows.scalar_type());
  return options.activated ? relu_dropout(out, options.dropout, options.key) : out;
}

}  // namespace drover
