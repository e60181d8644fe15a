#include "catalog/models.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace drover::catalog {

namespace {

LayerCost sage_cost(const LayerShape& layer) {
  return {.matrices = 2,
          .kept = {.target = layer.means_given ? 0 : 2 * layer.in},
          .gradients = {.target = layer.learns_rows ? 2 * layer.in : 0},
          .row_gradients = layer.train.residual ? 2.0 : 1.0};
}

LayerCost gcn_cost(const LayerShape& layer) {
  return {.kept = {.target = layer.in},
          .passing = {.target = 3 * layer.in, .source = layer.in},
          .gradients = {.target = layer.learns_rows ? 2 * layer.in : 0}};
}

LayerCost gat_cost(const LayerShape& layer) {
  const double heads = layer.train.heads;
  const double values = layer.last ? heads * layer.out : layer.out;
  return {.matrices = values / layer.out,
          .kept = {.target = values, .edge = heads, .source = values + 2 * heads},
          .gradients = {.target = values, .source = values + 2 * heads},
          .row_gradients = layer.train.residual ? 2.0 : 1.0,
          .source_product = values};
}

std::string check_heads(const TrainSpec& train) {
  if (train.fanout.size() == 1 || train.hidden % train.heads == 0) return "";
  return strf(
      "train.hidden is shared out among the heads, and {} is not a multiple of train.heads, which "
      "is {}",
      train.hidden, train.heads);
}

LayerCost rgcn_cost(const LayerShape& layer) {
  const double bases = std::min<double>(layer.train.bases, layer.relations);
  const double sums = (bases + 1) * layer.in;
  const bool learns_sums = layer.learns_rows || bases < layer.relations;
  return {.matrices = bases + 1,
          .kept = {.target = sums, .edge = 2 * bases},
          .passing = {.target = bases * layer.in},
          .gradients = learns_sums ? BlockFloats{.target = sums, .edge = bases} : BlockFloats()};
}

LayerCost linear_cost(const LayerShape& /*layer*/) {
  return {};
}

LayerCost guessed_cost(const LayerShape& layer) {
  return {.matrices = 2,
          .kept = {.target = 4 * (layer.in + layer.out), .source = layer.in + layer.out}};
}

}  // namespace

std::span<const ModelKind> model_kinds() {
  static const std::vector<ModelKind> kinds{
      {.name = "sage", .cost = sage_cost, .means_only = true},
      {.name = "gcn", .cost = gcn_cost, .uses_degrees = true},
      {.name = "gat", .settings = {"heads"}, .cost = gat_cost, .check = check_heads},
      {.name = "rgcn", .settings = {"bases"}, .cost = rgcn_cost, .uses_relations = true},
      {.name = "plain", .cost = linear_cost, .passes_messages = false},
      {.name = "own", .cost = guessed_cost, .uses_degrees = true, .is_user_code = true},
  };
  return kinds;
}

const ModelKind& model_kind(const TrainSpec& train) {
  const auto found = std::ranges::find(model_kinds(), train.model, &ModelKind::name);
  if (found == model_kinds().end()) fail("there is no model {}", in_quotes(train.model));
  return *found;
}

}  // namespace drover::catalog
