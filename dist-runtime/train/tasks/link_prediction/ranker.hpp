#pragma once

#include "dist-runtime/train/inference/sampled.hpp"
#include "dist-runtime/train/tasks/link_prediction/head.hpp"
#include "dist-runtime/train/tasks/link_prediction/known_links.hpp"

namespace drover::train {

struct Recommendation {
  float score = 0;
  uint32_t hash = 0;  ///< Of the target's id. It breaks ties, whatever the cut.
  graph::NodeId target{};
};

/// Ranks the targets of queries. Every rank goes through all queries, and scores the candidates
/// among its own share of the nodes, so no candidate's row leaves its host. All ranks make each
/// call together, and one that returns false or none does so on all, since some rank was asked to
/// stop.
class Ranker {
 public:
  /// This decides which edges share sampled candidates, so it must not depend on the hosts.
  static constexpr size_t at_once = 1024;

  /// `queries` are all that will be ranked, in order of time.
  Ranker(const Rank& rank, const LinkHead& head, std::span<const Query> queries);

  /// Whether it runs the model itself. Otherwise the output table must have every node's row.
  static bool runs_model(const Rank& rank);

  /// Calls `visit` with each run of the queries that shares the candidates' rows, once those are
  /// ready. It is one run, unless the queries begin before training ends: then the candidates are
  /// seen from several times, each no later than its run's queries.
  bool for_each_round(const std::function<bool(std::span<const Query>)>& visit);

  /// For each of up to `at_once` links, its target's place among the candidates that no split
  /// links to. `key` draws train.eval_negatives of them.
  std::optional<std::vector<double>> place(std::span<const HeldOutLink> links, Key key);
  /// For each of up to `at_once` queries, the best `count` targets but for those that it has in a
  /// split before `before`, or at all, and but for the source itself.
  std::optional<std::vector<std::vector<Recommendation>>> recommend(
      std::span<const Query> queries, size_t count, std::optional<graph::Split> before);

 private:
  std::vector<graph::NodeId> list_candidates(size_t type, int sampled, Key key) const;
  std::span<float> fetch(std::span<const graph::NodeId> nodes, Buffer<float>& rows);
  /// The places, in the matrix of queries by candidates, of what does not count: known links, and
  /// candidates that are not earlier than the query.
  std::vector<int64_t> excluded(std::span<const Query> queries,
                                std::span<const graph::NodeId> candidates,
                                std::optional<graph::Split> before = {}) const;
  /// Sets the ranking's sources and relations.
  bool take_queries(std::span<const Query> queries, Ranking& ranking);

  const Rank& rank_;
  const LinkHead& head_;
  const catalog::TaskSpec& task_;
  std::span<const Query> queries_;
  graph::NodeRange own_;
  KnownLinks known_;
  std::optional<ExampleRunner> runner_;
  data::RowFetcher fetcher_;
  std::vector<int32_t> relations_;
  Buffer<float> source_rows_;
  Buffer<float> target_rows_;
  Buffer<float> candidate_rows_;
};

}  // namespace drover::train
