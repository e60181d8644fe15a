// GAT's attention over a target's edges, for rows whose scores are already computed.

#include <ATen/ops/empty.h>
#include <ATen/ops/zeros_like.h>
#include <torch/csrc/autograd/custom_function.h>

#include "dist-runtime/train/operators/cpu.hpp"
#include "dist-runtime/train/operators/edge_operators.hpp"
#include "dist-runtime/train/operators/run_kernel.hpp"

namespace drover {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;
using train::floats;
using train::per_target;

/// On the CPU, an attention kernel would wait for each source's row in turn. This asks memory for
/// those of a later target, a head's share of them with each item.
template <class Job>
struct Prefetching : Job {
  std::array<const float*, 2> matrices{};  ///< Those whose rows it visits; the second may be null.

  template <class T, int N>
  void item(uint32_t index) const {
    constexpr size_t targets_ahead = 2;
    const size_t heads = this->extent.width;
    const size_t target = index / heads + targets_ahead;
    if (target < this->extent.rows) {
      const size_t stride = heads * (this->width + 2);
      const auto end = static_cast<size_t>(this->edges.offsets[target + 1]);
      for (size_t edge = this->edges.offsets[target] + index % heads; edge < end; edge += heads) {
        for (const float* matrix : matrices) {
          if (matrix != nullptr) {
            kernels::prefetch(matrix + this->edges.sources[edge] * stride, stride * sizeof(float));
          }
        }
      }
    }
    Job::template item<T, N>(index);
  }
};

train::items::AttentionInputs attention_inputs(const at::Tensor& rows, const at::Tensor& offsets,
                                               const at::Tensor& sources, int64_t heads) {
  return {.extent = per_target(offsets, heads),
          .edges = {train::indices(offsets), train::indices(sources)},
          .width = static_cast<size_t>(rows.size(1) / heads - 2),
          .rows = floats(rows)};
}

struct Attention : torch::autograd::Function<Attention> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& rows,
                            const at::Tensor& offsets, const at::Tensor& sources, int64_t heads,
                            bool by_columns) {
    const int64_t targets = offsets.size(0) - 1;
    const at::Tensor weights = at::empty({sources.size(0) + targets, heads}, rows.options());
    at::Tensor out = at::empty({targets, rows.size(1) - 2 * heads}, rows.options());
    const train::items::AttentionWeights softmax{attention_inputs(rows, offsets, sources, heads),
                                                 weights.data_ptr<float>()};
    if (by_columns) {
      train::run_on_device_of(rows, softmax);
      train::run_on_device_of(
          rows, train::items::AttentionSums{{softmax, softmax.weights}, out.data_ptr<float>()});
    } else {
      train::items::dispatch(train::ThreadedRunner(),
                             Prefetching<train::items::Attention>{
                                 {softmax, out.zero_().data_ptr<float>()}, {softmax.rows}});
    }
    context->save_for_backward({rows, offsets, sources, weights, out});
    context->saved_data["by_columns"] = by_columns;
    return out;
  }

  static variable_list backward(AutogradContext* context, variable_list gradients) {
    const variable_list saved = context->get_saved_variables();
    const at::Tensor of_out = train::packed(gradients[0]);
    const at::Tensor of_rows = at::zeros_like(saved[0]);
    const train::items::AttentionScoresBackward scores{
        attention_inputs(saved[0], saved[1], saved[2], saved[3].size(1)), floats(saved[3]),
        floats(saved[4]), floats(of_out), of_rows.data_ptr<float>()};
    if (context->saved_data["by_columns"].toBool()) {
      train::run_on_device_of(of_rows, scores);
      train::run_on_device_of(of_rows,
                              train::items::AttentionValuesBackward{
                                  {scores, scores.weights}, scores.out_gradient, scores.gradient});
    } else {
      train::items::dispatch(
          train::items::HostRunner(),
          Prefetching<train::items::AttentionBackward>{{scores}, {scores.rows, scores.gradient}});
    }
    return {of_rows, {}, {}, {}, {}};
  }
};

}  // namespace

at::Tensor attend(const at::Tensor& rows, const Block& block, int64_t heads) {
  train::expect_edges(block);
  TORCH_CHECK(heads > 0 && rows.size(1) > 2 * heads && rows.size(1) % heads == 0, "rows of ",
              rows.size(1), " are not the values and two scores of each of ", heads, " heads");
  return Attention::apply(train::packed(rows), block.offsets, block.sources, heads,
                          !train::has_cpu_kernel(rows));
}

}  // namespace drover
