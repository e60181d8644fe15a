#include "launcher/plan/model_card.hpp"

#include "base/hash.hpp"
#include "protocol/json.hpp"

namespace drover {

DROVER_JSON(ModelCard, version, model, graph, features, classes, class_names, hidden, embedding_dim,
            normalize_features, fanout, eval_fanout, seed, files)

namespace {

ModelCard parse_card(std::string_view text, const fs::path& path) {
  ModelCard card;
  try {
    card = Json::parse(text).get<ModelCard>();
  } catch (const Json::exception& error) {
    fail("{} is damaged: {}", path.native(), error.what());
  }
  if (card.version > ModelCard::current_version) {
    fail("{} was written by a later release of Drover", path.native());
  }
  const bool sound = card.hidden > 0 && card.classes > 0 && card.embedding_dim >= 0 &&
                     !card.fanout.empty() && card.eval_fanout.size() == card.fanout.size() &&
                     (card.class_names.empty() || card.class_names.size() == card.classes);
  if (!sound) fail("{} is damaged: it describes no model", path.native());
  return card;
}

void check_fit(const ModelCard& card, const Manifest& graph, const std::string& graph_path) {
  if (card.features != graph.feature_width()) {
    fail("the model takes {} features a node, and the graph {} has {}", card.features, graph_path,
         graph.feature_width());
  }
  if (card.embedding_dim > 0 && card.graph != graph.id) {
    fail("the model's embeddings are of the graph with id {}, and {} has id {}", card.graph,
         graph_path, graph.id);
  }
}

}  // namespace

ModelCard describe_model(const Plan& plan) {
  const TrainSpec& train = plan.config.train;
  return {.graph = plan.graph.id,
          .features = plan.graph.feature_width(),
          .classes = plan.graph.classes(),
          .class_names = plan.graph.node_types.at(0).labels.at(0).class_names,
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

  TrainSpec& train = config.train;
  if (train.eval_fanout.size() != card.fanout.size()) train.eval_fanout = card.eval_fanout;
  train.fanout = card.fanout;
  train.hidden = card.hidden;
  train.embedding_dim = card.embedding_dim;
  train.normalize_features = card.normalize_features;
  train.seed = card.seed;
  train.result_width = 2 + (card.fanout.size() == 1 ? static_cast<int>(card.classes) : 0);
  config.samplers = 0;

  spec.own_graph = card.graph == graph.id;
  spec.classes = card.classes;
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
