#pragma once

#include "dist-runtime/client/session.hpp"
#include "dist-runtime/train/learner/learner.hpp"

namespace drover::train {

class LearningTask;

/// What the built-in trainer works with, once it is connected.
struct Rank {
  client::Session& session;
  const data::RankInfo& info;
  data::HostGraph& data;
  data::GraphAccess graph;  ///< With the cache.
  Group& group;
  Learner& learner;
  LearningTask& task;
  protocol::Progress progress;

  const catalog::TrainSpec& train() const { return info.job.train; }
  int number() const { return info.self.number; }
};

}  // namespace drover::train
