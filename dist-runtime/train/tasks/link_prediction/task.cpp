#include "dist-runtime/train/tasks/task.hpp"

#include "dist-runtime/train/tasks/link_prediction/metrics.hpp"

namespace drover::train {

namespace {

class LinkPrediction final : public LearningTask {
 public:
  LinkPrediction(const catalog::TaskSpec& task, const graph::Manifest& graph)
      : head_(task, static_cast<int64_t>(graph.relations())) {}

  Head& head() override { return head_; }

  std::unique_ptr<Evaluator> make_evaluator(const Rank& rank,
                                            std::span<const graph::Split> splits) const override {
    return make_link_evaluator(rank, head_, splits);
  }

 private:
  LinkHead head_;
};

const TaskRegistration registration("links", construct_task<LinkPrediction>);

}  // namespace

}  // namespace drover::train
