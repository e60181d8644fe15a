#include "dist-runtime/train/tasks/edges/head.hpp"

#include <ATen/ops/cat.h>
#include <ATen/ops/zeros.h>

#include "dist-runtime/train/models/initial.hpp"
#include "drover/operators.hpp"

namespace drover::train {

void LabelsHead::decode_edges(const catalog::TrainSpec& train, size_t own_features) {
  if (!train.task.of_edges) return;
  const Key key = Key(train.seed, Purpose::weights).at(~1ULL);
  const int64_t hidden = train.hidden;
  const auto outputs = static_cast<int64_t>(train.task.outputs);
  decoder_ = {{"decoder0_weight",
               initial_matrix(3 * hidden + static_cast<int64_t>(own_features), hidden, key.at(0))},
              {"decoder0_bias", at::zeros({hidden})},
              {"decoder1_weight", initial_matrix(hidden, outputs, key.at(1)) / 4},
              {"decoder1_bias", at::zeros({outputs})}};
}

void LabelsHead::make_parameters(const AddParameter& add) {
  for (auto& [name, values] : decoder_) values = add(name, values);
}

at::Tensor LabelsHead::decode(const at::Tensor& out, const data::Batch& batch,
                              const TensorViewer& view) const {
  if (decoder_.empty()) return out;
  const at::Tensor places = view(batch, data::field::links).narrow(1, 0, 2).t().flatten();
  const auto ends = out.index_select(0, places).chunk(2);
  const at::Tensor inputs =
      at::cat({ends[0], ends[1], ends[0] * ends[1], view(batch, data::field::example_features)}, 1);
  const at::Tensor hidden =
      dense(inputs, decoder_[0].second, decoder_[1].second, {.activated = true});
  return dense(hidden, decoder_[2].second, decoder_[3].second);
}

}  // namespace drover::train
