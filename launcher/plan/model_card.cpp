#include "launcher/plan/model_card.hpp"

#include "base/hash.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "catalog/inputs.hpp"
#include "catalog/models.hpp"
#include "catalog/settings.hpp"
#include "catalog/tasks.hpp"
#include "dist-runtime/graph/features_json.hpp"
#include "launcher/plan/matching.hpp"

namespace drover::graph {

DROVER_JSON(EdgeSplit, valid, test, seed, relation)

}  // namespace drover::graph

namespace drover::catalog {

DROVER_JSON(TaskSpec, objective, of_edges, target, relation, outputs, metric, distmult, negatives,
            shared_negatives, eval_negatives, edge_split)

}  // namespace drover::catalog

namespace drover::protocol {

DROVER_JSON(FileEntry, name, size, hash)

}  // namespace drover::protocol

namespace drover::launcher {

DROVER_JSON(EdgeInputs, name, source, target, columns, timed, weighted)
DROVER_JSON(ModelCard, version, graph, graph_size, node_types, features, columns, scales,
            undirected, relations, edge_types, timed_nodes, trained_until, class_names, signed_sums,
            expected_relations, files)

namespace {

using namespace std::string_view_literals;

Json stored_settings(const catalog::TrainSpec& train) {
  Json json;
  for (const catalog::Setting& setting : catalog::settings()) {
    if (setting.card == catalog::Setting::Card::stored)
      json[setting.key] = setting.field.to_json(train);
  }
  json["task"] = train.task;
  return json;
}

/// A key that an earlier release did not have keeps its value.
void load_settings(const Json& json, catalog::TrainSpec& train) {
  for (const catalog::Setting& setting : catalog::settings()) {
    if (setting.card == catalog::Setting::Card::stored && json.contains(setting.key))
      setting.field.from_json(json.at(setting.key), train);
  }
  get_field(json, "task", train.task);
}

ModelCard parse_card(std::string_view text, const fs::path& path) {
  ModelCard card;
  try {
    const Json json = Json::parse(text);
    json.get_to(card);
    if (card.version > ModelCard::current_version)
      fail("{} was written by a later release of Drover", path.native());
    load_settings(json, card.train);
  } catch (const Json::exception& error) {
    fail("{} is damaged: {}", path.native(), json_fault(error));
  }
  const catalog::TrainSpec& train = card.train;
  bool sound =
      std::ranges::count(catalog::model_kinds(), train.model, &catalog::ModelKind::name) > 0 &&
      std::ranges::count(catalog::task_kinds(), train.task.objective,
                         &catalog::TaskKind::objective) > 0 &&
      train.hidden > 0 && train.task.outputs > 0 && train.task.target < card.features.size() &&
      card.features.size() == card.node_types.size() && train.heads > 0 &&
      train.embedding_dim >= 0 && !train.fanout.empty() &&
      train.eval_fanout.size() == train.fanout.size() &&
      (card.class_names.empty() || card.class_names.size() == train.task.outputs);
  sound &= train.task.relation.value_or(0) < std::max<size_t>(card.relations.size(), 1) &&
           (!train.task.of_edges ||
            (train.task.relation && *train.task.relation < card.edge_types.size()));
  card.columns.resize(card.features.size());
  card.scales.resize(card.features.size());
  for (size_t type = 0; type < card.features.size(); ++type) {
    uint64_t named = 0;
    for (const graph::FeatureColumn& column : card.columns[type])
      named += std::min(column.width, card.features[type] + 1);
    sound &= named == card.features[type] || card.columns[type].empty();
    for (const graph::FeatureScale& scale : card.scales[type])
      sound &= scale.feature < card.features[type];
  }
  if (!sound) fail("{} is damaged: it describes no model", path.native());
  return card;
}

/// A newer file often repeats an older one's rows, and is split anew. Only times can show that its
/// held-out examples are new to the model.
void note_seen_examples(const ModelCard& card, const graph::Manifest& graph, Config& config) {
  if (graph.id == card.graph) return;
  if (card.trained_until && graph.timeline && graph.timeline->training_end >= card.trained_until)
    return;
  const catalog::TaskSpec& task = config.train.task;
  const budget::PartSums sums(graph);
  const uint64_t held_out = task.relation ? sums.examples(*task.relation, graph::Split::valid) +
                                                sums.examples(*task.relation, graph::Split::test)
                                          : sums.evaluated_nodes(task.target);
  if (held_out == 0 || (catalog::task_kind(task).ranks_edges && !graph.timeline)) return;
  config.notices.push_back(
      strf("the valid and test splits of {} may hold examples that the model was trained on, which "
           "would make their metrics too good",
           config.graph));
}

TrainedModel list_files(const fs::path& directory, const ModelCard& card,
                        std::string_view card_text, const graph::Manifest& graph) {
  TrainedModel model{.path = directory, .own_graph = card.graph == graph.id};
  const auto is_listed = [&](const std::string& name) {
    return std::ranges::count(card.files, name, &protocol::FileEntry::name) > 0;
  };
  const auto add = [&](const std::string& name) {
    if (!is_listed(name))
      fail("{} is damaged: it does not list {}", (directory / protocol::card_file).native(), name);
    if (!path_exists(directory / name)) fail("the model lacks {}", (directory / name).native());
    model.files.push_back(*std::ranges::find(card.files, name, &protocol::FileEntry::name));
  };
  add(protocol::weights_file);
  for (int part = 0; card.train.embedding_dim > 0; ++part) {
    if (model.own_graph ? part == std::ssize(graph.parts)
                        : part > 0 && !is_listed(protocol::embeddings_file(part)))
      break;
    add(protocol::embeddings_file(part));
    if (!model.own_graph) add(protocol::embedding_keys_file(part));
  }
  model.files.push_back(
      {.name = protocol::card_file, .size = card_text.size(), .hash = hash_bytes(card_text)});
  return model;
}

/// The settings of `job` that would give its weights other shapes or meanings than `model`'s.
std::vector<std::string> shape_changes(const catalog::TrainSpec& model,
                                       const catalog::TrainSpec& job) {
  std::vector<std::string> changes;
  const auto compare = [&](std::string_view what, const auto& was, const auto& is) {
    if (was != is) changes.push_back(strf("{} was {}, and is {}", what, was, is));
  };
  for (const catalog::Setting& setting : catalog::settings()) {
    // These change only which edges are picked.
    if (setting.key == "edge_weights" ||
        (setting.key == "temporal" && model.hides_future() == job.hides_future()))
      continue;
    if (setting.card == catalog::Setting::Card::stored &&
        setting.resume == catalog::Setting::Resume::refused && setting.applies(job))
      compare(strf("train.{}", setting.key), setting.field.text(model), setting.field.text(job));
  }
  compare("the length of train.fanout", model.fanout.size(), job.fanout.size());
  compare("train.task", catalog::task_kind(model.task).name, catalog::task_kind(job.task).name);
  compare("the number of outputs", model.task.outputs, job.task.outputs);
  compare("train.decoder", model.task.distmult ? "distmult"sv : "dot",
          job.task.distmult ? "distmult"sv : "dot");
  return changes;
}

}  // namespace

ModelCard describe_inputs(const graph::Manifest& graph) {
  ModelCard card{.graph = graph.id, .undirected = graph.undirected};
  if (graph.rows(graph::array::id_hashes) > 0) card.graph_size = {graph.nodes(), graph.edges()};
  for (size_t type = 0; type < graph.node_types.size(); ++type) {
    card.node_types.push_back(graph.node_types[type].name);
    card.features.push_back(graph.feature_width(type));
    const std::vector<graph::FeatureSet>& sets = graph.node_types[type].features;
    card.columns.push_back(sets.empty() ? std::vector<graph::FeatureColumn>() : sets[0].columns);
    card.scales.push_back(sets.empty() ? std::vector<graph::FeatureScale>() : sets[0].scales);
    if (!graph.node_types[type].times.empty()) card.timed_nodes.push_back(card.node_types.back());
  }
  for (const graph::EdgeType& type : graph.edge_types) {
    card.edge_types.push_back({type.name, type.source, type.target, {}, type.timed, type.weighted});
    if (!type.features.empty()) card.edge_types.back().columns = type.features[0].columns;
  }
  for (size_t relation = 0; relation < graph.relations(); ++relation) {
    const graph::EdgeType& type = graph.edge_types[relation % graph.edge_types.size()];
    const std::string name =
        graph.has_node_types() ? strf("{}:{}:{}", type.source, type.name, type.target) : type.name;
    card.relations.push_back(relation < graph.edge_types.size() ? name : "the inverse of " + name);
  }
  return card;
}

ModelCard describe_model(const Plan& plan) {
  const catalog::TrainSpec& train = plan.config().train;
  ModelCard card = describe_inputs(plan.spec->graph);
  card.train = train;
  if (const auto& timeline = plan.spec->graph.timeline)
    card.trained_until = timeline->training_end.value_or(timeline->latest + 1);
  if (const graph::LabelSet* labels = catalog::labels_of(train.task, plan.spec->graph))
    card.class_names = labels->class_names;
  for (size_t type = 0; type < train.inputs.features.size(); ++type)
    card.scales[type] = train.inputs.features[type].scales;
  card.signed_sums = train.inputs.signed_sums;
  card.expected_relations = train.expected_relations;
  return card;
}

std::string to_text(const ModelCard& card) {
  Json json{{"version", card.version}};
  json.update(stored_settings(card.train));
  json.update(Json(card));
  return dump(json, 2) + "\n";
}

TrainedModel take_model(const fs::path& directory, const graph::Manifest& graph, Config& config,
                        Inference& inference) {
  protocol::PredictSpec& spec = inference.spec;
  const fs::path path = directory / protocol::card_file;
  const std::string text = read_file(path);
  const ModelCard card = parse_card(text, path);
  const Match match = match_inputs(card, graph, config.graph);

  catalog::TrainSpec& train = config.train;
  if (!catalog::model_kind(card.train).is_user_code) {
    train.program.clear();
  } else if (train.program.empty()) {
    fail("the model in {} is of a program of your own; name that with train.program",
         directory.native());
  }

  const std::vector<int> requested = train.eval_fanout;
  load_settings(stored_settings(card.train), train);
  if (train.has_own_eval_fanout && requested.size() == train.fanout.size() && requested[0] != 0 &&
      train.fanout[0] != 0) {
    train.eval_fanout = requested;
  } else {
    train.expected_relations = card.expected_relations;
  }
  train.task.target = match.target;
  train.task.relation = match.relation;
  train.inputs = match.inputs;
  config.notices = match.notices;
  note_seen_examples(card, graph, config);
  train.keeps_scores = (spec.predictions && train.task.outputs <= protocol::most_probabilities) ||
                       (spec.embeddings && train.fanout.size() == 1);
  train.predicts = true;
  config.samplers = 0;

  TrainedModel model = list_files(directory, card, text, graph);
  const bool cut_again =
      !card.graph_size.empty() && card.graph_size == describe_inputs(graph).graph_size;
  if (!model.own_graph && !cut_again) train.task.edge_split = {};
  if (train.task.edge_split.relation) train.task.edge_split.relation = match.relation;
  catalog::adopt_task_settings(train, graph);
  catalog::derive_inputs(train, graph, config.graph);
  // A model from before edges had features ignores them.
  if (card.version < 3) train.edges.reset();
  if (train.edges) train.edges->slots = match.edge_slots;
  if (!model.own_graph) spec.labels = match.labels;
  inference.class_names = card.class_names;
  return model;
}

TrainedModel continue_model(const fs::path& directory, const graph::Manifest& graph,
                            Config& config) {
  const fs::path path = directory / protocol::card_file;
  const std::string text = read_file(path);
  const ModelCard card = parse_card(text, path);
  catalog::TrainSpec& train = config.train;
  const Match match = match_inputs(card, graph, config.graph);
  std::vector<std::string> changes = shape_changes(card.train, train);
  const auto is_reordered = [](const catalog::FeatureMap& map) { return !map.order.empty(); };
  if (!std::ranges::is_sorted(match.inputs.node_types) ||
      !std::ranges::is_sorted(match.inputs.relations) ||
      std::ranges::any_of(match.inputs.features, is_reordered))
    changes.emplace_back("the graph has other columns, or its types or columns in another order");
  if (match.target != train.task.target || match.relation != train.task.relation)
    changes.emplace_back("train.target is another");
  const graph::LabelSet* labels = catalog::labels_of(train.task, graph);
  if (labels != nullptr && labels->class_names != card.class_names)
    changes.emplace_back("the graph has other classes");
  if (!changes.empty()) {
    fail("train.init_from: the model in {} does not fit this job: {}", directory.native(),
         join(changes, "; "));
  }
  train.inputs.features = match.inputs.features;
  train.inputs.signed_sums = card.signed_sums;
  std::ranges::copy(match.notices, std::back_inserter(config.notices));
  note_seen_examples(card, graph, config);
  return list_files(directory, card, text, graph);
}

}  // namespace drover::launcher
