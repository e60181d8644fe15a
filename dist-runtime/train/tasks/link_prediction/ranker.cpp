#include "dist-runtime/train/tasks/link_prediction/ranker.hpp"

#include <cmath>

#include "catalog/tasks.hpp"
#include "dist-runtime/graph/relations.hpp"
#include "dist-runtime/kernels/row_kernels.hpp"
#include "dist-runtime/train/tasks/evaluator.hpp"

namespace drover::train {
namespace {

constexpr size_t candidates_at_once = 2048;
constexpr size_t most_rounds = 8;

graph::NodeRange own_nodes(const Rank& rank) {
  const graph::NodeRange host = rank.graph.shard.nodes();
  const graph::Share share = rank.share_on_host(host.size());
  const auto begin = static_cast<uint32_t>(host.begin + share.first);
  return {.begin = begin, .end = static_cast<uint32_t>(begin + share.count)};
}

size_t target_type(const Rank& rank) {
  return graph::list_relations(rank.data.manifest)
      .at(rank.train().task.relation.value_or(0))
      .target;
}

/// Zeros in a graph that stores none.
std::vector<uint32_t> id_hashes(const graph::Shard& shard, std::span<const graph::NodeId> nodes) {
  std::vector<uint32_t> hashes;
  for (const graph::NodeId node : nodes) {
    const graph::Part& part = shard.part_of(node);
    const auto stored = part.array<uint32_t>(graph::array::id_hashes, ElementType::u32);
    hashes.push_back(stored.empty() ? 0 : stored[index(node) - part.nodes().begin]);
  }
  return hashes;
}

bool is_better(const Recommendation& one, const Recommendation& other) {
  return std::tie(other.score, one.hash, one.target) <
         std::tie(one.score, other.hash, other.target);
}

/// `best` is a heap of at most `count`, with the worst on top.
void offer(std::vector<Recommendation>& best, size_t count, Recommendation offered) {
  if (!(offered.score > -INFINITY) || (best.size() == count && !is_better(offered, best[0])))
    return;
  best.push_back(offered);
  std::ranges::push_heap(best, is_better);
  if (best.size() <= count) return;
  std::ranges::pop_heap(best, is_better);
  best.pop_back();
}

}  // namespace

Ranker::Ranker(const Rank& rank, const LinkHead& head, std::span<const Query> queries)
    : rank_(rank),
      head_(head),
      task_(rank.train().task),
      queries_(queries),
      own_(own_nodes(rank)),
      known_(rank, queries, own_),
      fetcher_(rank.graph) {
  if (runs_model(rank)) runner_.emplace(rank);
}

bool Ranker::runs_model(const Rank& rank) {
  return catalog::has_timed_links(rank.train().task, rank.data.manifest);
}

bool Ranker::for_each_round(const std::function<bool(std::span<const Query>)>& visit) {
  if (!runner_) return visit(queries_);
  const std::optional<graph::Timeline>& timeline = rank_.data.manifest.timeline;
  const std::vector<graph::NodeId> candidates = list_candidates(target_type(rank_), 0, Key());
  for (std::span rest = queries_; !rest.empty();) {
    const graph::Time time = rest[0].time;
    size_t count = rest.size();
    if (rank_.train().samples_by_time() && timeline && time < timeline->training_end)
      count = std::min(count, (queries_.size() + most_rounds - 1) / most_rounds);
    while (count < rest.size() && rest[count].time == rest[count - 1].time) ++count;

    const bool finished = runner_->run_nodes(
        candidates, std::vector(candidates.size(), time),
        [&](graph::Share run, Learner::Outputs outputs) {
          write_rows(rank_, budget::output_table,
                     std::span(candidates).subspan(run.first, run.count), outputs.out);
        });
    // Each ranking ends in a collective too, after which the table may be overwritten.
    if (!rank_.all_say(finished) || !visit(rest.first(count))) return false;
    rest = rest.subspan(count);
  }
  return true;
}

std::vector<graph::NodeId> Ranker::list_candidates(size_t type, int sampled, Key key) const {
  const data::PartitionBook& book = rank_.graph.book;
  const uint32_t all = book.nodes_of(type);
  std::vector<graph::NodeId> nodes;
  if (sampled > 0 && std::cmp_less(sampled, all)) {
    for (int draw = 0; draw < sampled; ++draw) {
      const graph::NodeId node = book.nth_of(type, static_cast<uint32_t>(permuted(draw, all, key)));
      if (own_.contains(node)) nodes.push_back(node);
    }
    std::ranges::sort(nodes);
    return nodes;
  }
  for (const graph::Part& part : rank_.graph.shard.parts()) {
    const graph::NodeRange range = part.nodes_of(type);
    for (uint32_t node = std::max(range.begin, own_.begin); node < std::min(range.end, own_.end);
         ++node)
      nodes.push_back(graph::NodeId{node});
  }
  return nodes;
}

std::span<float> Ranker::fetch(std::span<const graph::NodeId> nodes, Buffer<float>& rows) {
  fetcher_.start(rank_.graph.shard.find(budget::output_table), nodes);
  rank_.graph.servers.wait();
  rows.resize(nodes.size() * task_.outputs);
  kernels::row_kernels().copy(fetcher_.rows(), ElementType::f32, task_.outputs, rows.data());
  return rows;
}

std::vector<int64_t> Ranker::excluded(std::span<const Query> queries,
                                      std::span<const graph::NodeId> candidates,
                                      std::optional<graph::Split> before) const {
  std::vector<int64_t> places = known_.places(queries, candidates, before);
  if (!runner_ || !rank_.train().hides_future() ||
      rank_.data.manifest.node_types[target_type(rank_)].times.empty())
    return places;
  std::vector<graph::Time> times;
  data::fetch_times(rank_.graph, candidates, times);
  for (int64_t place = 0; const Query& query : queries) {
    for (const graph::Time time : times) {
      if (time >= query.time) places.push_back(place);
      ++place;
    }
  }
  return places;
}

bool Ranker::take_queries(std::span<const Query> queries, Ranking& ranking) {
  std::vector<graph::NodeId> sources;
  std::vector<graph::Time> times;
  relations_.clear();
  for (const Query& query : queries) {
    sources.push_back(query.source);
    times.push_back(query.time);
    relations_.push_back(rank_.train().inputs.model_relation(query.relation));
  }
  ranking.relations = relations_;
  if (!runner_) {
    ranking.sources = fetch(sources, source_rows_);
    return rank_.all_say(!rank_.session.channel().stop_requested());
  }
  const auto [first, count] = rank_.share_of(queries.size());
  std::vector<float> own;
  const bool finished = runner_->run_nodes(
      std::span(sources).subspan(first, count), std::span(times).subspan(first, count),
      [&](graph::Share, Learner::Outputs outputs) {
        own.insert(own.end(), outputs.out.begin(), outputs.out.end());
      });
  const std::vector<float> all = gather_all<float>(rank_.collectives, own);
  source_rows_.assign(all.begin(), all.end());
  ranking.sources = source_rows_;
  return rank_.all_say(finished);
}

std::optional<std::vector<double>> Ranker::place(std::span<const HeldOutLink> links, Key key) {
  std::vector<Query> queries(links.size());
  std::vector<graph::NodeId> targets(links.size());
  std::ranges::transform(links, queries.begin(), &HeldOutLink::query);
  std::ranges::transform(links, targets.begin(), &HeldOutLink::target);
  Ranking ranking{.targets = fetch(targets, target_rows_)};
  if (!take_queries(queries, ranking)) return std::nullopt;

  const std::vector<graph::NodeId> candidates =
      list_candidates(rank_.graph.book.type_of(targets[0]), task_.eval_negatives, key);
  std::vector<int64_t> counts(2 * links.size());
  for (size_t first = 0; first < candidates.size(); first += candidates_at_once) {
    const auto some = std::span(candidates)
                          .subspan(first, std::min(candidates_at_once, candidates.size() - first));
    std::vector<int64_t> known = excluded(queries, some);
    ranking.candidates = fetch(some, candidate_rows_);
    ranking.known = known;
    head_.rank(ranking, device_of(rank_.gpu), counts);
    rank_.progress.beat();
  }
  rank_.collectives.sum(counts, protocol::Activity::reducing_evaluation);
  std::vector<double> places(links.size());
  for (size_t at = 0; at < links.size(); ++at)
    places[at] = 1 + static_cast<double>(2 * counts[at] + counts[links.size() + at]) / 2;
  return places;
}

std::optional<std::vector<std::vector<Recommendation>>> Ranker::recommend(
    std::span<const Query> queries, size_t count, std::optional<graph::Split> before) {
  Ranking ranking;
  if (!take_queries(queries, ranking)) return std::nullopt;
  const std::vector<graph::NodeId> candidates = list_candidates(target_type(rank_), 0, Key());
  std::vector<std::vector<Recommendation>> best(queries.size());
  for (size_t first = 0; first < candidates.size(); first += candidates_at_once) {
    const auto some = std::span(candidates)
                          .subspan(first, std::min(candidates_at_once, candidates.size() - first));
    ranking.candidates = fetch(some, candidate_rows_);
    const at::Tensor all = head_.score_all(ranking, device_of(rank_.gpu));
    auto* scores = all.data_ptr<float>();
    for (const int64_t place : excluded(queries, some, before)) scores[place] = -INFINITY;
    const std::vector<uint32_t> hashes = id_hashes(rank_.graph.shard, some);
    for (size_t query = 0; query < best.size(); ++query) {
      for (size_t at = 0; at < some.size(); ++at, ++scores) {
        if (some[at] != queries[query].source)
          offer(best[query], count, {*scores, hashes[at], some[at]});
      }
    }
    rank_.progress.beat();
  }

  struct Offer {
    uint32_t query;
    Recommendation offered;
  };
  std::vector<Offer> offers;
  for (uint32_t query = 0; query < best.size(); ++query) {
    for (const Recommendation one : std::exchange(best[query], {})) offers.push_back({query, one});
  }
  for (const auto& [query, offered] : gather_all<Offer>(rank_.collectives, offers))
    offer(best[query], count, offered);
  for (std::vector<Recommendation>& own : best) std::ranges::sort(own, is_better);
  return best;
}

}  // namespace drover::train
