#include "launcher/plan/settings.hpp"

#include <algorithm>

#include "base/format.hpp"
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
    return settings;
  }
  const TrainSpec& train = config.train;
  set("the job", plan.trains() ? "training" : "a prediction");
  set("the graph's id", plan.graph.id);
  set("train.model", "sage");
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
  set("train.seed", train.seed);
  set("train.precision", train.bf16 ? "bf16" : "fp32");
  return settings;
}

Differences compare(const Settings& before, const Settings& now) {
  constexpr std::array<std::string_view, 8> of_model{"the job",
                                                     "the graph's id",
                                                     "train.model",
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
