// The table of [train]'s keys. Parsing, resuming, model.json, `drover init` and the manual all
// come from it. A key is a field of TrainSpec and a row here.

#include "catalog/settings.hpp"

#include <cmath>
#include <filesystem>

#include "catalog/metrics.hpp"
#include "catalog/models.hpp"
#include "catalog/setting_fields.hpp"
#include "catalog/tasks.hpp"

namespace drover::catalog {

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

Words task_names() {
  Words names;
  for (const TaskKind& task : task_kinds()) {
    if (std::ranges::count(names, task.name) == 0) names.emplace_back(task.name);
  }
  return names;
}

Words model_names() {
  Words names;
  for (const ModelKind& model : model_kinds()) {
    if (model.is_selectable()) names.emplace_back(model.name);
  }
  return names;
}

Words metric_names(std::string_view cutoff) {
  Words names;
  for (const MetricKind& metric : metric_kinds()) names.push_back(metric.spelled(cutoff));
  return names;
}

std::string read_metric(const Value& value) {
  const MetricKind* metric = find_metric(value.text());
  if (metric == nullptr) metric = &metric_kinds()[value.choice(metric_names("10"))];
  if (metric->of_sources && metric_cutoff(value.text()) > most_recommendations)
    value.refuse(strf("can look at no more than {} targets", most_recommendations));
  return metric->spelled(std::to_string(metric_cutoff(value.text()).value_or(0)));
}

std::map<std::string, std::string> read_options(const Value& value) {
  std::map<std::string, std::string> options;
  for (const Value& option : value.table()) {
    options[option.key] = option.is<bool>()          ? strf("{}", option.boolean())
                          : option.is<std::string>() ? option.text()
                                                     : strf("{}", option.number());
  }
  return options;
}

std::optional<uint64_t> read_gpu_cache(const Value& value) {
  if (value.text() == "auto") return std::nullopt;
  return value.text() == "off" ? 0 : value.size();
}

uint64_t read_ring_size(const Value& value) {
  if (value.size() < 64 * kib) value.expected("at least \"64KiB\"");
  return value.size();
}

/// A program that has only moved is the same program.
SettingField program_field() {
  SettingField made = field<&TrainSpec::program>(&Value::text);
  made.text = [](const TrainSpec& train) {
    return std::filesystem::path(train.program).filename().string();
  };
  return made;
}

SettingField eval_negatives_field() {
  SettingField made = field<&TrainSpec::task, &TaskSpec::eval_negatives>([](const Value& value) {
    return value.is<std::string>() && value.text() == "all" ? 0 : value.count(1, most);
  });
  made.text = [](const TrainSpec& train) {
    return train.task.eval_negatives == 0 ? "all" : std::to_string(train.task.eval_negatives);
  };
  return made;
}

Words read_embedding_types(const Value& value) {
  Words names;
  for (const Value& name : value.array()) names.push_back(name.text());
  if (names.empty()) value.expected("a list of node types; for no embeddings, leave both keys out");
  std::ranges::sort(names);
  return names;
}

SettingField class_weights_field() {
  const auto read = [](const Value& value, TrainSpec& train) {
    if (value.is<std::string>()) {
      train.class_weights.balanced = value.choice(Words{"balanced"}) == 0;
      return;
    }
    for (const Value& weight : value.table()) {
      if (weight.number() <= 0 || weight.number() > 1e9)
        weight.expected("above 0, and at most 1e9");
      train.class_weights.by_name[weight.key] = weight.number();
    }
  };
  const auto text = [](const TrainSpec& train) {
    std::map<std::string, std::string> weights;
    for (const auto& [name, weight] : train.class_weights.by_name)
      weights[name] = strf("{}", weight);
    return train.class_weights.balanced ? "balanced" : weights.empty() ? "" : setting_text(weights);
  };
  return {.read = read, .text = text, .type = "table or `\"balanced\"`"};
}

bool has_program(const TrainSpec& train) {
  return model_kind(train).is_user_code;
}

constexpr Setting::Condition built_in_layers{
    [](const TrainSpec& train) { return model_kind(train).is_selectable(); },
    "the built-in layers"};
constexpr Setting::Condition classification{
    [](const TrainSpec& train) { return train.task_name.ends_with("classification"); },
    "classification"};
constexpr Setting::Condition link_tasks{
    [](const TrainSpec& train) { return task_kind(train.task).ranks_edges; }, "link prediction"};
constexpr Setting::Condition with_embeddings{
    [](const TrainSpec& train) { return train.embedding_dim > 0; }};

using Resume = Setting::Resume;
using Card = Setting::Card;
using Init = Setting::Init;

// A checkpoint has the best validation so far, so what that was measured on cannot change either.
const std::vector<Setting> table{
    {.key = "task",
     .field = choice<&TrainSpec::task_name>(task_names()),
     .card = Card::left_out,
     .help = "What the model learns to predict.",
     .init = Init::shown},
    {.key = "model",
     .field = choice<&TrainSpec::model>(model_names()),
     .help = "Which of the built-in models is trained.",
     .init = Init::shown},
    {.key = "heads",
     .field = whole<&TrainSpec::heads>(1, 1024),
     .help = "How many attention heads each layer has. `hidden` must be a multiple of it."},
    {.key = "bases",
     .field = whole<&TrainSpec::bases>(1, 65536),
     .help = "How many matrices the relations' weights are mixed from."},
    {.key = "residual",
     .field = flag<&TrainSpec::residual>(),
     .condition = built_in_layers,
     .help = "Adds each layer's input to its output."},
    {.key = "layer_norm",
     .field = flag<&TrainSpec::layer_norm>(),
     .condition = built_in_layers,
     .help = "Normalises each hidden layer's output."},
    {.key = "program",
     .field = typed("path", program_field()),
     .card = Card::left_out,
     .condition = {.holds = has_program},
     .help = "A trainer that you have built with a model of your own, in place of `model`. See "
             "`docs/api.md`.",
     .default_text = "-"},
    {.key = "options",
     .field = field<&TrainSpec::options>(read_options),
     .condition = {has_program, "a train.program"},
     .help = "Values that are passed to `program` as they are.",
     .default_text = "-"},
    {.key = "hidden",
     .field = whole<&TrainSpec::hidden>(1, 65536),
     .help = "The width of each hidden layer.",
     .init = Init::shown},
    {.key = "fanout",
     .field = field<&TrainSpec::fanout>(read_fanout),
     .resume = Resume::refused_if_resized,
     .help = "How many neighbours each layer samples, input layer first: the reverse of PyG's "
             "`num_neighbors`. Its length, at most 8, is "
             "the model's depth. -1 takes all neighbours. `[]` passes no messages.",
     .init = Init::shown,
     .init_comment = "input layer first; its length is the model's depth"},
    {.key = "batch_size",
     .field = whole<&TrainSpec::batch_size>(1, most),
     .resume = Resume::reported,
     .card = Card::left_out,
     .help = "How many examples each trainer takes in a step.",
     .init = Init::shown,
     .init_comment = "for each trainer"},
    {.key = "epochs",
     .field = whole<&TrainSpec::epochs>(1, most),
     .resume = Resume::reported,
     .card = Card::left_out,
     .help = "How many passes are made over the training examples.",
     .init = Init::shown},
    {.key = "lr",
     .field = positive<&TrainSpec::lr>(),
     .resume = Resume::reported,
     .card = Card::left_out,
     .help = "Adam's learning rate.",
     .init = Init::shown},
    {.key = "weight_decay",
     .field = non_negative<&TrainSpec::weight_decay>(),
     .resume = Resume::reported,
     .card = Card::left_out,
     .help = "Adam's weight decay."},
    {.key = "dropout",
     .field = rate<&TrainSpec::dropout>(),
     .resume = Resume::reported,
     .card = Card::left_out,
     .help = "The share of each hidden layer's output that is dropped in training."},
    {.key = "input_dropout",
     .field = rate<&TrainSpec::input_dropout>(),
     .resume = Resume::reported,
     .card = Card::left_out,
     .help = "The share of the first layer's input that is dropped in training."},
    {.key = "normalize_features",
     .field = flag<&TrainSpec::normalize_features>(),
     .help = "Divides each node's features by the sum of their absolute values."},
    {.key = "seed",
     .field = whole<&TrainSpec::seed>(0, INT64_MAX),
     .resume = Resume::reported,
     .help = "Decides the first weights, the order of the examples, the samples and the dropout."},
    {.key = "target",
     .field = field<&TrainSpec::target>(&Value::text),
     .card = Card::left_out,
     .help = "The node type or the relation whose labels are learned. For links, the one relation "
             "that is predicted, from its source. A name that several relations have is written "
             "`SOURCE:NAME:TARGET`.",
     .default_text = "the only one that has labels, or for links all relations"},
    {.key = "temporal",
     .field = choice<&TrainSpec::temporal>({"uniform", "last", "off"}),
     .help =
         "On a graph with times, an example sees only edges that are strictly earlier than itself. "
         "`\"uniform\"` samples among those, `\"last\"` takes the latest, and `\"off\"` ignores "
         "times.",
     .default_text = "\"uniform\" on a graph with times"},
    {.key = "edge_weights",
     .field = flag<&TrainSpec::edge_weights>(),
     .help = "Picks neighbours in proportion to their edges' `weight`, where the graph has one."},
    {.key = "class_weights",
     .field = class_weights_field(),
     .card = Card::left_out,
     .condition = classification,
     .help = "Weights each example's loss by its class. `\"balanced\"` gives all classes the same "
             "total weight. A table, such as `{ fraud = 20 }`, gives the others 1.",
     .default_text = "-",
     .init = Init::commented,
     .init_value = "\"balanced\"",
     .init_comment = "for a rare class, such as fraud"},
    {.key = "init_from",
     .field = field<&TrainSpec::init_from>(&Value::text),
     .card = Card::left_out,
     .help =
         "A job, or its results' directory, whose model gives the first weights and embeddings.",
     .default_text = "-"},
    {.key = "metric",
     .field = field<&TrainSpec::metric>(read_metric),
     .card = Card::left_out,
     .help = strf("The validation metric that chooses the best epoch, whose model is the result. "
                  "It is one of `\"{}\"`.",
                  join(metric_names("K"), "\"`, `\"")),
     .default_text = "by the task",
     .init = Init::commented,
     .init_value = "\"pr-auc\"",
     .init_comment = "chooses the best epoch; accuracy says little of a rare class"},
    {.key = "patience",
     .field = whole<&TrainSpec::patience>(0, most),
     .resume = Resume::reported,
     .card = Card::left_out,
     .help = "Training stops after this many evaluations that do not improve the metric; with 0, "
             "never."},
    {.key = "eval_every",
     .field = whole<&TrainSpec::eval_every>(1, most),
     .resume = Resume::reported,
     .card = Card::left_out,
     .help = "How many epochs pass between evaluations. The last epoch is always evaluated.",
     .init = Init::commented,
     .init_comment = "epochs"},
    {.key = "eval_fanout",
     .field = field<&TrainSpec::eval_fanout>(read_fanout),
     .resume = Resume::reported,
     .help = "The fanout of evaluation and `predict`. On a graph whose edges have times, weights, "
             "features or labels, "
             "the default is `fanout`.",
     .default_text = "all neighbours"},
    {.key = "decoder",
     .field = choice<&TrainSpec::decoder>({"dot", "distmult"}),
     .card = Card::left_out,
     .condition = link_tasks,
     .help = "How an edge is scored from its two ends' outputs. With several relations and no "
             "`target`, the default is `\"distmult\"`.",
     .default_text = "\"dot\""},
    {.key = "negatives",
     .field = whole<&TrainSpec::task, &TaskSpec::negatives>(1, 1 << 20),
     .resume = Resume::reported,
     .card = Card::left_out,
     .condition = link_tasks,
     .help = "How many random nodes each training edge is contrasted with."},
    {.key = "negative_sampling",
     .field = choice<&TrainSpec::task, &TaskSpec::shared_negatives>({"uniform", "shared"}),
     .resume = Resume::reported,
     .card = Card::left_out,
     .condition = link_tasks,
     .help = "Whether a batch's edges share their negatives, or each draws its own."},
    {.key = "eval_negatives",
     .field = typed("integer or `\"all\"`", eval_negatives_field()),
     .card = Card::left_out,
     .condition = link_tasks,
     .help = "How many random nodes a held-out edge's target is ranked among.",
     .default_text = "\"all\""},
    {.key = "edge_split",
     .field = field<&TrainSpec::edge_split>(read_edge_split),
     .card = Card::left_out,
     .condition = link_tasks,
     .help = "The shares of training, validation and test edges, on a graph that holds no edges "
             "out. By default a large graph holds out fewer.",
     .default_text = "[0.9, 0.05, 0.05]"},
    {.key = "split_seed",
     .field = whole<&TrainSpec::task, &TaskSpec::edge_split, &graph::EdgeSplit::seed>(0, INT64_MAX),
     .card = Card::left_out,
     .condition = link_tasks,
     .help = "The seed from which `edge_split` is drawn."},
    {.key = "device",
     .field = choice<&TrainSpec::device>({"auto", "cpu", "cuda"}),
     .resume = Resume::ignored,
     .card = Card::left_out,
     .help = "Where the model computes: `\"cpu\"` or `\"cuda\"`. `\"auto\"` uses GPUs if any host "
             "has one, and fails rather than fall "
             "back to the CPU. See `docs/gpu.md`.",
     .init = Init::commented},
    {.key = "precision",
     .field = choice<&TrainSpec::precision>({"fp32", "bf16", "tf32"}),
     .resume = Resume::reported,
     .card = Card::left_out,
     .help = "The precision of matrix products. With `\"bf16\"` they take 16-bit factors, and the "
             "weights keep 32 bits. "
             "On a GPU, SAGE's rows and activations have 16 bits too. A CPU without AVX-512's bf16 "
             "instructions stays with fp32. With `\"tf32\"`, a GPU's products in training take "
             "19-bit factors, and all else is fp32."},
    {.key = "gpu_cache",
     .field = typed("size", field<&TrainSpec::gpu_cache_bytes>(read_gpu_cache)),
     .resume = Resume::ignored,
     .card = Card::left_out,
     .help = "The memory on each GPU for the features of the nodes that are sampled most. "
             "`\"auto\"` is half of what is free, and "
             "`\"off\"` none. Evaluation takes up to as much again, for one layer's inputs.",
     .default_text = "\"auto\""},
    {.key = "nccl_fallback",
     .field = flag<&TrainSpec::nccl_fallback>(),
     .resume = Resume::ignored,
     .card = Card::left_out,
     .help = "If NCCL fails at the start and then works with a slower setting, trains with that "
             "setting instead of ending the job."},
    {.key = "ring_size",
     .field = typed("size", field<&TrainSpec::ring_size>(read_ring_size)),
     .resume = Resume::ignored,
     .card = Card::left_out,
     .help = "The shared memory through which samplers pass batches to their trainer. By default "
             "it holds a large batch for each sampler and one more, "
             "or on a GPU three more, up to 1 GiB or 256 MiB for each sampler.",
     .default_text = "by the batch's size"},
    {.key = "checkpoint_every",
     .field = field<&TrainSpec::checkpoint_every>(&Value::timeout),
     .resume = Resume::ignored,
     .card = Card::left_out,
     .help = "The time between checkpoints, or `\"off\"`.",
     .default_text = "\"10m\"",
     .init = Init::commented},
    {.key = "checkpoint_steps",
     .field = whole<&TrainSpec::checkpoint_steps>(1, INT64_MAX),
     .resume = Resume::ignored,
     .card = Card::left_out,
     .help = "The steps between checkpoints. With it, `checkpoint_every` is by default `\"off\"`.",
     .default_text = "-"},
    {.key = "embedding_dim",
     .field = whole<&TrainSpec::embedding_dim>(0, 65536),
     .help = "The width of a learned embedding for each node, which is appended to any features. "
             "With 0 there are none.",
     .init = Init::commented,
     .init_value = "64",
     .init_comment = "a learned row for each node, as for a graph with no features"},
    {.key = "embedding_types",
     .field = field<&TrainSpec::embedding_types>(read_embedding_types),
     .condition = with_embeddings,
     .help = "The node types that get embeddings.",
     .default_text = "all"},
    {.key = "embedding_lr",
     .field = positive<&TrainSpec::embedding_lr>(),
     .resume = Resume::reported,
     .card = Card::left_out,
     .condition = with_embeddings,
     .help = "The embeddings' learning rate.",
     .default_text = "`lr`"},
    {.key = "embedding_optimizer",
     .field = choice<&TrainSpec::embedding_optimizer>({"adam", "adagrad"}),
     .card = Card::left_out,
     .condition = with_embeddings,
     .help = "The embeddings' optimizer. Adagrad keeps one sum for each row."},
};

}  // namespace

std::span<const Setting> settings() {
  return table;
}

}  // namespace drover::catalog
