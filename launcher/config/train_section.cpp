#include "base/format.hpp"
#include "launcher/config/sections.hpp"

namespace drover {
namespace {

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
  if (fanout.empty() || fanout.size() > max_layers) {
    value.refuse(strf("must have from 1 to {} numbers, one for each layer", max_layers));
  }
  return fanout;
}

/// Accepts the first of the words, which is all that this release has.
void read_only_choice(const Value* value, const std::vector<std::string>& words) {
  if (value != nullptr && value->choice(words) != 0) {
    refuse_as_unavailable(*value, strf("only \"{}\" is", words[0]));
  }
}

void read_unavailable(const Value& section) {
  read_only_choice(section.find("task"), {"node-classification", "link-prediction"});
  read_only_choice(section.find("model"), {"sage", "gcn", "gat", "rgcn"});

  for (const char* key : {"decoder", "negatives"}) {
    if (const Value* value = section.find(key)) refuse_as_unavailable(*value, "leave it out");
  }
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
  using Words = std::vector<std::string>;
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

void refuse_as_unavailable(const Value& value, std::string_view instead) {
  const std::string given = value.is<std::string>() ? strf("= \"{}\" ", value.text()) : "";
  value.refuse(strf("{}is not available in this release; {}", given, instead));
}

void read_train(const Value& section, Config& config) {
  read_unavailable(section);
  TrainSpec& train = config.train;
  if (const Value* value = section.find("hidden")) train.hidden = value->count(1, 65536);
  if (const Value* value = section.find("fanout")) train.fanout = read_fanout(*value);
  train.eval_fanout.assign(train.fanout.size(), -1);
  if (const Value* value = section.find("eval_fanout")) {
    train.eval_fanout = read_fanout(*value);
    if (train.eval_fanout.size() != train.fanout.size()) {
      value->refuse(strf("must have {} numbers, as train.fanout has", train.fanout.size()));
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
  if (const Value* value = section.find("dropout")) {
    train.dropout = value->number();
    if (train.dropout < 0 || train.dropout >= 1) value->expected("at least 0 and below 1");
  }
  if (const Value* value = section.find("normalize_features")) {
    train.normalize_features = value->boolean();
  }
  if (const Value* value = section.find("seed")) train.seed = value->integer(0, INT64_MAX);
  read_embeddings(section, train);
  read_checkpoints(section, train);
  read_hardware(section, config);
}

}  // namespace drover
