#include "catalog/models.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace drover::catalog {

namespace {

LayerCost sage_cost(const LayerShape& layer) {
  return {.matrices = 2,
          .kept = {.target = layer.means_given ? 0 : 2 * layer.in},
          .gradients =
              layer.learns_rows ? BlockFloats{.target = 2 * layer.in, .edge = 2} : BlockFloats(),
          .row_gradients = 1};
}

LayerCost gcn_cost(const LayerShape& layer) {
  return {
      .kept = layer.means_given ? BlockFloats() : BlockFloats{.target = 2 * layer.in, .edge = 2},
      .gradients =
          layer.learns_rows ? BlockFloats{.target = 3 * layer.in, .edge = 2} : BlockFloats(),
      .row_gradients = 1};
}

LayerCost gat_cost(const LayerShape& layer) {
  const double heads = layer.train.heads;
  const double values = layer.last ? heads * layer.out : layer.out;
  return {.matrices = values / layer.out,
          .kept = {.target = values, .edge = heads, .source = values + 2 * heads},
          // It projects first or sums first, whichever suits the block, and this covers both.
          .gradients = {.target = values + (layer.learns_rows ? heads * layer.in : 0),
                        .edge = layer.learns_rows ? 2 * heads : 0,
                        .source = values + 2 * heads},
          .source_product = values + heads * layer.in / 2};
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
  if (bases == layer.relations) {
    return {
        .matrices = bases + 1,
        .kept = layer.means_given ? BlockFloats() : BlockFloats{.target = sums + bases, .edge = 2},
        .gradients = layer.learns_rows ? BlockFloats{.target = sums, .edge = 2} : BlockFloats()};
  }
  return {.matrices = bases + 1,
          .kept = {.target = sums, .edge = 2 * bases},
          .passing = {.target = bases * layer.in},
          .gradients = {.target = sums + bases * layer.in, .edge = 3 * bases}};
}

LayerCost linear_cost(const LayerShape& /*layer*/) {
  return {};
}

LayerCost guessed_cost(const LayerShape& layer) {
  return {.matrices = 2,
          .kept = {.target = 4 * (layer.in + layer.out), .source = layer.in + layer.out}};
}

uint64_t one_sum(const TrainSpec& /*train*/, uint64_t /*relations*/) {
  return 1;
}

}  // namespace

std::span<const ModelKind> model_kinds() {
  static const std::vector<ModelKind> kinds{
      {.name = "sage", .cost = sage_cost, .sums = one_sum, .takes_bf16_rows = true},
      {.name = "gcn", .cost = gcn_cost, .sums = one_sum, .uses_degrees = true},
      {.name = "gat", .settings = {"heads"}, .cost = gat_cost, .check = check_heads},
      {.name = "rgcn",
       .settings = {"bases"},
       .cost = rgcn_cost,
       .sums = means_by_relation,
       .uses_relations = true},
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
