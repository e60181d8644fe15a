#include "dist-runtime/train/tasks/regression/metrics.hpp"

#include <cmath>

#include "dist-runtime/train/tasks/label_evaluator.hpp"

namespace drover::train {

namespace {

/// One split's errors.
class ErrorTally {
 public:
  ErrorTally(const catalog::TrainSpec& train, graph::Split split, std::span<const int> labels)
      : split_(split), labels_(labels), sums_(fields * train.task.outputs) {}

  void add(std::span<const float> out, const std::byte* label) {
    for (size_t column = 0; column < out.size(); ++column) {
      const double given = label_value(label, labels_, column);
      if (std::isnan(given)) continue;
      double* sums = &sums_[fields * column];
      sums[count] += 1;
      sums[squared_errors] += std::pow(out[column] - given, 2);
      sums[absolute_errors] += std::abs(out[column] - given);
      sums[values] += given;
      sums[squared_values] += given * given;
    }
  }

  static bool begin_second_pass(const Rank& /*rank*/) { return false; }

  catalog::Metrics finalize(const Rank& rank) {
    sum_doubles(rank.collectives, sums_);
    double all = 0;
    double errors = 0;
    double absolute = 0;
    double spread = 0;
    for (size_t first = 0; first < sums_.size(); first += fields) {
      const double* sums = &sums_[first];
      all += sums[count];
      errors += sums[squared_errors];
      absolute += sums[absolute_errors];
      spread += sums[squared_values] - std::pow(sums[values], 2) / std::max(sums[count], 1.0);
    }
    if (all == 0) return {};
    const double rmse = std::sqrt(errors / all);
    if (spread > 0 && errors >= spread * (1 - std::min(4 / all, 0.5) - 0.01)) {
      warning = no_better_than("a constant", split_, "rmse", rmse, std::sqrt(spread / all));
    }
    return {{"rmse", rmse}, {"mae", absolute / all}};
  }

  std::string warning;

 private:
  /// What is summed for each of the model's outputs.
  enum Field : uint8_t { count, squared_errors, absolute_errors, values, squared_values, fields };

  graph::Split split_;
  std::span<const int> labels_;
  std::vector<double> sums_;
};

}  // namespace

std::unique_ptr<Evaluator> make_value_evaluator(const Rank& rank,
                                                std::span<const graph::Split> splits) {
  return make_label_evaluator<ErrorTally>(rank, splits);
}

}  // namespace drover::train
