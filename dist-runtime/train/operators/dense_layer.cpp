#include <ATen/TensorOperators.h>
#include <ATen/ops/addmm.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/mm.h>
#include <torch/csrc/autograd/custom_function.h>

#include "dist-runtime/kernels/dense.hpp"
#include "dist-runtime/train/operators/cpu.hpp"

namespace drover {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

kernels::DenseLayer layer_of(const at::Tensor& rows, const at::Tensor& weight, bool activated,
                             Dropout dropout) {
  return {.rows = rows.const_data_ptr<float>(),
          .weights = weight.const_data_ptr<float>(),
          .inputs = static_cast<size_t>(weight.size(0)),
          .outputs = static_cast<size_t>(weight.size(1)),
          .activated = activated,
          .dropout = dropout,
          .row_stride = static_cast<size_t>(rows.stride(0))};
}

struct FusedDense : torch::autograd::Function<FusedDense> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& rows,
                            const at::Tensor& weight, const at::Tensor& bias,
                            const DenseOptions& options) {
    const Dropout dropout = Dropout::with_rate(options.dropout, options.key);
    const kernels::DenseLayer layer = layer_of(rows, weight, options.activated, dropout);
    at::Tensor out = at::empty({rows.size(0), weight.size(1)}, rows.options());
    const auto* offsets = bias.const_data_ptr<float>();
    auto* result = out.data_ptr<float>();
    train::for_each_share(rows.size(0), [&](int64_t, kernels::Targets some) {
      kernels::dense_kernels(options.bf16)->forward(layer, offsets, some.begin, some.end, result);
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
    const kernels::DenseLayer layer =
        layer_of(rows, weight, context->saved_data["activated"].toBool(),
                 {.scale = static_cast<float>(context->saved_data["scale"].toDouble())});
    const kernels::DenseKernels& set =
        *kernels::dense_kernels(context->saved_data["bf16"].toBool());
    const at::Tensor of_out = gradients[0].contiguous();
    const at::Tensor of_rows =
        context->needs_input_grad(0) ? at::empty(rows.sizes(), rows.options()) : at::Tensor();
    // The bias's sums are in the last row.
    const int64_t inputs = weight.size(0);
    const at::Tensor sums =
        at::empty({train::count_shares(rows.size(0)), inputs + 1, weight.size(1)}, rows.options());
    train::for_each_share(rows.size(0), [&](int64_t share, kernels::Targets some) {
      float* own = sums.data_ptr<float>() + share * sums.stride(0);
      set.backward(layer,
                   {.out = saved[2].const_data_ptr<float>(),
                    .of_out = of_out.const_data_ptr<float>(),
                    .of_rows = of_rows.defined() ? of_rows.data_ptr<float>() : nullptr,
                    .of_weights = own,
                    .of_bias = own + weight.numel()},
                   some.begin, some.end);
    });
    const at::Tensor total = train::add_shares(sums);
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
  if (train::has_cpu_kernel(rows) && kernels::dense_kernels(options.bf16) != nullptr) {
    return FusedDense::apply(rows.stride(1) == 1 ? rows : rows.contiguous(), weight.contiguous(),
                             bias.contiguous(), options);
  }
  const at::ScalarType type = options.bf16 && rows.is_cuda() ? at::kBFloat16 : rows.scalar_type();
  if (type == at::kBFloat16 && !options.activated)
    return WideProduct::apply(rows.to(type), weight.to(type)) + bias;
  at::Tensor out = at::addmm(bias.to(type), rows.to(type), weight.to(type)).to(rows.scalar_type());
  return options.activated ? relu_dropout(out, options.dropout, options.key) : out;
}

}  // namespace drover
