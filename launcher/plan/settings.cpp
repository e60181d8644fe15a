#include "launcher/plan/settings.hpp"

#include <algorithm>

#include "base/format.hpp"
#include "base/hash.hpp"
#include "base/text.hpp"

namespace drover {
namespace {

std::string list_of(const std::vector<int>& numbers) {
  std::string text;
  for (const int number : numbers) text += strf("{}{}", text.empty() ? "" : ", ", number);
  return strf("[{}]", text);
}

}  // namespace

Settings settings_of(const Plan& plan) {
  const Config& config = plan.config;
  Settings settings;
  const auto set = [&](const char* key, const auto& value) { settings[key] = strf("{}", value); };
  if (const auto& command = config.command) {
    set("the job", "a command");
    set("command.run", command->shell ? command->argv.back() : join(command->argv, " "));
    set("job.workspace", config.workspace);
    // Hashed, since they may hold secrets.
    std::string edits;
    for (const EnvironmentEdit& edit : config.environment)
      edits += strf("{}={}\n", edit.name, edit.value);
    set("the hash of [env]", hash_bytes(edits));
    set("the hash of job.setup", hash_bytes(config.setup));
    return settings;
  }
  const TrainSpec& train = config.train;
  set("the job", plan.trains() ? "training" : "a prediction");
  set("the graph's id", plan.graph.id);
  const Architecture& shape = train.architecture;
  const TaskSpec& task = train.task;
  set("train.model", shape.model);
  if (shape.model == "gat") set("train.heads", shape.heads);
  if (shape.model == "rgcn") set("train.bases", shape.bases);
  set("train.residual", shape.residual);
  set("train.layer_norm", shape.layer_norm);
  if (!config.program.empty()) {
    std::vector<std::string> options;
    options.reserve(shape.options.size());
    for (const auto& [key, value] : shape.options) options.push_back(strf("{} = {}", key, value));
    set("train.program", fs::path(config.program).filename().native());
    set("train.options", strf("{{{}}}", join(options, ", ")));
  }
  set("the task", name(task.objective));
  set("train.target", plan.graph.node_types.at(task.target).name);
  set("train.metric", task.metric);
  set("train.patience", train.patience);
  if (task.links()) {
    set("train.decoder", task.distmult ? "distmult" : "dot");
    set("the split of the edges", strf("{} and {} by seed {}", task.edge_split.valid,
                                       task.edge_split.test, task.edge_split.seed));
    set("train.negatives", task.negatives);
    set("train.negative_sampling", task.shared_negatives ? "shared" : "uniform");
    set("train.eval_negatives",
        task.eval_negatives == 0 ? "all" : std::to_string(task.eval_negatives));
  }
  set("train.hidden", train.hidden);
  set("the length of train.fanout", train.fanout.size());
  set("train.normalize_features", train.normalize_features);
  set("train.embedding_dim", train.embedding_dim);
  if (train.embedding_dim > 0) {
    set("train.embedding_optimizer",
        train.embedding_optimizer == RowOptimizer::adam ? "adam" : "adagrad");
    set("train.embedding_lr", train.embedding_lr);
  }
  set("train.fanout", list_of(train.fanout));
  set("train.eval_fanout", list_of(train.eval_fanout));
  set("train.batch_size", train.batch_size);
  set("train.epochs", train.epochs);
  set("train.eval_every", train.eval_every);
  set("train.lr", train.lr);
  set("train.weight_decay", train.weight_decay);
  set("train.dropout", train.dropout);
  set("train.input_dropout", train.input_dropout);
  set("train.seed", train.seed);
  set("train.precision", train.bf16 ? "bf16" : "fp32");
  return settings;
}

bool is_prediction(const Settings& settings) {
  return settings.contains("the job") && settings.at("the job") == "a prediction";
}

Differences compare(const Settings& before, const Settings& now) {
  // The best validation so far is part of a model, and so is what it was measured on.
  const std::vector<std::string_view> of_model{"the job",
                                               "the graph's id",
                                               "the task",
                                               "the split of the edges",
                                               "train.target",
                                               "train.metric",
                                               "train.eval_negatives",
                                               "train.decoder",
                                               "train.model",
                                               "train.program",
                                               "train.options",
                                               "train.heads",
                                               "train.bases",
                                               "train.residual",
                                               "train.layer_norm",
                                               "train.hidden",
                                               "the length of train.fanout",
                                               "train.normalize_features",
                                               "train.embedding_dim",
                                               "train.embedding_optimizer"};
  Differences differences;
  for (const auto& [key, value] : now) {
    const auto old = before.find(key);
    if (old == before.end() || old->second == value) continue;
    (std::ranges::count(of_model, key) > 0 ? differences.of_model : differences.others)
        .push_back(strf("{} was {}, and is {}", key, old->second, value));
  }
  return differences;
}

}  // namespace drover
