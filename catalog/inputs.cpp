#include "catalog/inputs.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "catalog/models.hpp"
#include "catalog/tasks.hpp"

namespace drover::catalog {
namespace {

constexpr size_t max_node_types = 64;

std::vector<size_t> find_embedded_types(const TrainSpec& train, const graph::Manifest& graph,
                                        const std::string& path) {
  std::vector<std::string> names;
  std::vector<size_t> types;
  for (const graph::NodeType& type : graph.node_types) {
    if (std::ranges::count(train.embedding_types, type.name) > 0) types.push_back(names.size());
    names.push_back(in_quotes(type.name));
  }
  for (const std::string& name : train.embedding_types) {
    if (std::ranges::count(names, in_quotes(name)) > 0) continue;
    fail("train.embedding_types names {}, and the node types of the graph {} are {}",
         in_quotes(name), path, listed(names));
  }
  return types;
}

std::optional<EdgeSampling> plan_sampling(const TrainSpec& train, const graph::Manifest& graph) {
  if (train.fanout[0] == 0) return std::nullopt;
  EdgeSampling plan{.by_time = train.hides_future(), .last = train.temporal == "last"};
  for (const graph::EdgeType& type : graph.edge_types) {
    plan.weighted |= type.weighted && train.edge_weights && !plan.last;
    plan.slots.push_back(std::exchange(plan.width, plan.width + type.feature_width()));
  }
  // Lists in order of time cannot be searched for the edge that is being predicted.
  const bool hides_links = graph.timeline && task_kind(train.task).ranks_edges;
  if (plan.by_time) {
    plan.time = graph.present();
    ++plan.width;
  } else if (hides_links && !train.task.edge_split.any()) {
    plan.time = graph.timeline->training_end.value_or(graph::end_of_time);
  }
  return plan.by_time || plan.weighted || plan.width > 0 || hides_links ? std::optional(plan)
                                                                        : std::nullopt;
}

/// Without time, an edge's example would find its label among its ends' edges.
void refuse_visible_labels(const TrainSpec& train, const graph::Manifest& graph) {
  if (!train.task.of_edges || !train.edges || train.edges->by_time) return;
  const graph::EdgeType& type = graph.edge_types.at(train.task.relation.value_or(0));
  if (own_features(type).size() == type.feature_width()) return;
  fail(
      "the label of {} is among its features, and only time hides it from its own example; leave "
      "out train.temporal = \"off\", or partition the graph without that feature",
      in_quotes(type.name));
}

std::vector<std::string> describe_features(TrainSpec& train, const graph::Manifest& graph) {
  std::vector<std::string> notices;
  std::vector<std::string> bare;
  train.inputs.features.assign(graph.node_types.size(), {});
  for (size_t type = 0; type < graph.node_types.size(); ++type) {
    const std::vector<graph::FeatureSet>& sets = graph.node_types[type].features;
    if (sets.empty() && !train.embeds(type)) bare.push_back(in_quotes(graph.node_types[type].name));
    if (sets.empty()) continue;
    train.inputs.features[type].scales = sets[0].scales;
    if (!sets[0].scales.empty()) notices.push_back(graph::describe_scales(graph, type));
    if (sets.size() == 1) continue;
    notices.push_back(
        strf("of the {} arrays of features that {} has, only {} is used; partition the graph again "
             "to use all",
             sets.size(), in_quotes(graph.node_types[type].name), in_quotes(sets[0].name)));
  }
  if (!bare.empty()) {
    notices.push_back(
        strf("the nodes of {} have no features and no embeddings, so {} share a learned constant",
             listed(bare), bare.size() == 1 ? "all" : "those of a type"));
  }
  return notices;
}

/// Refuses a model that could only ever give one answer.
void refuse_no_inputs(const TrainSpec& train, const graph::Manifest& graph,
                      const std::string& path) {
  const auto has_features = [](const auto& type) { return !type.features.empty(); };
  if (train.embedding_dim > 0 || std::ranges::any_of(graph.node_types, has_features) ||
      (train.edges && train.edges->width > 0) ||
      (train.task.of_edges && std::ranges::any_of(graph.edge_types, has_features)))
    return;
  fail("the graph {} has no node features to train on; train.embedding_dim = 64 learns some", path);
}

}  // namespace

std::vector<uint32_t> own_features(const graph::EdgeType& type) {
  std::vector<uint32_t> features;
  uint32_t next = 0;
  for (const graph::FeatureSet& set : type.features) {
    for (const graph::FeatureColumn& column : set.columns) {
      for (const uint64_t end = next + column.width; next < end; ++next) {
        if (!column.is_label) features.push_back(next);
      }
    }
    for (; next < set.width; ++next) features.push_back(next);
  }
  return features;
}

void derive_inputs(TrainSpec& train, const graph::Manifest& graph, const std::string& path) {
  if (!graph.timeline && train.hides_future()) {
    fail("train.temporal is {}, and the graph {} has no times; give its description a `time`",
         in_quotes(train.temporal), path);
  }
  train.embedded_types = find_embedded_types(train, graph, path);
  train.edges = plan_sampling(train, graph);
  refuse_visible_labels(train, graph);
}

std::vector<std::string> resolve_inputs(TrainSpec& train, const graph::Manifest& graph,
                                        const std::string& path) {
  if (graph.node_types.size() > max_node_types) {
    fail("the graph {} has {} node types, and a model takes at most {}; merge some", path,
         graph.node_types.size(), max_node_types);
  }
  if (graph.timeline && train.temporal.empty()) train.temporal = "uniform";
  if (!graph.timeline && train.temporal == "off") train.temporal.clear();
  derive_inputs(train, graph, path);
  refuse_no_inputs(train, graph, path);
  if (train.evaluates_examples() && !train.has_own_eval_fanout) train.eval_fanout = train.fanout;
  train.expected_relations =
      model_kind(train).uses_relations && !train.has_own_eval_fanout && !train.evaluates_examples();
  return describe_features(train, graph);
}

}  // namespace drover::catalog
