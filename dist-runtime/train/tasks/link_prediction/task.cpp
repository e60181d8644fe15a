#include "dist-runtime/train/tasks/task.hpp"

#include "dist-runtime/train/tasks/link_prediction/answers.hpp"
#include "dist-runtime/train/tasks/link_prediction/metrics.hpp"

namespace drover::train {

namespace {

class LinkPrediction final : public LearningTask {
 public:
  LinkPrediction(const catalog::TrainSpec& train, const graph::Manifest& graph)
      : head_(train.task, static_cast<int64_t>(graph.relations())) {}

  Head& head() override { return head_; }

  std::unique_ptr<Evaluator> make_evaluator(const Rank& rank,
                                            std::span<const graph::Split> splits) const override {
    return make_link_evaluator(rank, head_, splits);
  }

  std::optional<ResultTable> answer(const Rank& rank,
                                    const protocol::PredictSpec& spec) const override {
    if (spec.top > 0) return recommend(rank, head_, spec);
    return spec.listing && spec.listing->of_pairs ? std::optional(score_pairs(rank, head_, spec))
                                                  : std::nullopt;
  }

 private:
  LinkHead head_;
};

const TaskRegistration link_prediction("links", construct_task<LinkPrediction>);

}  // namespace

}  // namespace drover::train
