#include "dist-runtime/train/tasks/task.hpp"

#include "base/json.hpp"
#include "base/text.hpp"
#include "catalog/inputs.hpp"

namespace drover::train {

std::vector<std::string> read_class_names(const Rank& rank) {
  return Json::parse(read_file(fs::path(rank.info.self.model_path) / protocol::card_file))
      .value("class_names", std::vector<std::string>());
}

size_t own_feature_count(const catalog::TaskSpec& task, const graph::Manifest& graph) {
  return task.of_edges
             ? catalog::own_features(graph.edge_types.at(task.relation.value_or(0))).size()
             : 0;
}

void for_each_training_label(const Rank& rank, const std::function<void(const std::byte*)>& visit) {
  const catalog::TaskSpec& task = rank.train().task;
  for (const graph::Part& part : rank.graph.shard.parts()) {
    if (!rank.session.owns(part)) continue;
    if (task.of_edges) {
      const std::string name = graph::array::examples(
          task.relation.value_or(0), graph::Split::train, graph::array::ExampleField::labels);
      const std::span<const std::byte> labels = part.bytes(name);
      const uint64_t rows = rank.data.manifest.parts[part.number()].rows(name);
      for (uint64_t row = 0; row < rows; ++row) visit(&labels[row * (labels.size() / rows)]);
    } else {
      const graph::ColumnId labels = rank.graph.shard.find(graph::labels_column, task.target);
      for (const graph::NodeId node : part.split(graph::Split::train, task.target))
        visit(rank.graph.shard.row(labels, node));
    }
    rank.progress.beat();
  }
}

void add_output_columns(const KeptOutputs& kept, float (*value)(float), ResultTable& table) {
  const auto values = [kept, value](ResultRow at) {
    std::vector<float> row(kept.outputs);
    std::ranges::transform(kept.row(at), row.begin(), value);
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
