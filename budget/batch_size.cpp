#include "budget/batch_size.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "budget/real.hpp"
#include "catalog/models.hpp"
#include "catalog/tasks.hpp"

namespace drover::budget {
namespace {

double edges_of(const graph::DegreeClass& some) {
  return real(std::reduce(some.sources.begin(), some.sources.end()));
}

double picks_of(int fanout, double degree) {
  return fanout < 0 ? degree : std::min<double>(fanout, degree);
}

/// How many nodes of each degree class a batch has so far.
class Reached {
 public:
  /// With `repeats`, a node counts each time that it is reached.
  Reached(std::span<const graph::DegreeClass> classes, bool repeats)
      : classes_(classes), repeats_(repeats), nodes_(classes.size()) {}

  void add_distinct(size_t at, double count) {
    nodes_[at] = std::min(nodes_[at] + count, real(classes_[at].nodes));
  }

  /// Picks may hit one node twice, or hit nodes that the batch has already.
  void add_picks(size_t at, double picks) {
    const double all = real(classes_[at].nodes);
    if (all > 0) nodes_[at] += repeats_ ? picks : (nodes_[at] - all) * std::expm1(-picks / all);
  }

  /// With room for the spread between batches, which matters for a class of a few hubs.
  double at_most(size_t at) const {
    if (nodes_[at] == 0) return 0;
    const double likely = nodes_[at] + 3 * std::sqrt(nodes_[at]) + 1;
    return repeats_ ? likely : std::min(likely, real(classes_[at].nodes));
  }

  double total() const {
    const double sum = std::reduce(nodes_.begin(), nodes_.end());
    return sum + 3 * std::sqrt(sum);
  }

  LayerSize hop(int fanout) {
    LayerSize layer{.targets = total()};
    std::vector<double> picks(classes_.size());
    for (size_t at = 0; at < classes_.size(); ++at) {
      const double edges = edges_of(classes_[at]);
      if (edges == 0) continue;
      const double own = at_most(at) * picks_of(fanout, edges / real(classes_[at].nodes));
      layer.edges += own;
      for (size_t from = 0; from < picks.size(); ++from)
        picks[from] += own * real(classes_[at].sources[from]) / edges;
    }
    for (size_t at = 0; at < picks.size(); ++at) {
      if (repeats_) {
        add_picks(at, picks[at]);
        continue;
      }
      // A hub's sources are distinct, and so are those of a tree's nodes.
      const double uses = sourced(at) / std::max(real(classes_[at].nodes), 1.0);
      const double share = std::min(picks[at] / std::max(sourced(at), 1.0), 1.0);
      nodes_[at] += (real(classes_[at].nodes) - nodes_[at]) *
                    (1 - std::pow(1 - share, std::max(uses, 1.0))) * std::min(uses, 1.0);
    }
    layer.sources = total();
    return layer;
  }

 private:
  /// The edges that begin in the class.
  double sourced(size_t at) const {
    double sum = 0;
    for (const graph::DegreeClass& some : classes_) sum += real(some.sources[at]);
    return sum;
  }

  std::span<const graph::DegreeClass> classes_;
  bool repeats_;
  std::vector<double> nodes_;
};

bool has_late_candidates(const catalog::TrainSpec& train, const graph::Manifest& graph) {
  return train.hides_future() &&
         std::ranges::any_of(graph.node_types,
                             [](const graph::NodeType& type) { return !type.times.empty(); });
}

}  // namespace

uint64_t greatest_degree(const graph::Manifest& graph, const PartSums& sums) {
  if (!graph.has_inverses()) return graph.max_degree;
  return graph.degrees.empty() ? sums.messages()
                               : uint64_t{1} << std::min<size_t>(graph.degrees.size() - 1, 40);
}

BatchPlan BatchPlan::of_step(const catalog::TrainSpec& train, const graph::Manifest& graph,
                             const PartSums& sums, int ranks) {
  const catalog::TaskSpec& task = train.task;
  const bool links = catalog::task_kind(task).ranks_edges;
  const uint64_t examples = links ? sums.messages()
                            : task.of_edges
                                ? sums.examples(task.relation.value_or(0), graph::Split::train)
                                : sums.training_nodes(task.target);
  BatchPlan plan{.examples = std::min<double>(train.batch_size, std::ceil(real(examples) / ranks)),
                 .fanout = train.fanout,
                 .of_edges = links || task.of_edges};
  if (!links) return plan;
  double sets = task.relation ? 1 : real(graph.node_types.size());
  if (train.samples_by_time() || has_late_candidates(train, graph)) {
    sets = std::ceil(plan.examples / real(edges_sharing_negatives(
                                         static_cast<size_t>(plan.examples), task.negatives)));
  }
  plan.negatives = task.negatives * (task.shared_negatives ? sets : plan.examples);
  return plan;
}

BatchSize largest_batch(const catalog::TrainSpec& train, const graph::Manifest& graph,
                        const PartSums& sums, const BatchPlan& plan) {
  // By time, a node comes once for each example that reaches it.
  const auto bounded = [&](double count, uint64_t most) {
    return std::min(count, train.samples_by_time() ? 0x1p40 : real(most));
  };
  BatchSize batch{.examples = plan.examples,
                  .negatives = plan.negatives,
                  .layers = std::vector<LayerSize>(plan.fanout.size())};
  double nodes = bounded((plan.of_edges ? 2 : 1) * batch.examples + batch.negatives, sums.nodes());
  for (size_t layer = plan.fanout.size(); layer-- > 0;) {
    const double edges = bounded(
        nodes * picks_of(plan.fanout[layer], real(greatest_degree(graph, sums))), sums.messages());
    const bool shares_rows = layer == 0 && !catalog::model_kind(train).uses_degrees;
    const double added = shares_rows ? std::min(edges, real(sums.nodes())) : edges;
    batch.layers[layer] = {
        .targets = nodes, .sources = bounded(nodes + added, sums.nodes()), .edges = edges};
    nodes = batch.layers[layer].sources;
  }
  return batch;
}

BatchSize likely_batch(const catalog::TrainSpec& train, const graph::Manifest& graph,
                       const PartSums& sums, const BatchPlan& plan) {
  BatchSize batch = largest_batch(train, graph, sums, plan);
  const std::vector<graph::DegreeClass>& classes = graph.degrees;
  if (classes.empty()) return batch;
  double training = 0;
  double messages = 0;
  for (const graph::DegreeClass& some : classes) {
    training += real(some.training_nodes);
    messages += edges_of(some);
  }
  Reached reached(classes, train.samples_by_time());
  for (size_t at = 0; at < classes.size(); ++at) {
    if (!plan.of_edges) {
      reached.add_distinct(
          at, batch.examples * (training > 0 ? real(classes[at].training_nodes) / training
                                             : real(classes[at].nodes) / real(sums.nodes())));
      continue;
    }
    double ends = edges_of(classes[at]);
    for (const graph::DegreeClass& other : classes) ends += real(other.sources[at]);
    reached.add_picks(at, batch.examples * ends / std::max(messages, 1.0) +
                              batch.negatives * real(classes[at].nodes) / real(sums.nodes()));
  }
  for (size_t layer = plan.fanout.size(); layer-- > 0;) {
    const LayerSize likely = reached.hop(plan.fanout[layer]);
    LayerSize& size = batch.layers[layer];
    size = {.targets = std::min(size.targets, likely.targets),
            .sources = std::min(size.sources, likely.sources),
            .edges = std::min(size.edges, likely.edges)};
  }
  return batch;
}

}  // namespace drover::budget
