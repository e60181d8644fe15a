#pragma once

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/units.hpp"
#include "dist-runtime/graph/features.hpp"
#include "dist-runtime/graph/splits.hpp"
#include "dist-runtime/graph/times.hpp"

namespace drover::catalog {

/// A task as it runs on one graph. model.json stores it.
struct TaskSpec {
  std::string objective = "multi-class";  ///< With `of_edges`, names a row of task_kinds().
  bool of_edges = false;
  size_t target = 0;  ///< The node type that has the labels, if nodes do.
  /// The edge type that has the labels, or the one relation whose links are predicted.
  std::optional<uint32_t> relation;
  uint64_t outputs = 0;
  std::string metric = "accuracy";  ///< The metric by which the best model is chosen.

  // For link prediction.
  bool distmult = false;
  int negatives = 32;
  bool shared_negatives = true;
  int eval_negatives = 0;  ///< 0: all nodes.
  graph::EdgeSplit edge_split;
};

/// How the features that a graph stores for one node type become those that a model takes.
struct FeatureMap {
  std::vector<uint32_t> order;  ///< The graph's column for each model column. Empty: the same.
  std::vector<graph::FeatureScale> scales;

  bool changes() const { return !order.empty() || !scales.empty(); }
};

/// Maps the graph's features, node types and relations to a model's. An empty list changes nothing.
struct InputMap {
  std::vector<FeatureMap> features;  ///< By the graph's node type.
  /// Whether normalize_features divides by the signed sum, as the first release's models expect.
  bool signed_sums = false;
  std::vector<int> node_types;  ///< The model's index of each graph node type.
  std::vector<int> relations;   ///< The model's index of each graph relation.

  int model_relation(uint32_t relation) const {
    return relations.empty() ? static_cast<int>(relation) : relations.at(relation);
  }
};

/// How a job samples a graph whose edges have times, weights or features.
struct EdgeSampling {
  bool by_time = false;  ///< Whether each example has its own time, and sees only what is earlier.
  bool last = false;
  bool weighted = false;
  /// The time of an example that has none of its own, or of all without `by_time`.
  graph::Time time = graph::end_of_time;
  /// A model gets a row for each edge: a slot for each edge type's features, and with `by_time` the
  /// edge's age. These are the slots' starts, by the graph's edge type.
  std::vector<uint32_t> slots;
  uint32_t width = 0;
};

struct ClassWeights {
  bool balanced = false;
  std::map<std::string, double> by_name;
  std::vector<double> by_class;  ///< `by_name`, once the graph is known.

  bool any() const { return balanced || !by_name.empty(); }
};

enum class RowOptimizer { adam, adagrad };
enum class DeviceChoice { automatic, cpu, cuda };
enum class Precision { fp32, bf16, tf32 };

/// The cluster file's [train], with its defaults. Each key has a row in settings.cpp, which
/// explains it.
struct TrainSpec {
  // resolve_task() fills in any of these that are not given, and derives `task` from them.
  std::string task_name = "node-classification";
  std::string target;
  std::string metric;
  std::string decoder;
  std::optional<std::array<double, 3>> edge_split;
  std::string temporal;  ///< Empty for a graph without times.
  TaskSpec task;
  bool edge_weights = true;
  ClassWeights class_weights;
  std::string init_from;

  std::string model = "sage";  ///< Names a row of model_kinds().
  int heads = 4;
  int bases = 8;
  bool residual = false;
  bool layer_norm = false;
  std::string program;
  std::map<std::string, std::string> options;
  int hidden = 64;
  /// Input layer first; -1 takes every neighbour. A model without messages has one layer, with 0.
  std::vector<int> fanout = {10, 25};
  int batch_size = 1000;
  int epochs = 30;
  double lr = 0.003;
  double weight_decay = 0;
  double dropout = 0.5;
  double input_dropout = 0;
  bool normalize_features = false;
  uint64_t seed = 0;

  int patience = 0;
  int eval_every = 5;
  std::vector<int> eval_fanout;  ///< As long as `fanout`.
  bool has_own_eval_fanout = false;

  DeviceChoice device = DeviceChoice::automatic;
  Precision precision = Precision::fp32;
  std::optional<uint64_t> gpu_cache_bytes;  ///< None for "auto".
  bool nccl_fallback = false;
  std::optional<uint64_t> ring_size;

  Timeout checkpoint_every = 10min;
  uint64_t checkpoint_steps = 0;  ///< 0: never.

  int embedding_dim = 0;
  std::vector<std::string> embedding_types;  ///< Empty: all.
  double embedding_lr = 0;
  RowOptimizer embedding_optimizer = RowOptimizer::adam;

  // No key sets these. They follow from the graph, or from the model that `predict` runs.
  InputMap inputs;
  std::optional<EdgeSampling> edges;   ///< None if sampling needs only the edges' sources.
  std::vector<size_t> embedded_types;  ///< `embedding_types`, ascending.
  /// Whether evaluation weights each relation by its chance of being in a sample of `fanout`.
  bool expected_relations = false;
  bool predicts = false;
  /// The trainer is the user's [command], which says at run time what it wants of the graph. Only
  /// the checkpoints' keys apply, and the defaults stand in for it where the cache is filled.
  bool is_command = false;
  bool keeps_scores = false;  ///< Whether `predict` needs every class's score.
  bool lists_rows = false;    ///< Whether `predict` is for the nodes or pairs in a file.
  uint64_t listed_bytes = 0;  ///< What each trainer holds of that list, or of the sources of --top.
  uint64_t result_bytes = 0;  ///< The results that are in no table, of which each has a share.

  bool embeds(size_t node_type) const {
    return embedding_dim > 0 &&
           (embedded_types.empty() || std::ranges::binary_search(embedded_types, node_type));
  }
  int embedding_width(size_t node_type) const { return embeds(node_type) ? embedding_dim : 0; }
  bool hides_future() const { return !temporal.empty() && temporal != "off"; }
  bool samples_by_time() const { return edges && edges->by_time; }
  /// Whether evaluation samples around each example, as training does, and not layer by layer.
  bool evaluates_examples() const { return edges || task.of_edges; }
  /// The width of the model's last layer. For the tasks of edges, a decoder follows it.
  uint64_t model_outputs() const { return task.of_edges ? hidden : task.outputs; }
  bool has_checkpoints() const { return !predicts && (checkpoint_every || checkpoint_steps > 0); }
};

}  // namespace drover::catalog
