#pragma once

#include "dist-runtime/embedding/exchange.hpp"
#include "dist-runtime/models/learner.hpp"
#include "dist-runtime/process/member.hpp"

namespace drover {

/// What a trainer works with, once it is connected.
struct Rank {
  Link& link;
  const Member& member;
  HostData& data;
  GraphAccess graph;  ///< With the cache.
  Group& group;
  Learner& learner;
  RowExchange& embeddings;
  Progress progress;

  const TrainSpec& train() const { return member.job.train; }
  int number() const { return member.self.number; }
  /// Whether it is the one that reads and writes the part's files.
  bool keeps(const Part& part) const { return member.keeper_of(part.number()) == number(); }
};

}  // namespace drover
