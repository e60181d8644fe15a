#include "dist-runtime/train/load_model.hpp"

#include "base/text.hpp"
#include "dist-runtime/client/trained_model.hpp"
#include "dist-runtime/train/tasks/classification/heads.hpp"

namespace drover::train {

std::vector<std::string> load_model(const Rank& rank) {
  if (!rank.info.job.model) return {};
  const protocol::ModelFiles& model = *rank.info.job.model;
  std::vector<client::NamedArray> weights = client::read_weights(rank.session, model);
  // These belong to the job's loss, and not to what the model has learned.
  std::erase_if(weights, [](const auto& array) { return array.name == class_weights_parameter; });
  rank.learner.load(weights, 0);

  auto unknown = static_cast<int64_t>(client::load_embeddings(rank.session, model));
  if (model.own_graph) return {};
  rank.collectives.sum({&unknown, 1}, protocol::Activity::reducing_checkpoint);
  if (unknown == 0) return {};
  return {strf("the model has no embedding for {} of this graph; {} zeros",
               counted(unknown, "node"), unknown == 1 ? "it gets" : "they get")};
}

}  // namespace drover::train
