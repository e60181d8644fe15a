#pragma once

#include <memory>

#include "base/format.hpp"
#include "dist-runtime/train/rank.hpp"

namespace drover::train {

/// The valid and the test split's metrics. A split that is empty, or was left out, has none.
struct SplitMetrics {
  catalog::Metrics valid;
  catalog::Metrics test;
  std::string warning;  ///< Set if the model has learned nothing.
};

/// Works out the metrics of one evaluation, exactly, over all ranks.
class Evaluator {
 public:
  virtual ~Evaluator() = default;
  /// If not, finalize() runs the model itself.
  virtual bool takes_nodes() const { return true; }
  /// Receives some of this host's nodes, and a row of the last layer's output for each.
  virtual void take(std::span<const graph::NodeId> /*nodes*/, std::span<const float> /*out*/) {}
  /// All ranks call this after their last take(). If it returns true, all nodes go through take()
  /// again.
  virtual bool begin_second_pass() { return false; }
  /// All ranks call this last. Returns none on all ranks if any was asked to stop meanwhile.
  virtual std::optional<SplitMetrics> finalize() = 0;
};

/// Whether `split` is evaluated. With no `splits`, both valid and test are.
inline bool is_evaluated(graph::Split split, std::span<const graph::Split> splits) {
  return splits.empty() || std::ranges::count(splits, split) > 0;
}

/// All ranks' values, in the order of the ranks.
template <class Value>
std::vector<Value> gather_all(client::Collectives& ranks, std::span<const Value> own) {
  std::vector<Value> all;
  const std::string_view bytes(reinterpret_cast<const char*>(own.data()), own.size_bytes());
  for (const std::string& said : ranks.gather(bytes, protocol::Activity::reducing_evaluation)) {
    const size_t count = said.size() / sizeof(Value);
    all.resize(all.size() + count);
    std::ranges::copy(std::as_bytes(std::span(said)),
                      std::as_writable_bytes(std::span(all).last(count)).begin());
  }
  return all;
}

/// Adds all ranks' values up, in the order of the ranks.
inline void sum_doubles(client::Collectives& ranks, std::span<double> values) {
  const std::vector<double> all = gather_all<double>(ranks, values);
  std::ranges::fill(values, 0);
  for (size_t at = 0; at < all.size(); ++at) values[at % values.size()] += all[at];
}

/// The warning for a metric that a constant answer, or a guess, would reach too.
inline std::string no_better_than(std::string_view what, graph::Split split,
                                  std::string_view metric, double found, double baseline) {
  return strf(
      "the model is no better than {0}, within chance: its {1} {2} is {3:.4g}, and {0} gets "
      "{4:.4g}; check the features and the labels, or try more train.epochs or another train.lr",
      what, name(split), metric, found, baseline);
}

}  // namespace drover::train
