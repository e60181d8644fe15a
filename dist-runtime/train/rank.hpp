#pragma once

#include "budget/working_set.hpp"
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
  Gpu* gpu = nullptr;
  Group& group;                      ///< Not encrypted.
  client::Collectives& collectives;  ///< For anything that comes from the graph.
  Learner& learner;
  LearningTask& task;
  protocol::Progress progress;

  const catalog::TrainSpec& train() const { return info.job.train; }
  /// What the model needs of a batch that goes through all its layers.
  data::BatchSpec batch_spec(const std::vector<int>& fanout) const {
    const data::BatchNeeds needs = learner.needs(0);
    return {.fanout = fanout,
            .payload = needs.payload,
            .degrees = needs.degrees,
            .relations = needs.relations,
            .edge_features = needs.edge_features,
            .input_block = needs.input_block,
            .normalize = train().normalize_features,
            .inputs = train().inputs,
            .edges = train().edges};
  }
  int evaluation_samplers() const {
    return budget::evaluation_samplers(session.producers(), info.host());
  }
  /// This rank's share of `count` things that all ranks divide.
  graph::Share share_of(uint64_t count) const {
    return graph::share_of(count, number(), info.ranks());
  }
  /// This rank's share of things that its host's ranks divide.
  graph::Share share_on_host(uint64_t count) const {
    return graph::share_of(count, number() - info.host().ranks.begin, info.host().ranks.size());
  }
  /// Waits for all ranks, and returns whether each said yes.
  bool all_say(bool yes) const {
    int64_t others = yes ? 0 : 1;
    group.sum({&others, 1}, protocol::Activity::reducing_evaluation);
    return others == 0;
  }
  bool predicts_on_another_graph() const {
    return info.job.predict && info.job.model && !info.job.model->own_graph;
  }
  int number() const { return info.self.number; }
};

}  // namespace drover::train
