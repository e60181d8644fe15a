#include "dist-runtime/train/tasks/link_prediction/known_links.hpp"

#include <unordered_map>

#include "catalog/tasks.hpp"
#include "dist-runtime/graph/edge_split.hpp"
#include "dist-runtime/train/tasks/evaluator.hpp"

namespace drover::train {
namespace {

using graph::array::ExampleField;

/// Calls `visit` with each of the part's stored examples of the task's relation, and its time.
template <class Visit>
void for_each_example(const graph::Part& part, uint32_t relation, std::optional<graph::Split> split,
                      Visit visit) {
  const auto ends = part.array<std::array<graph::NodeId, 2>>(
      graph::array::examples(relation, split, ExampleField::ends), ElementType::u32);
  const auto times = part.array<graph::Time>(
      graph::array::examples(relation, split, ExampleField::times), ElementType::i64);
  for (size_t at = 0; at < ends.size(); ++at)
    visit(graph::Triple{ends[at][0], relation, ends[at][1]}, times[at]);
}

/// What `list` gives for all parts, of the task's relations.
template <class List>
std::vector<HeldOutLink> gather_links(const Rank& rank, List list) {
  const std::optional<uint32_t> relation = rank.train().task.relation;
  std::vector<HeldOutLink> own;
  for (const graph::Part& part : rank.graph.shard.parts()) {
    if (!rank.session.owns(part)) continue;
    list(part, [&](const graph::Triple& edge, graph::Time time) {
      if (edge.relation == relation.value_or(edge.relation))
        own.push_back({{time, edge.source, edge.relation}, edge.target});
    });
    rank.progress.beat();
  }
  return gather_all<HeldOutLink>(rank.collectives, own);
}

void date_queries(const Rank& rank, std::span<HeldOutLink> links) {
  std::unordered_map<graph::NodeId, graph::Time> first;
  for (const auto& [query, target] : links) {
    graph::Time& time = first.try_emplace(query.source, query.time).first->second;
    time = std::min(time, query.time);
  }
  for (auto& [query, target] : links)
    query.time = rank.train().hides_future() ? first[query.source] : 0;
}

}  // namespace

std::vector<HeldOutLink> list_held_out(const Rank& rank, graph::Split split) {
  const catalog::TaskSpec& task = rank.train().task;
  const bool timed = catalog::has_timed_links(task, rank.data.manifest);
  std::vector<HeldOutLink> all = gather_links(rank, [&](const graph::Part& part, auto add) {
    if (timed) return for_each_example(part, task.relation.value_or(0), split, add);
    for (const graph::Triple& edge :
         graph::held_out_edges(part, rank.data.manifest, task.edge_split, split))
      add(edge, 0);
  });
  if (timed) date_queries(rank, all);
  std::ranges::sort(all, {}, [&](const HeldOutLink& link) {
    return std::pair(rank.graph.book.type_of(link.target), link);
  });
  return all;
}

std::vector<Query> queries_of(std::span<const HeldOutLink> links) {
  std::vector<Query> queries;
  for (const HeldOutLink& link : links) {
    if (queries.empty() || queries.back() != link.query) queries.push_back(link.query);
  }
  return queries;
}

KnownLinks::KnownLinks(const Rank& rank, std::span<const Query> queries,
                       graph::NodeRange candidates) {
  std::vector<std::pair<graph::NodeId, uint32_t>> asked;
  asked.reserve(queries.size());
  for (const Query& query : queries) asked.emplace_back(query.source, query.relation);
  std::ranges::sort(asked);
  uint64_t seen = 0;
  const auto consider = [&](const graph::Triple& edge, std::optional<graph::Split> split) {
    if (candidates.contains(edge.target) &&
        std::ranges::binary_search(asked, std::pair(edge.source, edge.relation)))
      known_.push_back({edge, split});
    if (++seen % 65536 == 0) rank.progress.beat();
  };
  const auto consider_all = [&](std::span<const HeldOutLink> links, graph::Split split) {
    for (const auto& [query, target] : links)
      consider({query.source, query.relation, target}, split);
  };

  const catalog::TaskSpec& task = rank.train().task;
  const bool timed = catalog::has_timed_links(task, rank.data.manifest);
  for (const graph::Part& part : rank.graph.shard.parts()) {
    for (const std::optional<graph::Split> split : graph::splits_and_rest) {
      if (!timed) break;
      for_each_example(part, task.relation.value_or(0), split,
                       [&](const graph::Triple& edge, graph::Time) { consider(edge, split); });
    }
    const graph::EdgeLists& edges = part.messages();
    for (uint32_t node = std::max(candidates.begin, part.nodes().begin);
         node < std::min(candidates.end, part.nodes().end) && !timed; ++node) {
      const size_t row = node - part.nodes().begin;
      for (uint64_t at = edges.offsets[row]; at < edges.offsets[row + 1]; ++at)
        consider({edges.sources[at], edges.relation(at), graph::NodeId{node}}, graph::Split::train);
    }
  }
  if (!timed) {
    for (const graph::Split split : {graph::Split::valid, graph::Split::test})
      consider_all(list_held_out(rank, split), split);
    consider_all(
        gather_links(rank,
                     [&](const graph::Part& part, auto add) {
                       for (const auto& edge : graph::withheld_edges(part, rank.data.manifest))
                         add(edge, 0);
                     }),
        graph::Split::train);
  }
  std::ranges::sort(known_, {}, &Known::edge);
}

std::vector<int64_t> KnownLinks::places(std::span<const Query> queries,
                                        std::span<const graph::NodeId> candidates,
                                        std::optional<graph::Split> before) const {
  std::vector<int64_t> found;
  for (size_t at = 0; at < queries.size(); ++at) {
    const auto [time, source, relation] = queries[at];
    const auto end = std::ranges::upper_bound(
        known_, graph::Triple{source, relation, candidates.back()}, {}, &Known::edge);
    for (auto known = std::ranges::lower_bound(
             known_, graph::Triple{source, relation, candidates.front()}, {}, &Known::edge);
         known != end; ++known) {
      const auto place = std::ranges::lower_bound(candidates, known->edge.target);
      if (*place == known->edge.target && (!before || (known->split && known->split < before)))
        found.push_back(static_cast<int64_t>(at * candidates.size()) +
                        (place - candidates.begin()));
    }
  }
  return found;
}

}  // namespace drover::train
