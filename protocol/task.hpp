#pragma once

// What a job learns, and with which model.

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace drover {

/// What a model's outputs stand for.
enum class Objective {
  one_class,    ///< A score for each class.
  many_labels,  ///< A score for each label.
  values,
  links,  ///< A row, whose product with another node's scores an edge between them.
};

/// How the edges of a graph that has none held out are split. Both directions, and all the edges
/// between two nodes, go together.
struct EdgeSplit {
  double valid = 0;
  double test = 0;
  uint64_t seed = 0;

  bool any() const { return valid + test > 0; }
};

struct TaskSpec {
  Objective objective = Objective::one_class;
  size_t target = 0;  ///< The node type that has the labels.
  uint64_t outputs = 0;
  std::string metric = "accuracy";  ///< That by which the best model is chosen.

  // For links.
  bool distmult = false;
  int negatives = 32;
  bool shared_negatives = true;
  int eval_negatives = 0;  ///< 0: all nodes.
  EdgeSplit edge_split;

  bool links() const { return objective == Objective::links; }
};

/// One feature, or a vector of them under one name.
struct FeatureColumn {
  std::string name;
  uint64_t width = 1;
};

/// Standardises one feature: a model sees (x - mean) * factor.
struct FeatureScale {
  uint64_t feature = 0;
  float mean = 0;
  float factor = 1;       ///< 0 for a feature that never varied.
  bool has_gaps = false;  ///< Its zeros stand for missing values, so a model sees 0 for them.
};

/// How the features that a graph stores for one node type become those that a model takes.
struct FeatureMap {
  std::vector<uint32_t> order;  ///< For each of the model's, the graph's. Empty if they are alike.
  std::vector<FeatureScale> scales;

  bool changes() const { return !order.empty() || !scales.empty(); }
};

/// What a model calls the things of the graph that it runs on. An empty list changes nothing.
struct InputMap {
  std::vector<FeatureMap> features;  ///< By the graph's node type.
  /// Whether normalize_features divides by the plain sum, as the first release's models learned.
  bool signed_sums = false;
  std::vector<int> node_types;  ///< The model's number for each of the graph's.
  std::vector<int> relations;   ///< Likewise.
};

struct Architecture {
  /// One of train.model's; "plain" if it has no layers of neighbours; "own" for a user's program.
  std::string model = "sage";
  int heads = 4;
  int bases = 8;
  bool residual = false;
  bool layer_norm = false;
  std::map<std::string, std::string> options;  ///< For a user's program.
};

/// A split's figures, by the metrics' names.
using Metrics = std::map<std::string, double>;

}  // namespace drover
