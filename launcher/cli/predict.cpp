#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "catalog/tasks.hpp"
#include "launcher/bundle/runtime.hpp"
#include "launcher/cli/commands.hpp"
#include "launcher/cli/find_model.hpp"
#include "launcher/cli/launch.hpp"
#include "launcher/cli/load_spec.hpp"
#include "launcher/plan/model_card.hpp"

namespace drover::launcher {
namespace {

void plan_parquet(Inference& inference, const catalog::TaskSpec& task,
                  const graph::Manifest& graph) {
  if (!inference.spec.shard_directory.empty()) {
    fail(
        "Parquet is written on the launch machine; with --on-hosts, --format npy and --raw-text "
        "are exact too");
  }
  std::set<std::string> columns;
  for (const std::string& name : inference.class_names) {
    if (columns.insert(lowercase(name)).second ||
        (catalog::task_kind(task).picks_one_class && task.outputs > protocol::most_probabilities))
      continue;
    fail(
        "the label {} differs from another only in case, and the columns of Parquet cannot; "
        "--format npy and --raw-text are exact too",
        in_quotes(name));
  }
  const auto types = catalog::task_kind(task).ranks_edges
                         ? std::span(graph.node_types)
                         : std::span(graph.node_types).subspan(task.target, 1);
  std::vector<std::string> keys{
      std::ranges::count(types, "string", &graph::NodeType::ids) > 0 ? "text" : "integer"};
  if (types.size() > 1) keys.insert(keys.begin(), "text");
  graph_program();  // Refuses a launcher alone, which could not convert the results.
  if (inference.spec.embeddings) inference.column_types["embeddings.csv"] = keys;
  if (catalog::task_kind(task).picks_one_class)
    keys.emplace_back(are_integers(inference.class_names) ? "integer" : "text");
  if (inference.spec.predictions) inference.column_types["predictions.csv"] = keys;
}

}  // namespace

int predict_command(const ClusterFile& file, const PredictRequest& request) {
  Config config = load_config(file.path, file.overrides);
  if (config.command) fail("{} has a [command], and `predict` needs a [graph]", config.file);
  graph::Manifest graph = graph::load_manifest(config.graph);
  Inference inference =
      take_model(find_model(request.model, config.output),
                 {.split = request.split == "all" ? "" : request.split,
                  .npy = request.format == "npy",
                  .raw_text = request.raw_text || request.format == "parquet",
                  .predictions = request.only != "embeddings",
                  .embeddings = request.only != "predictions",
                  .shard_directory = request.on_hosts ? config.output + "/shards" : ""},
                 graph, config);
  const catalog::TaskSpec& task = config.train.task;
  for (const graph::Split split : graph::all_splits) {
    if (name(split) == request.split && !catalog::task_kind(task).ranks_edges &&
        graph.split_size(split, task.target) == 0) {
      fail("the graph {} has no nodes in the split {}", config.graph, request.split);
    }
  }
  if (catalog::task_kind(task).ranks_edges && request.only == "predictions") {
    fail(
        "a model of links has no predictions for nodes; its embeddings and model.safetensors score "
        "any edge");
  }
  inference.spec.predictions &= !catalog::task_kind(task).ranks_edges;
  if (!request.out.empty()) {
    const fs::path out = (fs::absolute(request.out) / "").lexically_normal().parent_path();
    inference.output = out;
    config.output = out.parent_path();
  }
  if (request.format == "parquet") plan_parquet(inference, task, graph);
  show_notices(config);
  config.name += "-predict";
  RuntimeBuild runtime = find_runtime(config);
  return launch(
      make_spec(std::move(config), std::move(graph), std::move(runtime), std::move(inference)),
      request.detach);
}

}  // namespace drover::launcher
