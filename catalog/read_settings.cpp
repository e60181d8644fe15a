// Reads [train] by the table, and applies the rules that involve several keys.

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "catalog/models.hpp"
#include "catalog/settings.hpp"
#include "catalog/tasks.hpp"

namespace drover::catalog {

namespace {

/// In quotes, the models whose rows list the key.
std::vector<std::string> models_with(std::string_view key) {
  std::vector<std::string> names;
  for (const ModelKind& model : model_kinds()) {
    if (std::ranges::count(model.settings, key) > 0) names.push_back(in_quotes(model.name));
  }
  return names;
}

void choose_model(const Value& section, TrainSpec& train) {
  const auto kinds = model_kinds();
  if (train.fanout[0] == 0) {
    train.model = std::ranges::find(kinds, false, &ModelKind::passes_messages)->name;
    train.residual = train.layer_norm = false;
  }
  if (section.find("program") != nullptr)
    train.model = std::ranges::find(kinds, true, &ModelKind::is_user_code)->name;
}

void complete_eval_fanout(const Value* given, TrainSpec& train) {
  const bool plain = train.fanout[0] == 0;
  train.has_own_eval_fanout = given != nullptr;
  if (given == nullptr) {
    train.eval_fanout.assign(train.fanout.size(), plain ? 0 : -1);
  } else if (train.eval_fanout.size() != train.fanout.size() ||
             plain != (train.eval_fanout[0] == 0)) {
    given->refuse(
        strf("must have {} numbers, as train.fanout has", plain ? 0 : train.fanout.size()));
  }
}

/// Applies the defaults that depend on other keys.
void complete(const Value& section, TrainSpec& train) {
  choose_model(section, train);
  complete_eval_fanout(section.find("eval_fanout"), train);
  const TaskKind& task = *std::ranges::find(task_kinds(), train.task_name, &TaskKind::name);
  train.task.objective = task.objective;
  train.task.of_edges = task.of_edges;
  if (const Value* types = section.find("embedding_types");
      types != nullptr && train.embedding_dim == 0)
    types->refuse("needs a train.embedding_dim");
  if (section.find("embedding_lr") == nullptr) train.embedding_lr = train.lr;
  if (train.checkpoint_steps > 0 && section.find("checkpoint_every") == nullptr)
    train.checkpoint_every.reset();
}

}  // namespace

bool Setting::applies(const TrainSpec& train) const {
  if (condition.holds != nullptr) return condition.holds(train);
  return models_with(key).empty() || std::ranges::count(model_kind(train).settings, key) > 0;
}

std::string Setting::scope() const {
  const std::vector<std::string> models = models_with(key);
  if (models.empty()) return std::string(condition.only_on);
  return strf("the model{} {}", models.size() == 1 ? "" : "s", listed(models));
}

TrainSpec read_settings(const Value& section, const std::string& place,
                        std::vector<std::string>& notices) {
  TrainSpec train;
  for (const Setting& setting : settings()) {
    if (const Value* value = section.find(setting.key)) setting.field.read(*value, train);
  }
  complete(section, train);

  const ModelKind& model = model_kind(train);
  if (const std::string problem = model.check != nullptr ? model.check(train) : "";
      !problem.empty())
    fail("{}: {}", place, problem);
  if (section.find("model") != nullptr && !model.is_selectable()) {
    notices.emplace_back(
        "train.model has an effect only on a job with a train.fanout, and no train.program");
  }
  for (const Setting& setting : settings()) {
    if (section.find(setting.key) == nullptr || setting.applies(train) || setting.scope().empty())
      continue;
    notices.push_back(strf("train.{} has an effect only on {}", setting.key, setting.scope()));
  }
  return train;
}

}  // namespace drover::catalog
