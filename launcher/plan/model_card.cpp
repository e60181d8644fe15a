#include "launcher/plan/model_card.hpp"

#include "base/hash.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "catalog/models.hpp"
#include "catalog/settings.hpp"
#include "catalog/tasks.hpp"
#include "dist-runtime/graph/features_json.hpp"
#include "launcher/plan/matching.hpp"

namespace drover::graph {

DROVER_JSON(EdgeSplit, valid, test, seed)

}  // namespace drover::graph

namespace drover::catalog {

DROVER_JSON(TaskSpec, objective, target, outputs, metric, distmult, negatives, shared_negatives,
            eval_negatives, edge_split)

}  // namespace drover::catalog

namespace drover::protocol {

DROVER_JSON(FileEntry, name, size, hash)

}  // namespace drover::protocol

namespace drover::launcher {

DROVER_JSON(ModelCard, version, graph, graph_size, node_types, features, columns, scales,
            undirected, relations, class_names, signed_sums, expected_relations, files)

namespace {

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
  if (!catalog::task_kind(train.task).ranks_edges)
    card.class_names = plan.spec->graph.node_types.at(train.task.target).labels.at(0).class_names;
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

Inference take_model(const fs::path& directory, protocol::PredictSpec spec,
                     const graph::Manifest& graph, Config& config) {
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
  train.inputs = match.inputs;
  config.notices = match.notices;
  train.keeps_scores = (spec.predictions && train.task.outputs <= protocol::most_probabilities) ||
                       (spec.embeddings && train.fanout.size() == 1);
  train.predicts = true;
  config.samplers = 0;

  spec.own_graph = card.graph == graph.id;
  const bool cut_again =
      !card.graph_size.empty() && card.graph_size == describe_inputs(graph).graph_size;
  if (!spec.own_graph && !cut_again) train.task.edge_split = {};
  catalog::adopt_task_settings(train, graph);
  if (!spec.own_graph) spec.labels = match.labels;
  Inference inference{
      .spec = std::move(spec), .model_path = directory, .class_names = card.class_names};
  // The weights, and then each part's embeddings.
  for (int part = -1; part < (train.embedding_dim > 0 ? std::ssize(graph.parts) : 0); ++part) {
    const std::string name = part < 0 ? protocol::weights_file : protocol::embeddings_file(part);
    const auto file = std::ranges::find(card.files, name, &protocol::FileEntry::name);
    if (file == card.files.end()) fail("{} is damaged: it does not list {}", path.native(), name);
    if (!path_exists(directory / name)) fail("the model lacks {}", (directory / name).native());
    inference.files.push_back(*file);
    inference.spec.hashes[name] = file->hash;
  }
  inference.files.push_back(
      {.name = protocol::card_file, .size = text.size(), .hash = hash_bytes(text)});
  return inference;
}

}  // namespace drover::launcher
