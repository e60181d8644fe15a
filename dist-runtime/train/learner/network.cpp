#include "dist-runtime/train/learner/network.hpp"

#include <ATen/Context.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/dropout.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/zeros.h>

#include <charconv>

#include "dist-runtime/train/models/initial.hpp"
#include "dist-runtime/train/operators/internal.hpp"
#include "drover/model.hpp"

namespace drover {

double ModelSpec::number(const std::string& option, double otherwise) const {
  const auto found = options.find(option);
  if (found == options.end()) return otherwise;
  const std::string& text = found->second;
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  TORCH_CHECK(error == std::errc() && end == text.data() + text.size(), "train.options.", option,
              " must be a number, not \"", text, "\"");
  return value;
}

}  // namespace drover

namespace drover::train {

namespace {

Block block_of(const data::Batch& batch, const data::BlockArrays& arrays,
               const TensorViewer& view) {
  Block block{.offsets = view(arrays.offsets), .sources = view(arrays.sources)};
  if (batch.has(data::field::degrees))
    block.degrees = view(batch[data::field::degrees].first(arrays.source_count));
  if (const int64_t width = batch.shape(data::field::edge_features)[1]; width > 0)
    block.edge_features = view(arrays.edge_features).view({std::ssize(arrays.sources), width});
  if (arrays.typed) {
    block.relations = view(arrays.relations);
    block.shares = view(arrays.shares);
  }
  return block;
}

}  // namespace

Network::Network(const ModelFactory& make_model, Head& head, const LearnerSpec& spec,
                 at::Device device)
    : head_(head),
      spec_(spec),
      device_(device),
      precision_(spec.bf16_rows && spec.gpu != nullptr ? at::kBFloat16 : at::kFloat) {
  const Key key = Key(spec.model.seed, Purpose::weights).at(~0ULL);
  for (size_t type = 0; type < spec.features.size() && spec.projects; ++type) {
    const std::string name = "input" + std::to_string(spec.train.inputs.node_types.empty()
                                                          ? type
                                                          : spec.train.inputs.node_types[type]);
    const int64_t width = spec.features[type] + spec.train.embedding_width(type);
    if (width == 0) {
      projections_.emplace_back(
          at::Tensor(),
          add(name + "_constant", initial_weight({spec.model.inputs}, 1, key.at(type))));
      continue;
    }
    at::Tensor weight =
        add(name + "_weight", initial_matrix(width, spec.model.inputs, key.at(type)));
    projections_.emplace_back(std::move(weight),
                              add(name + "_bias", at::zeros({spec.model.inputs})));
  }

  at::manual_seed(key.bits());
  model_ = make_model(spec.model);
  TORCH_CHECK(model_ != nullptr, "the program made no model");
  TORCH_CHECK(model_->buffers().empty(), "the model has the buffer ",
              model_->named_buffers().front().key(),
              ", which would differ from rank to rank; in place of a batch norm, use a layer norm");
  const Model::Needs needs = model_->needs();
  TORCH_CHECK(
      !needs.means_only || !(needs.edge_features || (needs.degrees && needs.relations)),
      "a model that promises means_only cannot need edge features, or both degrees and relations");
  summed_.sums = needs.means_only && needs.relations ? spec.model.relations : 1;
  model_->to(device);
  for (const auto& parameter : model_->named_parameters()) {
    TORCH_CHECK(parameter->scalar_type() == at::kFloat, "the parameter ", parameter.key(),
                " is not fp32");
    parameters_.push_back({parameter.key(), parameter.value()});
  }
  const size_t before = parameters_.size();
  head.make_parameters(std::bind_front(&Network::add, this));
  for (Parameter& parameter : std::span(parameters_).subspan(before))
    parameter.optional = !parameter.values.requires_grad();
}

at::Tensor Network::add(std::string name, const at::Tensor& values) {
  return parameters_.emplace_back(Parameter{std::move(name), values.to(device_).requires_grad_()})
      .values;
}

data::BatchNeeds Network::needs(size_t layer) const {
  const Model::Needs model = model_->needs();
  data::BatchNeeds needs{.payload = data::Payload::rows,
                         .degrees = model.degrees,
                         .relations = model.relations,
                         .edge_features = model.edge_features && spec_.model.edge_features > 0};
  if (layer == 0 && !projections_.empty()) {
    needs.payload = data::Payload::by_type;
  } else if (layer == 0 && spec_.features.at(0) == 0) {
    needs.payload = data::Payload::none;
  } else if (model.means_only && !spec_.train.edges &&
             (layer > 0 || spec_.train.input_dropout == 0)) {
    needs.payload = data::Payload::aggregated;
    needs.input_block = layer == 0 && spec_.train.embedding_dim > 0;
  }
  return needs;
}

void Network::set_training(bool on) {
  model_->train(on);
}

void Network::push_hot_rows(int64_t count, int64_t width) {
  hot_.push_back(at::empty({count, width}, at::TensorOptions(precision_).device(device_)));
}

void Network::set_hot_rows(int64_t first, std::span<float> rows) {
  const int64_t width = hot_.back().size(1);
  const int64_t count = std::ssize(rows) / width;
  hot_.back()
      .narrow(0, first, count)
      .copy_(TensorViewer{.from = device_, .to = device_}(rows).view({count, width}));
}

at::Tensor Network::payload_rows(const data::Batch& batch, const TensorViewer& view) const {
  if (!batch.has(data::field::references))
    return view(batch, batch.is_aggregated() ? data::field::self_and_sums : data::field::features)
        .to(precision_);
  const at::Tensor references = view(batch[data::field::references]);
  const auto inputs = static_cast<int64_t>(batch.input_count());
  const Block edges{.offsets = view(batch[data::field::reference_offsets]),
                    .sources = references.slice(0, inputs)};
  return gather(hot_.back(), view(batch, data::field::cold_features),
                references.slice(0, 0, inputs), batch.is_aggregated() ? &edges : nullptr);
}

at::Tensor Network::projected_rows(const data::Batch& batch, const TensorViewer& view,
                                   const at::Tensor& embedded) const {
  const at::Tensor order = view(batch[data::field::inputs_by_type]).to(at::kLong);
  std::vector<int64_t> counts(projections_.size());
  for (size_t type = 0; type < counts.size(); ++type)
    counts[type] = batch.shape(data::field::features[type])[0];
  const auto embeddings = embedded.defined()
                              ? embedded.index_select(0, order).split_with_sizes(counts)
                              : std::vector<at::Tensor>();

  std::vector<at::Tensor> by_type;
  for (size_t type = 0; type < projections_.size(); ++type) {
    if (counts[type] == 0) continue;
    const auto& [weight, bias] = projections_[type];
    at::Tensor rows = view(batch, data::field::features[type]);
    if (spec_.train.embeds(type)) rows = at::cat({rows, embeddings[type]}, 1);
    by_type.push_back(weight.defined() ? dense(rows, weight, bias, {.bf16 = spec_.model.bf16})
                                       : bias.expand({counts[type], -1}));
  }
  const at::Tensor sorted = at::cat(by_type);
  return sorted.new_empty(sorted.sizes()).index_copy_(0, order, sorted).to(precision_);
}

at::Tensor Network::input_rows(const data::Batch& batch, const TensorViewer& view,
                               const at::Tensor& embedded) const {
  if (batch.has(data::field::inputs_by_type)) return projected_rows(batch, view, embedded);
  if (!embedded.defined()) return payload_rows(batch, view);
  if (spec_.features.at(0) == 0) return embedded.to(precision_);
  if (!batch.is_aggregated())
    return at::cat({payload_rows(batch, view), embedded.to(precision_)}, 1);
  const at::Tensor sums =
      aggregate(embedded.to(precision_), block_of(batch, batch.blocks()[0], view));
  const std::array<int64_t, 2> slots{1 + summed_.sums, -1};
  return at::cat({payload_rows(batch, view).unflatten(1, slots), sums.unflatten(1, slots)}, 2)
      .flatten(1);
}

at::Tensor Network::aggregate(const at::Tensor& rows, const Block& block) const {
  const Model::Needs needs = model_->needs();
  if (needs.degrees) return self_and_normalized_sum(rows, block);
  return needs.relations ? self_and_relation_means(rows, block, summed_.sums)
                         : self_and_mean(rows, block);
}

at::Tensor Network::forward(const data::Batch& batch, const TensorViewer& view,
                            const at::Tensor& embedded, size_t layer, Key key,
                            at::Tensor* last_input) const {
  at::Tensor rows = at::dropout(input_rows(batch, view, embedded), spec_.train.input_dropout,
                                model_->is_training());
  const auto run = [&](Block block, size_t targets) {
    const auto number = static_cast<int>(layer);
    if (last_input != nullptr && number > 0) *last_input = rows;
    block.key = key.at(layer++).bits();
    rows = model_->layer(number, block, rows);
    const std::array expected{static_cast<int64_t>(targets), spec_.model.outputs_of(number)};
    TORCH_CHECK(rows.sizes() == expected, "the model's layer ", number, " gave ", rows.sizes(),
                ", and must give a row for each target: ", at::IntArrayRef(expected));
  };
  const std::vector<data::BlockArrays> blocks = batch.blocks();
  if (batch.is_aggregated()) run(summed_, rows.size(0));
  for (const data::BlockArrays& arrays :
       std::span(blocks).subspan(batch.is_aggregated() && embedded.defined() ? 1 : 0))
    run(block_of(batch, arrays, view), arrays.target_count);
  return rows.to(at::kFloat);
}

bool Network::takes_pieces() const {
  return model_->needs().means_only || dynamic_cast<Piecewise*>(model_.get()) != nullptr;
}

at::Tensor Network::forward_piece(const data::Batch& batch, const TensorViewer& view,
                                  const at::Tensor& embedded, size_t layer, HubPiece piece,
                                  Partial& so_far) const {
  const auto number = static_cast<int>(layer);
  const at::Tensor rows = input_rows(batch, view, embedded);
  const Block block = batch.is_aggregated() ? summed_ : block_of(batch, batch.blocks()[0], view);
  auto* const own = model_->needs().means_only ? nullptr : dynamic_cast<Piecewise*>(model_.get());
  const Partial partial = own != nullptr ? own->gather_piece(number, block, rows, piece.first)
                                         : Partial::of_edges(aggregate(rows, block).to(at::kDouble),
                                                             static_cast<int64_t>(piece.edges));
  if (piece.first) {
    so_far = partial;
  } else {
    so_far.merge(partial);
  }
  if (!piece.last) return {};
  const at::Tensor mean = so_far.mean.to(precision_);
  return (own != nullptr ? own->finish_pieces(number, block, rows, mean)
                         : model_->layer(number, summed_, mean))
      .to(at::kFloat);
}

at::Tensor Network::in_label_units(size_t layer, const at::Tensor& out) const {
  return spec_.model.is_last(static_cast<int>(layer)) ? head_.in_label_units(out) : out;
}

}  // namespace drover::train
