#include "dist-runtime/train/inference/evaluation.hpp"

#include "dist-runtime/train/tasks/task.hpp"

namespace drover::train {
namespace {

std::optional<double> score_in(const catalog::Metrics& metrics, const std::string& name) {
  const auto found = metrics.find(name);
  return found == metrics.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace

NodeInference& Evaluation::inference() {
  if (!inference_) inference_ = make_inference(rank_, {.splits = splits_});
  return *inference_;
}

std::optional<catalog::Score> Evaluation::evaluate(const NodeInference::Sink& sink) {
  const protocol::Waiting evaluating(rank_.progress, protocol::Activity::evaluating);
  rank_.learner.release_memory();
  const auto evaluator = rank_.task.make_evaluator(rank_, splits_);
  const auto take = [&](std::span<const graph::NodeId> nodes, std::span<const float> out) {
    evaluator->take(nodes, out);
    if (sink) sink(nodes, out);
  };
  if (evaluator->takes_nodes() &&
      (!inference().run(take) || (evaluator->begin_second_pass() && !inference().run_again(take))))
    return std::nullopt;
  const std::optional<SplitMetrics> metrics = evaluator->finalize();
  rank_.learner.release_memory();
  if (!metrics || (sink && !evaluator->takes_nodes() && !inference().run(sink)))
    return std::nullopt;
  const std::string& metric = rank_.train().task.metric;
  return catalog::Score{.metric = metric,
                        .valid = score_in(metrics->valid, metric),
                        .test = score_in(metrics->test, metric),
                        .all_valid = metrics->valid,
                        .all_test = metrics->test,
                        .warning = metrics->warning};
}

catalog::Score evaluate_prediction(const Rank& rank, const protocol::PredictSpec& spec,
                                   const NodeInference::Sink& sink) {
  std::vector<graph::Split> splits;
  if (const auto split = graph::find_split(spec.split)) splits.push_back(*split);
  const std::optional<catalog::Score> score = Evaluation(rank, splits).evaluate(sink);
  expect_finished(score.has_value());
  return score.value_or(catalog::Score());
}

}  // namespace drover::train
