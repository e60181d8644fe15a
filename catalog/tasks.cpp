#include "catalog/tasks.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "catalog/metrics.hpp"
#include "catalog/models.hpp"

namespace drover::catalog {

namespace {

using Words = std::vector<std::string>;

constexpr size_t max_node_types = 64;
/// Each rank ranks every held-out edge, so by default they are few.
constexpr double most_held_out = 50'000;

void check_inputs(const TrainSpec& train, const graph::Manifest& graph, const std::string& path) {
  if (graph.node_types.size() > max_node_types) {
    fail("the graph {} has {} node types, and a model takes at most {}; merge some", path,
         graph.node_types.size(), max_node_types);
  }
  if (train.embedding_dim > 0) return;
  Words bare;
  for (size_t type = 0; type < graph.node_types.size(); ++type) {
    if (graph.feature_width(type) == 0) bare.push_back(in_quotes(graph.node_types[type].name));
  }
  if (!bare.empty()) {
    fail("the graph {} has no node features to train on{}; train.embedding_dim = 64 learns some",
         path, graph.has_node_types() ? " for " + listed(bare) : "");
  }
}

Words resolve_inputs(TrainSpec& train, const graph::Manifest& graph) {
  Words notices;
  train.expected_relations = model_kind(train).uses_relations && !train.has_own_eval_fanout;
  train.inputs.features.assign(graph.node_types.size(), {});
  for (size_t type = 0; type < graph.node_types.size(); ++type) {
    const std::vector<graph::FeatureSet>& sets = graph.node_types[type].features;
    if (sets.empty()) continue;
    train.inputs.features[type].scales = sets[0].scales;
    if (!sets[0].scales.empty()) notices.push_back(graph::describe_scales(graph, type));
    if (sets.size() == 1) continue;
    notices.push_back(
        strf("of the {} arrays of features that {} has, only {} is used; partition the graph again "
             "to use all",
             sets.size(), in_quotes(graph.node_types[type].name), in_quotes(sets[0].name)));
  }
  return notices;
}

size_t find_target(const TrainSpec& train, const graph::Manifest& graph, const std::string& path) {
  const std::string& wanted = train.target;
  Words all;
  Words labelled;
  for (const graph::NodeType& type : graph.node_types) {
    all.push_back(in_quotes(type.name));
    if (!type.labels.empty()) labelled.push_back(all.back());
  }
  if (labelled.empty()) {
    fail(
        "the graph {} has no labels to train on; partition it with --labels, or set train.task = "
        "\"link-prediction\", which needs none",
        path);
  }
  if (wanted.empty() && labelled.size() > 1) {
    fail("in the graph {}, {} have labels; name one with train.target", path, listed(labelled));
  }
  const std::string name = wanted.empty() ? labelled[0] : in_quotes(wanted);
  if (std::ranges::count(labelled, name) == 0) {
    fail("train.target is {}, and the graph {} has {}; it can be {}", name, path,
         std::ranges::count(all, name) == 0 ? "no such node type" : "no labels for that type",
         join(labelled, " or "));
  }
  return std::ranges::find(all, name) - all.begin();
}

void resolve_nodes(TrainSpec& train, const graph::Manifest& graph, const std::string& path) {
  TaskSpec& task = train.task;
  task.target = find_target(train, graph, path);
  const graph::LabelSet& labels = graph.node_types[task.target].labels[0];
  task.outputs = labels.classes;
  const auto fitting = std::ranges::find(task_kinds(), labels.kind, &TaskKind::label_kind);
  if (fitting == task_kinds().end())
    fail("the labels of the graph {} are of an unknown kind", path);
  if (fitting->name != train.task_name && labels.kind == "value") {
    fail("the labels of the graph {} are quantities; set train.task = \"{}\"", path, fitting->name);
  }
  if (fitting->name != train.task_name) {
    fail(
        "the labels of the graph {} are classes; partition it with --label-kind value, or set "
        "train.task = \"{}\"",
        path, fitting->name);
  }
  task.objective = fitting->objective;
  if (graph.split_size(graph::Split::train, task.target) == 0) {
    fail("the graph {} has no training nodes; partition it with --split or --split-ratios", path);
  }
  if (train.patience > 0 && graph.split_size(graph::Split::valid, task.target) == 0) {
    fail(
        "train.patience needs validation nodes, and the graph {} has none; partition it with "
        "--valid or --split-ratios",
        path);
  }
}

void resolve_links(TrainSpec& train, const graph::Manifest& graph, const std::string& path) {
  TaskSpec& task = train.task;

  task.distmult = train.decoder.empty() ? graph.relations() > 1 : train.decoder == "distmult";
  task.outputs =
      passes_rows_on(train, graph) && !graph.has_node_types() ? train.embedding_dim : train.hidden;
  if (graph.edges() == 0) fail("the graph {} has no edges to train on", path);

  const uint64_t valid = graph.rows(graph::array::held_out_edges(graph::Split::valid));
  if (valid + graph.rows(graph::array::held_out_edges(graph::Split::test)) > 0) {
    if (train.edge_split)
      fail("the graph {} has its own valid and test edges; leave out train.edge_split", path);
  } else {
    const double share =
        std::min(0.05, most_held_out / static_cast<double>(graph.messages(graph.all_parts())));
    const auto shares = train.edge_split.value_or(std::array{1 - 2 * share, share, share});
    task.edge_split.valid = shares[1];
    task.edge_split.test = shares[2];
  }
  if (train.patience > 0 && valid == 0 && task.edge_split.valid == 0) {
    fail(
        "train.patience needs validation edges, and there are none; leave it out, or hold some "
        "out");
  }
}

void resolve_metric(TrainSpec& train) {
  const TaskKind& task = task_kind(train.task);
  train.task.metric = train.metric.empty() ? task.default_metric : train.metric;
  Words fitting{in_quotes(task.default_metric)};
  for (const MetricKind& metric : metric_kinds()) {
    if (std::ranges::count(metric.objectives, task.objective) == 0) continue;
    if (&metric == find_metric(train.task.metric)) return;
    if (metric.name != task.default_metric) fitting.push_back(in_quotes(metric.spelled("10")));
  }
  fail("train.metric = {} does not measure {}; it can be {}", in_quotes(train.metric), task.title,
       join(fitting, " or "));
}

}  // namespace

std::span<const TaskKind> task_kinds() {
  static const std::vector<TaskKind> kinds{
      {.name = "node-classification",
       .objective = "multi-class",
       .title = "a multi-class task",
       .label_kind = "class",
       .default_metric = "accuracy",
       .train_metric = "accuracy",
       .resolve = resolve_nodes,
       .picks_one_class = true},
      {.name = "node-classification",
       .objective = "multi-label",
       .title = "a multi-label task",
       .label_kind = "multi-label",
       .default_metric = "macro-f1",
       .train_metric = "accuracy",
       .resolve = resolve_nodes},
      {.name = "node-regression",
       .objective = "regression",
       .title = "a regression task",
       .label_kind = "value",
       .default_metric = "rmse",
       .train_metric = "rmse",
       .resolve = resolve_nodes,
       .rescales_outputs = true},
      {.name = "link-prediction",
       .objective = "links",
       .title = "link prediction",
       .default_metric = "mrr",
       .train_metric = "batch mrr",
       .resolve = resolve_links,
       .ranks_edges = true},
  };
  return kinds;
}

const TaskKind& task_kind(const TaskSpec& task) {
  const auto found = std::ranges::find(task_kinds(), task.objective, &TaskKind::objective);
  if (found == task_kinds().end()) fail("there is no task {}", in_quotes(task.objective));
  return *found;
}

std::vector<std::string> resolve_task(TrainSpec& train, const graph::Manifest& graph,
                                      const std::string& path) {
  check_inputs(train, graph, path);
  Words notices = resolve_inputs(train, graph);
  task_kind(train.task).resolve(train, graph, path);
  resolve_metric(train);
  adopt_task_settings(train, graph);
  return notices;
}

void adopt_task_settings(TrainSpec& train, const graph::Manifest& graph) {
  const TaskSpec& task = train.task;
  train.task_name = task_kind(task).name;
  train.target = graph.node_types.at(task.target).name;
  train.metric = task.metric;
  train.decoder = task.distmult ? "distmult" : "dot";
  train.edge_split = {1 - task.edge_split.valid - task.edge_split.test, task.edge_split.valid,
                      task.edge_split.test};
}

bool passes_rows_on(const TrainSpec& train, const graph::Manifest& graph) {
  return task_kind(train.task).ranks_edges && !model_kind(train).passes_messages &&
         (graph.has_node_types() || graph.feature_width() == 0);
}

}  // namespace drover::catalog
