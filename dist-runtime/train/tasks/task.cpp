#include "dist-runtime/train/tasks/task.hpp"

#include "base/text.hpp"

namespace drover::train {

void add_output_columns(const KeptOutputs& kept, float (*value)(float), ResultTable& table) {
  const auto values = [kept, value](graph::NodeId node) {
    std::vector<float> row(kept.outputs);
    std::ranges::transform(kept.row(node), row.begin(), value);
    return row;
  };
  const bool clash = std::ranges::any_of(table.texts, [&](const TextColumn& key) {
    return std::ranges::count(kept.names, key.name, lowercase) > 0;
  });
  const char* prefix = clash ? "prediction_" : "";
  table.numbers.push_back({prefixed(kept.names.empty() ? "p" : prefix, kept.outputs, kept.names),
                           "predictions", values});
}

}  // namespace drover::train
