#pragma once

#include <span>

#include "catalog/train_spec.hpp"
#include "dist-runtime/graph/manifest.hpp"

namespace drover::catalog {

/// A task with one kind of label, as far as the launcher and the budget know it. Its loss, metrics
/// and predictions are in a folder of dist-runtime/train/tasks.
struct TaskKind {
  std::string_view name;        ///< The value of train.task.
  std::string_view objective;   ///< The name in model.json.
  std::string_view title;       ///< For messages.
  std::string_view label_kind;  ///< As in a graph's manifest; empty if no labels are needed.
  std::string_view default_metric;
  std::string_view train_metric;  ///< What the training batches are scored by.
  /// Completes `train.task` from the graph at `path`. Throws, with the fix, if they do not fit.
  void (*resolve)(TrainSpec& train, const graph::Manifest& graph,
                  const std::string& path) = nullptr;

  /// The examples are edges, each with negatives, and the output is a row for every node.
  bool ranks_edges = false;
  bool of_edges = false;         ///< The labels are edges'. A decoder takes both ends' rows.
  bool picks_one_class = false;  ///< A label is one integer, and so is a prediction.
  bool rescales_outputs = false;
};

std::span<const TaskKind> task_kinds();
/// Throws if there is no such objective.
const TaskKind& task_kind(const TaskSpec& task);

/// Completes the settings from the graph at `path`, and returns notices for the user. Throws, with
/// the fix, if a setting does not fit the graph.
std::vector<std::string> resolve_task(TrainSpec& train, const graph::Manifest& graph,
                                      const std::string& path);
/// Copies the values of `train.task` back to the keys that it stands for, such as train.target.
void adopt_task_settings(TrainSpec& train, const graph::Manifest& graph);

/// The labels that the task learns. Null for links, and if the graph lacks them.
const graph::LabelSet* labels_of(const TaskSpec& task, const graph::Manifest& graph);

/// The relation that `wanted` names, or if that is empty the graph's only one. Throws, with the
/// fix, if there is none.
uint32_t choose_ranked_relation(const std::string& wanted, const graph::Manifest& graph,
                                const std::string& path);
/// Whether the task's links are a relation's stored examples, with their times.
bool has_timed_links(const TaskSpec& task, const graph::Manifest& graph);

/// Whether each node type's input rows go through a linear layer of its own.
bool projects_inputs(const TrainSpec& train, const graph::Manifest& graph);
/// Whether links are scored directly from the nodes' input rows, with no layer in between.
bool passes_rows_on(const TrainSpec& train, const graph::Manifest& graph);

}  // namespace drover::catalog
