#pragma once

// The `main` of a trainer with a model of your own. docs/api.md has an example.

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>

namespace drover {

class Model;

/// The model that a job needs, from its graph and its cluster file. Later releases may add fields.
struct ModelSpec {
  int layers = 0;
  int64_t inputs = 0;     ///< The width of the first layer's rows.
  int64_t hidden = 0;     ///< That of every layer's output but the last.
  int64_t outputs = 0;    ///< That of the last's.
  int64_t relations = 1;  ///< With their inverses.
  double dropout = 0;
  uint64_t seed = 0;
  bool bf16 = false;
  std::map<std::string, std::string> options;  ///< [train.options], as text.
  /// The width of an edge's row: each edge type's features in turn, and last, when sampling is by
  /// time, the edge's age.
  int64_t edge_features = 0;

  bool is_last(int layer) const { return layer + 1 == layers; }
  int64_t inputs_of(int layer) const { return layer == 0 ? inputs : hidden; }
  int64_t outputs_of(int layer) const { return is_last(layer) ? outputs : hidden; }
  /// Throws if the option is given, and is not a number.
  double number(const std::string& option, double otherwise) const;
};

using ModelFactory = std::function<std::shared_ptr<Model>(const ModelSpec&)>;

/// Does all that `drover-trainer` does, with this model, or without one with the built-in models.
/// `main` returns what it returns.
int run_trainer(int argc, char** argv, const ModelFactory& make_model);

}  // namespace drover
