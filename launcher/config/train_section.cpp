#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/text.hpp"
#include "launcher/config/sections.hpp"

namespace drover {
namespace {

using Words = std::vector<std::string>;

constexpr size_t max_layers = 8;
constexpr int most = 1'000'000'000;

std::vector<int> read_fanout(const Value& value) {
  std::vector<int> fanout;
  for (const Value& layer : value.array()) {
    if (!layer.is<int64_t>() || layer.number() == 0 || layer.number() < -1) {
      layer.expected("a number of neighbours for each layer, or -1 for all");
    }
    fanout.push_back(layer.count(-1, most));
  }
  if (fanout.size() > max_layers)
    value.refuse(strf("must have at most {} numbers, one for each layer", max_layers));
  return fanout.empty() ? std::vector{0} : fanout;
}

/// Finds a key, with a notice if it has no effect.
const Value* find_for(const Value& section, const char* key, bool applies, std::string_view to,
                      Config& config) {
  const Value* value = section.find(key);
  if (value != nullptr && !applies)
    config.notices.push_back(strf("train.{} has an effect only on {}", key, to));
  return value;
}

void read_model(const Source& source, const Value& section, Config& config) {
  Architecture& shape = config.train.architecture;
  const Value* program = section.find("program");
  const bool plain = config.train.fanout[0] == 0;
  if (const Value* value = find_for(section, "model", program == nullptr && !plain,
                                    "a job with a train.fanout, and no train.program", config)) {
    const Words models{"sage", "gcn", "gat", "rgcn"};
    shape.model = models.at(value->choice(models));
  }
  if (plain) shape.model = "plain";
  if (program != nullptr) {
    shape.model = "own";
    config.program = source.path(*program);
  }
  if (const Value* value =
          find_for(section, "options", program != nullptr, "a train.program", config)) {
    for (const Value& option : value->table()) {
      shape.options[option.key] = option.is<bool>()          ? strf("{}", option.boolean())
                                  : option.is<std::string>() ? option.text()
                                                             : strf("{}", option.number());
    }
  }
  if (const Value* value =
          find_for(section, "heads", shape.model == "gat", "the model \"gat\"", config)) {
    shape.heads = value->count(1, 1024);
  }
  if (shape.model == "gat" && config.train.fanout.size() > 1 &&
      config.train.hidden % shape.heads != 0) {
    fail(
        "{}: train.hidden is shared out among the heads, and {} is not a multiple of train.heads, "
        "which is {}",
        source.place_of(section), config.train.hidden, shape.heads);
  }
  if (const Value* value =
          find_for(section, "bases", shape.model == "rgcn", "the model \"rgcn\"", config)) {
    shape.bases = value->count(1, 65536);
  }
  for (const auto& [key, flag] :
       {std::pair("residual", &shape.residual), {"layer_norm", &shape.layer_norm}}) {
    const Value* value =
        find_for(section, key, program == nullptr && !plain, "the built-in layers", config);
    if (value != nullptr) *flag = value->boolean() && !plain;
  }
}

std::array<double, 3> read_edge_split(const Value& value) {
  std::array<double, 3> shares{};
  const std::vector<Value>& given = value.array();
  for (size_t at = 0; at < shares.size() && given.size() == shares.size(); ++at)
    shares.at(at) = given[at].number();
  if (shares[0] <= 0 || std::ranges::min(shares) < 0 ||
      std::abs(shares[0] + shares[1] + shares[2] - 1) > 1e-6) {
    value.refuse("must be three shares that add up to 1, as in [0.9, 0.05, 0.05]");
  }
  return shares;
}

void read_task(const Value& section, Config& config) {
  Wishes& wishes = config.wishes;
  if (const Value* value = section.find("task")) {
    wishes.task = static_cast<TaskChoice>(
        value->choice(Words{"node-classification", "node-regression", "link-prediction"}));
  }
  if (const Value* value = section.find("metric")) {
    const std::string metric = wishes.metric = value->text();
    const bool hits =
        metric.starts_with("hits@") && parse_number<int>(metric.substr(5)).value_or(0) > 0;
    if (hits) wishes.metric = strf("hits@{}", parse_number<int>(metric.substr(5)).value_or(0));
    if (!hits) value->choice(Words{"accuracy", "macro-f1", "roc-auc", "rmse", "mrr", "hits@10"});
  }
  if (const Value* value = section.find("patience")) config.train.patience = value->count(0, most);

  const bool links = wishes.task == TaskChoice::link_prediction;
  if (const Value* value = find_for(section, "target", !links, "the tasks of nodes", config))
    wishes.target = value->text();
  const auto find = [&](const char* key) {
    return find_for(section, key, links, "link prediction", config);
  };
  TaskSpec& task = config.train.task;
  if (const Value* value = find("decoder"))
    wishes.distmult = value->choice(Words{"dot", "distmult"}) == 1;
  if (const Value* value = find("negatives")) task.negatives = value->count(1, 1 << 20);
  if (const Value* value = find("negative_sampling"))
    task.shared_negatives = value->choice(Words{"shared", "uniform"}) == 0;
  if (const Value* value = find("eval_negatives");
      value != nullptr && !(value->is<std::string>() && value->text() == "all")) {
    task.eval_negatives = value->count(1, most);
  }
  if (const Value* value = find("edge_split")) wishes.edge_split = read_edge_split(*value);
  if (const Value* value = find("split_seed")) task.edge_split.seed = value->integer(0, INT64_MAX);
}

void read_embeddings(const Value& section, TrainSpec& train) {
  if (const Value* value = section.find("embedding_dim"))
    train.embedding_dim = value->count(0, 65536);
  train.embedding_lr = train.lr;
  if (const Value* value = section.find("embedding_lr")) {
    train.embedding_lr = value->number();
    if (train.embedding_lr <= 0) value->expected("above 0");
  }
  if (const Value* value = section.find("embedding_optimizer")) {
    train.embedding_optimizer =
        static_cast<RowOptimizer>(value->choice(std::vector<std::string>{"adam", "adagrad"}));
  }
}

void read_checkpoints(const Value& section, TrainSpec& train) {
  if (const Value* value = section.find("checkpoint_steps")) {
    train.checkpoint_steps = value->integer(1, INT64_MAX);
    train.checkpoint_every.reset();
  }
  if (const Value* value = section.find("checkpoint_every"))
    train.checkpoint_every = value->timeout();
}

void read_hardware(const Value& section, Config& config) {
  if (const Value* value = section.find("device")) {
    config.device = static_cast<DeviceChoice>(value->choice(Words{"auto", "cpu", "cuda"}));
  }
  if (const Value* value = section.find("precision")) {
    config.train.bf16 = value->choice(Words{"fp32", "bf16"}) == 1;
  }
  if (const Value* value = section.find("nccl_fallback")) config.nccl_fallback = value->boolean();
  if (const Value* value = section.find("gpu_cache"); value != nullptr && value->text() != "auto") {
    config.train.gpu_cache_bytes = value->text() == "off" ? 0 : value->size();
  }
  if (const Value* value = section.find("ring_size")) {
    config.ring_bytes = value->size();
    if (config.ring_bytes < 64 * kib) value->expected("at least \"64KiB\"");
  }
}

}  // namespace

void read_train(const Source& source, Config& config) {
  const Value& section = source.section("train");
  TrainSpec& train = config.train;
  if (const Value* value = section.find("hidden")) train.hidden = value->count(1, 65536);
  if (const Value* value = section.find("fanout")) train.fanout = read_fanout(*value);
  const bool plain = train.fanout[0] == 0;
  train.eval_fanout.assign(train.fanout.size(), plain ? 0 : -1);
  if (const Value* value = section.find("eval_fanout")) {
    train.eval_fanout = read_fanout(*value);
    config.wishes.eval_fanout = true;
    if (train.eval_fanout.size() != train.fanout.size() || plain != (train.eval_fanout[0] == 0)) {
      value->refuse(
          strf("must have {} numbers, as train.fanout has", plain ? 0 : train.fanout.size()));
    }
  }
  if (const Value* value = section.find("batch_size")) train.batch_size = value->count(1, most);
  if (const Value* value = section.find("epochs")) train.epochs = value->count(1, most);
  if (const Value* value = section.find("eval_every")) train.eval_every = value->count(1, most);
  if (const Value* value = section.find("lr")) {
    train.lr = value->number();
    if (train.lr <= 0) value->expected("above 0");
  }
  if (const Value* value = section.find("weight_decay")) {
    train.weight_decay = value->number();
    if (train.weight_decay < 0) value->expected("0 or more");
  }
  for (const auto& [key, rate] :
       {std::pair("dropout", &train.dropout), {"input_dropout", &train.input_dropout}}) {
    const Value* value = section.find(key);
    if (value != nullptr) *rate = value->number();
    if (value != nullptr && (*rate < 0 || *rate >= 1)) value->expected("at least 0 and below 1");
  }
  if (const Value* value = section.find("normalize_features")) {
    train.normalize_features = value->boolean();
  }
  if (const Value* value = section.find("seed")) train.seed = value->integer(0, INT64_MAX);
  read_model(source, section, config);
  read_task(section, config);
  read_embeddings(section, train);
  read_checkpoints(section, train);
  read_hardware(section, config);
}

}  // namespace drover
