#include <ATen/ops/cat.h>

#include <cmath>

#include "dist-runtime/train/models/builtin.hpp"
#include "dist-runtime/train/models/layered.hpp"
#include "dist-runtime/train/models/piecewise.hpp"
#include "dist-runtime/train/operators/internal.hpp"

namespace drover::train {

namespace {

class Gat final : public Layered, public Piecewise {
 public:
  Gat(const catalog::TrainSpec& settings, const ModelSpec& spec) : Layered(settings, spec) {
    const int64_t heads = settings.heads;
    for (int number = 0; number < spec.layers; ++number) {
      // Hidden layers put their heads side by side, and the last takes their mean.
      const int64_t width = spec.is_last(number) ? spec.outputs : spec.hidden / heads;
      const Key key = key_of(number);
      Layer& layer = add_layer(initial_matrix(spec.inputs_of(number), heads * width, key.at(0)));
      layer.mixing = add(number, "attention",
                         initial_weight({2, heads, width}, 1 / std::sqrt(width), key.at(1)));
    }
  }

  at::Tensor layer(int number, const Block& block, const at::Tensor& rows) override {
    const Layer& layer = parameters_of(number);
    return join_heads(number, block, rows,
                      project_and_attend(rows, block, layer.weight, layer.mixing, spec().bf16));
  }

  Partial gather_piece(int number, const Block& block, const at::Tensor& rows,
                       bool first) override {
    const int64_t heads = settings().heads;
    const Layer& layer = parameters_of(number);
    const at::Tensor all = values_and_scores(rows, layer.weight, layer.mixing, spec().bf16);
    const auto parts = all.split_with_sizes({all.size(1) - 2 * heads, heads, heads}, 1);
    at::Tensor sources = block.sources.to(at::kLong);
    if (first) sources = at::cat({sources, sources.new_zeros({1})});  // The target itself.
    const at::Tensor sums = parts[1].index_select(0, sources) + parts[2][0];
    const at::Tensor scores = sums.maximum(sums * 0.2);
    const at::Tensor weights =
        all.new_zeros({all.size(0), heads}).index_add_(0, sources, scores.softmax(0));
    return {.mean = parts[0].unflatten(1, {heads, -1}).mul_(weights.unsqueeze(2)).sum(0),
            .log_weight = scores.logsumexp(0).unsqueeze(1)};
  }

  at::Tensor finish_pieces(int number, const Block& block, const at::Tensor& rows,
                           const at::Tensor& mean) override {
    return join_heads(number, block, rows, mean.reshape({1, -1}));
  }

 private:
  at::Tensor join_heads(int number, const Block& block, const at::Tensor& rows,
                        at::Tensor out) const {
    if (spec().is_last(number)) out = out.unflatten(1, {settings().heads, spec().outputs}).mean(1);
    return finish(number, block, rows, out + parameters_of(number).bias);
  }
};

const ModelRegistration gat("gat", construct_model<Gat>);

}  // namespace

}  // namespace drover::train
