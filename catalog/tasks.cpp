#include "catalog/tasks.hpp"

#include <algorithm>
#include <deque>

#include "base/error.hpp"
#include "base/text.hpp"
#include "catalog/inputs.hpp"
#include "catalog/metrics.hpp"
#include "catalog/models.hpp"
#include "dist-runtime/graph/relations.hpp"

namespace drover::catalog {

namespace {

using Words = std::vector<std::string>;

/// Each rank ranks every held-out edge, so by default they are few.
constexpr double most_held_out = 50'000;

/// The relations' names for train.target. One that several share gets its ends: "user:rates:movie".
Words relation_names(const graph::Manifest& graph) {
  const std::vector<graph::Relation> relations = graph::list_relations(graph);
  std::map<std::string, int> uses;
  for (const graph::Relation& relation : relations) ++uses[relation.name];
  Words names;
  for (const auto& [name, source, target] : relations) {
    names.push_back(uses[name] == 1 ? name
                                    : strf("{}:{}:{}", graph.node_types[source].name, name,
                                           graph.node_types[target].name));
  }
  return names;
}

/// The node types or relations among which train.target chooses.
struct Targets {
  std::string_view what;
  std::string_view quality;  ///< What a target must have.
  Words all;
  Words fitting;

  size_t choose(const std::string& wanted, const std::string& path) const {
    Words quoted(fitting.size());
    std::ranges::transform(fitting, quoted.begin(),
                           [](const auto& name) { return in_quotes(name); });
    if (wanted.empty() && fitting.size() > 1)
      fail("in the graph {}, {} have {}; name one with train.target", path, listed(quoted),
           quality);
    const std::string& name = wanted.empty() ? fitting.at(0) : wanted;
    if (std::ranges::count(fitting, name) == 0) {
      if (quoted.size() > 12)
        quoted = {quoted[0], quoted[1], "another that `drover inspect` lists"};
      fail("train.target is {}, and the graph {} has {}; it can be {}", in_quotes(name), path,
           std::ranges::count(all, name) == 0 ? strf("no such {}", what)
                                              : strf("no {} for that type", quality),
           join(quoted, " or "));
    }
    return std::ranges::find(all, name) - all.begin();
  }
};

Targets labelled_nodes(const graph::Manifest& graph) {
  Targets targets{.what = "node type", .quality = "labels"};
  for (const graph::NodeType& type : graph.node_types) {
    targets.all.push_back(type.name);
    if (!type.labels.empty()) targets.fitting.push_back(type.name);
  }
  return targets;
}

template <class Fits>
Targets edge_types_with(std::string_view quality, const graph::Manifest& graph, Fits fits) {
  Targets targets{.what = "relation", .quality = quality, .all = relation_names(graph)};
  for (size_t type = 0; type < graph.edge_types.size(); ++type) {
    if (fits(type)) targets.fitting.push_back(targets.all[type]);
  }
  return targets;
}

Targets labelled_edges(const graph::Manifest& graph) {
  return edge_types_with("labels", graph,
                         [&](size_t type) { return !graph.edge_types[type].labels.empty(); });
}

const TaskKind& task_for(const graph::LabelSet& labels, bool of_edges, const std::string& path) {
  for (const TaskKind& task : task_kinds()) {
    if (task.label_kind == labels.kind && task.of_edges == of_edges) return task;
  }
  fail("the labels of the graph {} are of an unknown kind", path);
}

[[noreturn]] void refuse_no_labels(const graph::Manifest& graph, bool of_edges,
                                   const std::string& path) {
  const Targets others = of_edges ? labelled_nodes(graph) : labelled_edges(graph);
  if (others.fitting.empty()) {
    fail(
        "the graph {} has no labels to train on; partition it with {}, or set train.task = "
        "\"link-prediction\", which needs none",
        path, of_edges ? "`labels` in its description's [[edges]]" : "--labels");
  }
  const size_t other = others.choose(others.fitting[0], path);
  const graph::LabelSet& labels =
      of_edges ? graph.node_types[other].labels[0] : graph.edge_types[other].labels[0];
  fail("the labels of the graph {} are on its {}; set train.task = \"{}\"", path,
       of_edges ? "nodes" : "edges", task_for(labels, !of_edges, path).name);
}

void resolve_class_weights(TrainSpec& train, const graph::LabelSet& labels) {
  ClassWeights& weights = train.class_weights;
  if (labels.kind == "value") weights = {};
  if (weights.by_name.empty()) return;
  Words names = labels.class_names;
  while (names.size() < labels.classes) names.push_back(std::to_string(names.size()));
  weights.by_class.assign(names.size(), 1);
  for (const auto& [name, weight] : weights.by_name) {
    const auto found = std::ranges::find(names, name);
    if (found == names.end()) {
      fail("train.class_weights names {}, and the classes are {}", in_quotes(name),
           listed(names, 12));
    }
    weights.by_class[found - names.begin()] = weight;
  }
}

void resolve_labels(TrainSpec& train, const graph::Manifest& graph, const std::string& path) {
  TaskSpec& task = train.task;
  const Targets targets = task.of_edges ? labelled_edges(graph) : labelled_nodes(graph);
  if (targets.fitting.empty()) refuse_no_labels(graph, task.of_edges, path);
  const size_t target = targets.choose(train.target, path);
  if (task.of_edges) {
    task.relation = static_cast<uint32_t>(target);
  } else {
    task.target = target;
  }
  const graph::LabelSet& labels = *labels_of(task, graph);
  task.outputs = labels.classes;
  const TaskKind& fitting = task_for(labels, task.of_edges, path);
  if (fitting.name != train.task_name && labels.kind == "value") {
    fail("the labels of the graph {} are quantities; set train.task = \"{}\"", path, fitting.name);
  }
  if (fitting.name != train.task_name) {
    fail("the labels of the graph {} are classes; partition it with {}, or set train.task = \"{}\"",
         path, task.of_edges ? "label_kind = \"value\"" : "--label-kind value", fitting.name);
  }
  task.objective = fitting.objective;
  resolve_class_weights(train, labels);

  const auto size_of = [&](graph::Split split) {
    return task.of_edges ? graph.example_count(target, split) : graph.split_size(split, target);
  };
  const char* examples = task.of_edges ? "edges" : "nodes";
  if (size_of(graph::Split::train) == 0) {
    fail("the graph {} has no training {}; partition it with {} or --split-ratios", path, examples,
         graph.timeline ? "--split-by-time" : "--split");
  }
  if (train.patience > 0 && size_of(graph::Split::valid) == 0) {
    fail(
        "train.patience needs validation {}, and the graph {} has none; partition it with "
        "--valid or --split-ratios",
        examples, path);
  }
}

/// Returns whether the target's edges have times, and a split of their own.
bool choose_relation(TrainSpec& train, const graph::Manifest& graph, const std::string& path) {
  const Targets split = edge_types_with("edges with times and a split", graph, [&](size_t type) {
    return graph.edge_types[type].timed && graph.example_count(type, graph::Split::train) > 0;
  });
  if (!split.fitting.empty()) {
    train.task.relation = static_cast<uint32_t>(split.choose(train.target, path));
    return true;
  }
  if (graph.timeline && train.temporal != "off" && train.fanout[0] != 0) {
    fail(
        "the graph {} has times, and no edges that are split by theirs; partition it with "
        "--split-by-time, or set train.temporal = \"off\" to split the edges at random",
        path);
  }
  const MetricKind* metric = find_metric(train.metric);
  if (train.target.empty() && (metric == nullptr || !metric->of_sources)) return false;
  train.task.relation = choose_ranked_relation(train.target, graph, path);
  return false;
}

/// A drawn split would train on edges that the user has put in the valid and test splits.
void refuse_label_splits(const graph::Manifest& graph, const std::string& path) {
  for (size_t type = 0; type < graph.edge_types.size(); ++type) {
    if (graph.example_count(type, graph::Split::valid) +
            graph.example_count(type, graph::Split::test) ==
        0)
      continue;
    fail(
        "in the graph {}, the split of {} is for its labels, and all its edges carry messages; to "
        "predict those links, partition it without `labels`, or draw a new split with "
        "train.edge_split = [0.9, 0.05, 0.05]",
        path, in_quotes(graph.edge_types[type].name));
  }
}

void resolve_links(TrainSpec& train, const graph::Manifest& graph, const std::string& path) {
  TaskSpec& task = train.task;
  if (graph.edges() == 0) fail("the graph {} has no edges to train on", path);
  const bool by_time = choose_relation(train, graph, path);
  task.distmult =
      train.decoder.empty() ? graph.relations() > 1 && !task.relation : train.decoder == "distmult";
  task.outputs = passes_rows_on(train, graph) && !projects_inputs(train, graph)
                     ? train.embedding_dim
                     : train.hidden;

  const auto held_out = [&](graph::Split split) {
    return by_time ? graph.example_count(task.relation.value_or(0), split)
                   : graph.rows(graph::array::held_out_edges(split));
  };
  const uint64_t valid = held_out(graph::Split::valid);
  if (by_time || valid + held_out(graph::Split::test) > 0) {
    if (train.edge_split)
      fail("the graph {} has its own valid and test edges; leave out train.edge_split", path);
  } else {
    if (!train.edge_split) refuse_label_splits(graph, path);
    const double share =
        std::min(0.05, most_held_out / static_cast<double>(graph.messages(graph.all_parts())));
    const auto shares = train.edge_split.value_or(std::array{1 - 2 * share, share, share});
    task.edge_split.valid = shares[1];
    task.edge_split.test = shares[2];
    task.edge_split.relation = task.relation;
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

/// Whatever can be learned of nodes' labels can be learned of edges'.
std::vector<TaskKind> with_edge_tasks(std::vector<TaskKind> kinds) {
  static std::deque<std::string> names;
  for (TaskKind kind : std::vector(kinds)) {
    if (!kind.name.starts_with("node-")) continue;
    kind.name = names.emplace_back(strf("edge-{}", kind.name.substr(5)));
    kind.of_edges = true;
    kinds.push_back(kind);
  }
  return kinds;
}

}  // namespace

std::span<const TaskKind> task_kinds() {
  static const std::vector<TaskKind> kinds = with_edge_tasks({
      {.name = "node-classification",
       .objective = "multi-class",
       .title = "a multi-class task",
       .label_kind = "class",
       .default_metric = "accuracy",
       .train_metric = "accuracy",
       .resolve = resolve_labels,
       .picks_one_class = true},
      {.name = "node-classification",
       .objective = "multi-label",
       .title = "a multi-label task",
       .label_kind = "multi-label",
       .default_metric = "macro-f1",
       .train_metric = "accuracy",
       .resolve = resolve_labels},
      {.name = "node-regression",
       .objective = "regression",
       .title = "a regression task",
       .label_kind = "value",
       .default_metric = "rmse",
       .train_metric = "rmse",
       .resolve = resolve_labels,
       .rescales_outputs = true},
      {.name = "link-prediction",
       .objective = "links",
       .title = "link prediction",
       .default_metric = "mrr",
       .train_metric = "batch mrr",
       .resolve = resolve_links,
       .ranks_edges = true},
  });
  return kinds;
}

const TaskKind& task_kind(const TaskSpec& task) {
  for (const TaskKind& kind : task_kinds()) {
    if (kind.objective == task.objective && kind.of_edges == task.of_edges) return kind;
  }
  fail("there is no task {}", in_quotes(task.objective));
}

std::vector<std::string> resolve_task(TrainSpec& train, const graph::Manifest& graph,
                                      const std::string& path) {
  task_kind(train.task).resolve(train, graph, path);
  Words notices = resolve_inputs(train, graph, path);
  resolve_metric(train);
  adopt_task_settings(train, graph);
  return notices;
}

void adopt_task_settings(TrainSpec& train, const graph::Manifest& graph) {
  const TaskSpec& task = train.task;
  train.task_name = task_kind(task).name;
  train.target = task.relation                 ? relation_names(graph).at(*task.relation)
                 : task_kind(task).ranks_edges ? ""
                                               : graph.node_types.at(task.target).name;
  train.metric = task.metric;
  train.decoder = task.distmult ? "distmult" : "dot";
  train.edge_split = {1 - task.edge_split.valid - task.edge_split.test, task.edge_split.valid,
                      task.edge_split.test};
}

const graph::LabelSet* labels_of(const TaskSpec& task, const graph::Manifest& graph) {
  if (task_kind(task).ranks_edges) return nullptr;
  const std::vector<graph::LabelSet>& sets =
      task.of_edges ? graph.edge_types.at(task.relation.value_or(0)).labels
                    : graph.node_types.at(task.target).labels;
  return sets.empty() ? nullptr : sets.data();
}

uint32_t choose_ranked_relation(const std::string& wanted, const graph::Manifest& graph,
                                const std::string& path) {
  Targets all = edge_types_with("edges", graph, [&](size_t type) {
    return !graph.undirected || !graph.edge_types[type].name.starts_with("rev_");
  });
  if (!wanted.empty() || all.fitting.empty()) all.fitting = all.all;
  return static_cast<uint32_t>(all.choose(wanted, path));
}

bool has_timed_links(const TaskSpec& task, const graph::Manifest& graph) {
  return task_kind(task).ranks_edges && task.relation && !task.edge_split.any() &&
         *task.relation < graph.edge_types.size() && graph.edge_types[*task.relation].timed &&
         std::ranges::any_of(
             graph::splits_and_rest,
             [&](std::optional<graph::Split> split) {
               return graph.example_count(*task.relation, split) > 0;
             });
}

bool projects_inputs(const TrainSpec& train, const graph::Manifest& graph) {
  return graph.has_node_types() || graph.feature_width() + train.embedding_dim == 0;
}

bool passes_rows_on(const TrainSpec& train, const graph::Manifest& graph) {
  return task_kind(train.task).ranks_edges && !model_kind(train).passes_messages &&
         (graph.has_node_types() || graph.feature_width() == 0);
}

}  // namespace drover::catalog
