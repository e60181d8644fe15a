#include "dist-runtime/train/tasks/link_prediction/answers.hpp"

#include "dist-runtime/graph/relations.hpp"
#include "dist-runtime/train/results/key_columns.hpp"
#include "dist-runtime/train/results/listed_nodes.hpp"
#include "dist-runtime/train/results/listing.hpp"
#include "dist-runtime/train/tasks/link_prediction/ranker.hpp"

namespace drover::train {
namespace {

graph::Relation relation_of(const Rank& rank) {
  return graph::list_relations(rank.data.manifest).at(rank.train().task.relation.value_or(0));
}

std::vector<Query> list_queries(const Rank& rank, const protocol::PredictSpec& spec) {
  if (const auto split = graph::find_split(spec.split))
    return queries_of(list_held_out(rank, *split));
  const size_t type = relation_of(rank).source;
  std::vector<graph::NodeId> sources;
  if (spec.listing) sources = read_listing(rank, *spec.listing, {type}).ends[0];
  for (uint32_t at = 0; at < rank.graph.book.nodes_of(type) && !spec.listing; ++at)
    sources.push_back(rank.graph.book.nth_of(type, at));
  std::vector<Query> queries;
  queries.reserve(sources.size());
  for (const graph::NodeId source : sources)
    queries.push_back(
        {rank.data.manifest.present(), source, rank.train().task.relation.value_or(0)});
  return queries;
}

NumberColumns score_column(std::vector<float> scores) {
  return {{"score"},
          "scores",
          [scores = std::move(scores)](ResultRow row) { return std::vector{scores[row]}; },
          false};
}

}  // namespace

ResultTable recommend(const Rank& rank, const LinkHead& head, const protocol::PredictSpec& spec) {
  const std::vector<Query> queries = list_queries(rank, spec);
  if (!Ranker::runs_model(rank)) {
    expect_finished(make_inference(rank, {})->run(
        std::bind_front(write_rows, std::cref(rank), budget::output_table)));
  }
  const graph::Share own = rank.share_of(queries.size());
  std::vector<graph::NodeId> sources;
  std::vector<int64_t> places;
  std::vector<graph::NodeId> targets;
  std::vector<float> scores;
  Ranker ranker(rank, head, queries);
  expect_finished(ranker.for_each_round([&](std::span<const Query> rest) {
    while (!rest.empty()) {
      const auto some = rest.first(std::min(Ranker::at_once, rest.size()));
      const auto lists = ranker.recommend(some, spec.top, graph::find_split(spec.split));
      if (!lists) return false;
      for (size_t at = 0; at < some.size(); ++at) {
        if (static_cast<uint64_t>(&some[at] - queries.data()) - own.first >= own.count) continue;
        for (int64_t place = 0; const auto [score, hash, target] : (*lists)[at]) {
          sources.push_back(some[at].source);
          places.push_back(++place);
          targets.push_back(target);
          scores.push_back(score);
        }
      }
      rest = rest.subspan(some.size());
    }
    return true;
  }));
  const graph::Relation relation = relation_of(rank);
  return {.name = "predictions",
          .rows = sources.size(),
          .texts = {id_column(rank, "source", relation.source, sources),
                    integer_column("rank", std::move(places)),
                    id_column(rank, "target", relation.target, targets)},
          .numbers = {score_column(std::move(scores))}};
}

ResultTable score_pairs(const Rank& rank, const LinkHead& head, const protocol::PredictSpec& spec) {
  const graph::Relation relation = relation_of(rank);
  const ListedRows pairs = read_listing(rank, spec.listing.value_or(protocol::Listing()),
                                        {relation.source, relation.target});
  const ListedRows own = pairs.slice(rank.share_of(pairs.size()));
  const size_t count = own.size();
  std::vector<float> rows =
      infer_listed(rank, pairs.all_ends(), own.all_ends(), own.times_of_ends()).kept;
  std::vector relations(count,
                        rank.train().inputs.model_relation(rank.train().task.relation.value_or(0)));
  const at::Tensor scores = head.score_pairs({.sources = std::span(rows).first(rows.size() / 2),
                                              .relations = relations,
                                              .targets = std::span(rows).last(rows.size() / 2)},
                                             device_of(rank.gpu));
  const auto* first = scores.const_data_ptr<float>();
  return {.name = "predictions",
          .rows = count,
          .texts = pair_columns(rank, relation, own),
          .numbers = {score_column({first, first + count})}};
}

}  // namespace drover::train
