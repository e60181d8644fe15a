#include <ranges>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "catalog/tasks.hpp"
#include "launcher/bundle/runtime.hpp"
#include "launcher/cli/commands.hpp"
#include "launcher/cli/launch.hpp"
#include "launcher/cli/load_spec.hpp"
#include "launcher/plan/model_card.hpp"
#include "launcher/record/reader.hpp"

namespace drover::launcher {
namespace {

fs::path find_model(const std::string& model, const fs::path& output) {
  if (contains(model, "/") || path_exists(fs::path(model) / protocol::card_file)) {
    return fs::absolute(model).lexically_normal();
  }
  const auto output_of = [](const Status& status) {
    const bool trained = status.created.epochs > 0 && status.ended && status.ended->trained;
    return trained ? status.ended->trained->output : "";
  };
  // `last` means the last training job, so predictions are skipped.
  const std::vector<RecordPaths> jobs = model == "last" ? list_jobs() : std::vector<RecordPaths>();
  for (const RecordPaths& paths : std::views::reverse(jobs)) {
    const Status status = RecordReader(paths).refresh();
    if (status.created.epochs == 0) continue;
    if (!output_of(status).empty()) return output_of(status);
    return find_model(status.created.job, output);
  }
  // Results outlive their job's record.
  if (!path_exists(jobs_directory() / model) && path_exists(output / model / protocol::card_file))
    return output / model;
  const Status status = RecordReader(find_job(model)).refresh();
  if (!output_of(status).empty()) return output_of(status);
  if (status.created.epochs == 0) fail("job {} trained no model of Drover's", status.created.job);
  if (status.over() && status.saved_step()) {
    fail(
        "job {} has no model yet: its state is {}; resume it, with a smaller train.epochs if it "
        "has trained enough",
        status.created.job, name(status.state()));
  }
  fail("job {} has no model yet: its state is {}", status.created.job, name(status.state()));
}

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
