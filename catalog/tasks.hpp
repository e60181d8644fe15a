#pragma once

#include <span>

#include "catalog/train_spec.hpp"
#include "dist-runtime/graph/manifest.hpp"

namespace drover {

/// A task with one kind of label, as far as the launcher and the budget know it. Its loss, metrics
/// and predictions are in a folder of dist-runtime/train/tasks.
struct TaskKind {
  std::string_view name;        ///< As train.task has it.
  std::string_view objective;   ///< As model.json has it. Each row has its own.
  std::string_view title;       ///< For messages.
  std::string_view label_kind;  ///< As a graph's manifest has it; empty if it needs no labels.
  std::string_view default_metric;
  std::string_view train_metric;  ///< What the training batches are scored by.
  /// Completes `train.task` from the graph at `path`. Throws, with the fix, if they do not fit.
  void (*resolve)(TrainSpec& train, const Manifest& graph, const std::string& path) = nullptr;

  /// Its examples are edges, each with negatives, and its output is a row for every node.
  bool ranks_edges = false;
  bool picks_one_class = false;  ///< Its label is one integer, and so is its prediction.
  bool rescales_outputs = false;
};

std::span<const TaskKind> task_kinds();
/// Throws if there is no such objective.
const TaskKind& task_kind(const TaskSpec& task);

/// Completes the settings from the graph at `path`, and returns notices for the user. Throws, with
/// the fix, if a setting does not fit the graph.
std::vector<std::string> resolve_task(TrainSpec& train, const Manifest& graph,
                                      const std::string& path);
/// Sets the keys that `train.task` stands for, such as train.target, to what it has.
void adopt_task_settings(TrainSpec& train, const Manifest& graph);

/// Whether a node's input row is all that stands for it in a link, with no layer after it.
bool passes_rows_on(const TrainSpec& train, const Manifest& graph);

}  // namespace drover
