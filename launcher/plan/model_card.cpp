#include "launcher/plan/model_card.hpp"

#include "base/hash.hpp"
#include "base/text.hpp"
#include "protocol/json.hpp"

namespace drover {

DROVER_JSON(ModelCard, version, model, heads, bases, residual, layer_norm, options, task, graph,
            node_types, features, relations, class_names, hidden, embedding_dim, normalize_features,
            fanout, eval_fanout, seed, files)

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
  const bool sound = card.hidden > 0 && card.task.outputs > 0 &&
                     card.task.target < card.features.size() &&
                     card.features.size() == card.node_types.size() &&
                     (card.model != "gat" || card.heads > 0) && card.embedding_dim >= 0 &&
                     !card.fanout.empty() && card.eval_fanout.size() == card.fanout.size() &&
                     (card.class_names.empty() || card.class_names.size() == card.task.outputs);
  if (!sound) fail("{} is damaged: it describes no model", path.native());
  return card;
}

ModelCard describe_graph(const Manifest& graph) {
  ModelCard card{.graph = graph.id};
  for (size_t type = 0; type < graph.node_types.size(); ++type) {
    card.node_types.push_back(graph.node_types[type].name);
    card.features.push_back(graph.feature_width(type));
  }
  for (size_t relation = 0; relation < graph.relations(); ++relation) {
    const EdgeType& type = graph.edge_types[relation % graph.edge_types.size()];
    const std::string name =
        graph.has_node_types() ? strf("{}:{}:{}", type.source, type.name, type.target) : type.name;
    card.relations.push_back(relation < graph.edge_types.size() ? name : "the inverse of " + name);
  }
  return card;
}

void check_fit(const ModelCard& card, const Manifest& graph, const std::string& graph_path) {
  const ModelCard other = describe_graph(graph);
  const auto check_names = [&](const char* what, const auto& ours, const auto& theirs) {
    if (ours == theirs || (ours.size() == 1 && theirs.size() == 1)) return;
    fail("the model's {} are {}, and those of the graph {} are {}", what, listed(ours), graph_path,
         listed(theirs));
  };
  check_names("node types", card.node_types, other.node_types);
  if (card.task.distmult || card.model == "rgcn" || card.model == "own")
    check_names("relations", card.relations, other.relations);
  for (size_t type = 0; type < card.features.size(); ++type) {
    if (card.features[type] == other.features[type]) continue;
    fail("the model takes {} features a {}, and the graph {} has {}", card.features[type],
         graph.has_node_types() ? card.node_types[type] : "node", graph_path, other.features[type]);
  }
  if (card.embedding_dim > 0 && card.graph != graph.id) {
    fail("the model's embeddings are of the graph with id {}, and {} has id {}", card.graph,
         graph_path, graph.id);
  }
}

}  // namespace

ModelCard describe_model(const Plan& plan) {
  const TrainSpec& train = plan.config.train;
  const Architecture& shape = train.architecture;
  const ModelCard graph = describe_graph(plan.graph);
  return {.model = shape.model,
          .heads = shape.heads,
          .bases = shape.bases,
          .residual = shape.residual,
          .layer_norm = shape.layer_norm,
          .options = shape.options,
          .task = train.task,
          .graph = graph.graph,
          .node_types = graph.node_types,
          .features = graph.features,
          .relations = graph.relations,
          .class_names = train.task.links()
                             ? std::vector<std::string>()
                             : plan.graph.node_types.at(train.task.target).labels.at(0).class_names,
          .hidden = train.hidden,
          .embedding_dim = train.embedding_dim,
          .normalize_features = train.normalize_features,
          .fanout = train.fanout,
          .eval_fanout = train.eval_fanout,
          .seed = train.seed};
}

std::string to_text(const ModelCard& card) {
  return dump(card, 2) + "\n";
}

Inference take_model(const fs::path& directory, PredictSpec spec, const Manifest& graph,
                     Config& config) {
  const fs::path path = directory / ModelCard::file_name;
  const std::string text = read_file(path);
  const ModelCard card = parse_card(text, path);
  check_fit(card, graph, config.graph);

  if (card.model == "own" && config.program.empty())
    fail("the model in {} is of a program of your own; name that with train.program",
         directory.native());
  if (card.model != "own") config.program.clear();

  TrainSpec& train = config.train;
  if (!config.wishes.eval_fanout || train.eval_fanout.size() != card.fanout.size() ||
      train.eval_fanout[0] == 0 || card.fanout[0] == 0)
    train.eval_fanout = card.eval_fanout;
  train.task = card.task;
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
  if (!spec.own_graph) train.task.edge_split = {};
  spec.class_names = card.class_names;
  Inference inference{.spec = std::move(spec), .model_path = directory};
  // The weights, and then each part's embeddings.
  for (int part = -1; part < (card.embedding_dim > 0 ? std::ssize(graph.parts) : 0); ++part) {
    const std::string name = part < 0 ? weights_file : embeddings_file(part);
    const auto file = std::ranges::find(card.files, name, &CargoFile::name);
    if (file == card.files.end()) fail("{} is damaged: it does not list {}", path.native(), name);
    if (!path_exists(directory / name)) fail("the model lacks {}", (directory / name).native());
    inference.files.push_back(*file);
    inference.spec.hashes[name] = file->hash;
  }
  inference.files.push_back(
      {.name = ModelCard::file_name, .size = text.size(), .hash = hash_bytes(text)});
  return inference;
}

}  // namespace drover
