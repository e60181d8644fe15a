#pragma once

#include "dist-runtime/client/session.hpp"
#include "dist-runtime/train/learner/learner.hpp"

namespace drover {

class LearningTask;

/// What the built-in trainer works with, once it is connected.
struct Rank {
  Session& session;
  const RankInfo& info;
  HostGraph& data;
  GraphAccess graph;  ///< With the cache.
  Group& group;
  Learner& learner;
  LearningTask& task;
  Progress progress;

  const TrainSpec& train() const { return info.job.train; }
  int number() const { return info.self.number; }
};

}  // namespace drover
