#include "launcher/plan/task.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "protocol/footprint.hpp"

namespace drover {
namespace {

using Words = std::vector<std::string>;

constexpr size_t max_node_types = 64;
/// Each rank ranks every held-out edge, so by default they are few.
constexpr double most_held_out = 50'000;

void check_inputs(const Config& config, const Manifest& graph) {
  if (graph.node_types.size() > max_node_types) {
    fail("the graph {} has {} node types, and a model takes at most {}; merge some", config.graph,
         graph.node_types.size(), max_node_types);
  }
  if (config.train.embedding_dim > 0) return;
  Words bare;
  for (size_t type = 0; type < graph.node_types.size(); ++type) {
    if (graph.feature_width(type) == 0) bare.push_back(in_quotes(graph.node_types[type].name));
  }
  if (!bare.empty()) {
    fail("the graph {} has no node features to train on{}; train.embedding_dim = 64 learns some",
         config.graph, graph.has_node_types() ? " for " + listed(bare) : "");
  }
}

void settle_inputs(Config& config, const Manifest& graph) {
  TrainSpec& train = config.train;
  train.expected_relations = train.architecture.model == "rgcn" && !config.wishes.eval_fanout;
  train.inputs.features.assign(graph.node_types.size(), {});
  for (size_t type = 0; type < graph.node_types.size(); ++type) {
    const std::vector<FeatureSet>& sets = graph.node_types[type].features;
    if (sets.empty()) continue;
    train.inputs.features[type].scales = sets[0].scales;
    if (!sets[0].scales.empty()) config.notices.push_back(describe_scales(graph, type));
    if (sets.size() == 1) continue;
    config.notices.push_back(
        strf("of the {} arrays of features that {} has, only {} is used; partition the graph again "
             "to use all",
             sets.size(), in_quotes(graph.node_types[type].name), in_quotes(sets[0].name)));
  }
}

size_t find_target(const Config& config, const Manifest& graph) {
  const std::string& wanted = config.wishes.target;
  Words all;
  Words labelled;
  for (const NodeType& type : graph.node_types) {
    all.push_back(in_quotes(type.name));
    if (!type.labels.empty()) labelled.push_back(all.back());
  }
  if (labelled.empty()) {
    fail(
        "the graph {} has no labels to train on; partition it with --labels, or set train.task = "
        "\"link-prediction\", which needs none",
        config.graph);
  }
  if (wanted.empty() && labelled.size() > 1) {
    fail("in the graph {}, {} have labels; name one with train.target", config.graph,
         listed(labelled));
  }
  const std::string name = wanted.empty() ? labelled[0] : in_quotes(wanted);
  if (std::ranges::count(labelled, name) == 0) {
    fail("train.target is {}, and the graph {} has {}; it can be {}", name, config.graph,
         std::ranges::count(all, name) == 0 ? "no such node type" : "no labels for that type",
         join(labelled, " or "));
  }
  return std::ranges::find(all, name) - all.begin();
}

/// Returns the metrics that fit, the default first.
Words settle_nodes(Config& config, const Manifest& graph) {
  TaskSpec& task = config.train.task;
  task.target = find_target(config, graph);
  const LabelSet& labels = graph.node_types[task.target].labels[0];
  task.outputs = labels.classes;
  const bool regression = config.wishes.task == TaskChoice::node_regression;
  if (regression && labels.kind != "value") {
    fail(
        "the labels of the graph {} are classes; partition it with --label-kind value, or set "
        "train.task = \"node-classification\"",
        config.graph);
  }
  if (!regression && labels.kind == "value") {
    fail("the labels of the graph {} are quantities; set train.task = \"node-regression\"",
         config.graph);
  }
  if (graph.split_size(Split::train, task.target) == 0) {
    fail("the graph {} has no training nodes; partition it with --split or --split-ratios",
         config.graph);
  }
  if (config.train.patience > 0 && graph.split_size(Split::valid, task.target) == 0) {
    fail(
        "train.patience needs validation nodes, and the graph {} has none; partition it with "
        "--valid or --split-ratios",
        config.graph);
  }
  task.objective = regression               ? Objective::values
                   : labels.kind == "class" ? Objective::one_class
                                            : Objective::many_labels;
  if (regression) return {"rmse"};
  return labels.kind == "class" ? Words{"accuracy", "macro-f1", "roc-auc"}
                                : Words{"macro-f1", "accuracy", "roc-auc"};
}

Words settle_links(Config& config, const Manifest& graph) {
  TrainSpec& train = config.train;
  TaskSpec& task = train.task;
  task.objective = Objective::links;
  task.distmult = config.wishes.distmult.value_or(graph.relations() > 1);
  task.outputs =
      passes_rows_on(train, graph) && !graph.has_node_types() ? train.embedding_dim : train.hidden;
  if (graph.edges() == 0) fail("the graph {} has no edges to train on", config.graph);

  const uint64_t valid = graph.rows(array::held_out_edges(Split::valid));
  if (valid + graph.rows(array::held_out_edges(Split::test)) > 0) {
    if (config.wishes.edge_split)
      fail("the graph {} has its own valid and test edges; leave out train.edge_split",
           config.graph);
  } else {
    const double share =
        std::min(0.05, most_held_out / static_cast<double>(graph.messages(graph.all_parts())));
    const auto shares = config.wishes.edge_split.value_or(std::array{1 - 2 * share, share, share});
    task.edge_split.valid = shares[1];
    task.edge_split.test = shares[2];
  }
  if (train.patience > 0 && valid == 0 && task.edge_split.valid == 0) {
    fail(
        "train.patience needs validation edges, and there are none; leave it out, or hold some "
        "out");
  }
  return {"mrr", config.wishes.metric.starts_with("hits@") ? config.wishes.metric : "hits@10"};
}

}  // namespace

void settle_task(Config& config, const Manifest& graph) {
  check_inputs(config, graph);
  settle_inputs(config, graph);
  const bool links = config.wishes.task == TaskChoice::link_prediction;
  Words metrics = links ? settle_links(config, graph) : settle_nodes(config, graph);
  TaskSpec& task = config.train.task;
  task.metric = config.wishes.metric.empty() ? metrics[0] : config.wishes.metric;
  if (std::ranges::count(metrics, task.metric) > 0) return;
  std::ranges::transform(metrics, metrics.begin(),
                         [](const std::string& name) { return in_quotes(name); });
  fail("train.metric = {} does not measure {}; it can be {}", in_quotes(task.metric),
       links ? "link prediction" : strf("a {} task", name(task.objective)), join(metrics, " or "));
}

}  // namespace drover
