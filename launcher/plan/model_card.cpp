#include "launcher/plan/model_card.hpp"

#include "base/hash.hpp"
#include "base/text.hpp"
#include "launcher/plan/matching.hpp"
#include "protocol/json.hpp"

namespace drover {

DROVER_JSON(ModelCard, version, model, heads, bases, residual, layer_norm, options, task, graph,
            graph_size, node_types, features, columns, scales, undirected, relations, class_names,
            hidden, embedding_dim, normalize_features, signed_sums, expected_relations, fanout,
            eval_fanout, seed, files)

namespace {

ModelCard parse_card(std::string_view text, const fs::path& path) {
  ModelCard card;
  try {
    card = Json::parse(text).get<ModelCard>();
  } catch (const Json::exception& error) {
    fail("{} is damaged: {}", path.native(), json_fault(error));
  }
  if (card.version > ModelCard::current_version) {
    fail("{} was written by a later release of Drover", path.native());
  }
  bool sound = card.hidden > 0 && card.task.outputs > 0 &&
               card.task.target < card.features.size() &&
               card.features.size() == card.node_types.size() &&
               (card.model != "gat" || card.heads > 0) && card.embedding_dim >= 0 &&
               !card.fanout.empty() && card.eval_fanout.size() == card.fanout.size() &&
               (card.class_names.empty() || card.class_names.size() == card.task.outputs);
  card.columns.resize(card.features.size());
  card.scales.resize(card.features.size());
  for (size_t type = 0; type < card.features.size(); ++type) {
    uint64_t named = 0;
    for (const FeatureColumn& column : card.columns[type])
      named += std::min(column.width, card.features[type] + 1);
    sound &= named == card.features[type] || card.columns[type].empty();
    for (const FeatureScale& scale : card.scales[type])
      sound &= scale.feature < card.features[type];
  }
  if (!sound) fail("{} is damaged: it describes no model", path.native());
  return card;
}

}  // namespace

ModelCard describe_inputs(const Manifest& graph) {
  ModelCard card{.graph = graph.id, .undirected = graph.undirected};
  if (graph.rows(array::id_hashes) > 0) card.graph_size = {graph.nodes(), graph.edges()};
  for (size_t type = 0; type < graph.node_types.size(); ++type) {
    card.node_types.push_back(graph.node_types[type].name);
    card.features.push_back(graph.feature_width(type));
    const std::vector<FeatureSet>& sets = graph.node_types[type].features;
    card.columns.push_back(sets.empty() ? std::vector<FeatureColumn>() : sets[0].columns);
    card.scales.push_back(sets.empty() ? std::vector<FeatureScale>() : sets[0].scales);
  }
  for (size_t relation = 0; relation < graph.relations(); ++relation) {
    const EdgeType& type = graph.edge_types[relation % graph.edge_types.size()];
    const std::string name =
        graph.has_node_types() ? strf("{}:{}:{}", type.source, type.name, type.target) : type.name;
    card.relations.push_back(relation < graph.edge_types.size() ? name : "the inverse of " + name);
  }
  return card;
}

ModelCard describe_model(const Plan& plan) {
  const TrainSpec& train = plan.config.train;
  const Architecture& shape = train.architecture;
  ModelCard card = describe_inputs(plan.graph);
  card.model = shape.model;
  card.heads = shape.heads;
  card.bases = shape.bases;
  card.residual = shape.residual;
  card.layer_norm = shape.layer_norm;
  card.options = shape.options;
  card.task = train.task;
  if (!train.task.links())
    card.class_names = plan.graph.node_types.at(train.task.target).labels.at(0).class_names;
  card.hidden = train.hidden;
  card.embedding_dim = train.embedding_dim;
  card.normalize_features = train.normalize_features;
  card.signed_sums = train.inputs.signed_sums;
  card.expected_relations = train.expected_relations;
  card.fanout = train.fanout;
  card.eval_fanout = train.eval_fanout;
  card.seed = train.seed;
  return card;
}

std::string to_text(const ModelCard& card) {
  return dump(card, 2) + "\n";
}

Inference take_model(const fs::path& directory, PredictSpec spec, const Manifest& graph,
                     Config& config) {
  const fs::path path = directory / card_file;
  const std::string text = read_file(path);
  const ModelCard card = parse_card(text, path);
  const Match match = match_inputs(card, graph, config.graph);

  if (card.model == "own" && config.program.empty())
    fail("the model in {} is of a program of your own; name that with train.program",
         directory.native());
  if (card.model != "own") config.program.clear();

  TrainSpec& train = config.train;
  if (!config.wishes.eval_fanout || train.eval_fanout.size() != card.fanout.size() ||
      train.eval_fanout[0] == 0 || card.fanout[0] == 0) {
    train.eval_fanout = card.eval_fanout;
    train.expected_relations = card.expected_relations;
  }
  train.task = card.task;
  train.task.target = match.target;
  train.inputs = match.inputs;
  config.notices = match.notices;
  train.keeps_scores = (spec.predictions && card.task.outputs <= most_probabilities) ||
                       (spec.embeddings && card.fanout.size() == 1);
  train.architecture = {.model = card.model,
                        .heads = card.heads,
                        .bases = card.bases,
                        .residual = card.residual,
                        .layer_norm = card.layer_norm,
                        .options = card.options};
  train.fanout = card.fanout;
  train.hidden = card.hidden;
  train.embedding_dim = card.embedding_dim;
  train.normalize_features = card.normalize_features;
  train.seed = card.seed;
  train.predicts = true;
  config.samplers = 0;

  spec.own_graph = card.graph == graph.id;
  const bool cut_again =
      !card.graph_size.empty() && card.graph_size == describe_inputs(graph).graph_size;
  if (!spec.own_graph && !cut_again) train.task.edge_split = {};
  if (!spec.own_graph) spec.labels = match.labels;
  Inference inference{
      .spec = std::move(spec), .model_path = directory, .class_names = card.class_names};
  // The weights, and then each part's embeddings.
  for (int part = -1; part < (card.embedding_dim > 0 ? std::ssize(graph.parts) : 0); ++part) {
    const std::string name = part < 0 ? weights_file : embeddings_file(part);
    const auto file = std::ranges::find(card.files, name, &CargoFile::name);
    if (file == card.files.end()) fail("{} is damaged: it does not list {}", path.native(), name);
    if (!path_exists(directory / name)) fail("the model lacks {}", (directory / name).native());
    inference.files.push_back(*file);
    inference.spec.hashes[name] = file->hash;
  }
  inference.files.push_back({.name = card_file, .size = text.size(), .hash = hash_bytes(text)});
  return inference;
}

}  // namespace drover
