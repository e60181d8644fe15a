// Filtered ranking of held-out edges. Every rank goes through all of them, and counts the
// candidates among its own share of the nodes, so no candidate's row leaves its host.

#include "dist-runtime/train/tasks/link_prediction/metrics.hpp"

#include <cmath>
#include <numbers>
#include <set>

#include "base/text.hpp"
#include "dist-runtime/data/kernels/row_kernels.hpp"
#include "dist-runtime/graph/edge_split.hpp"

namespace drover::train {
namespace {

/// This decides which edges share sampled candidates, so it must not depend on the hosts.
constexpr size_t edges_at_once = 1024;
constexpr size_t candidates_at_once = 2048;

auto question(const graph::Triple& edge) {
  return std::pair(edge.source, edge.relation);
}

class LinkEvaluator final : public Evaluator {
 public:
  LinkEvaluator(const Rank& rank, const LinkHead& head, std::span<const graph::Split> splits)
      : rank_(rank),
        head_(head),
        task_(rank.train().task),
        splits_(splits),
        column_(rank.graph.shard.find(budget::output_table)),
        fetcher_(rank.graph) {
    const Range ranks = rank.info.host().ranks;
    const graph::NodeRange host = rank.graph.shard.nodes();
    const graph::Share share =
        graph::share_of(host.size(), rank.number() - ranks.begin, ranks.size());
    own_.begin = static_cast<uint32_t>(host.begin + share.first);
    own_.end = static_cast<uint32_t>(own_.begin + share.count);
  }

  void take(std::span<const graph::NodeId> nodes, std::span<const float> out) override {
    for (size_t at = 0; at < nodes.size(); ++at) {
      std::ranges::copy(out.subspan(at * task_.outputs, task_.outputs),
                        rank_.data.shard.writable_row(column_, nodes[at]).begin());
    }
  }

  std::optional<SplitMetrics> finalize() override {
    if (rank_.info.job.predict && !rank_.info.job.predict->own_graph) return SplitMetrics{};
    const std::vector<graph::Triple> valid = list(graph::Split::valid);
    const std::vector<graph::Triple> test = list(graph::Split::test);
    find_known(valid, test);
    const auto of_valid = evaluate_split(graph::Split::valid, valid);
    const auto of_test = of_valid ? evaluate_split(graph::Split::test, test) : std::nullopt;
    if (!of_valid || !of_test) return std::nullopt;
    return SplitMetrics{.valid = *of_valid, .test = *of_test, .warning = warning_};
  }

 private:
  size_t target_type(const graph::Triple& edge) const {
    return rank_.graph.book.type_of(edge.target);
  }

  /// The split's edges, in order of their targets' types.
  std::vector<graph::Triple> list(graph::Split split) const {
    std::vector<graph::Triple> own;
    for (const graph::Part& part : rank_.graph.shard.parts()) {
      if (!rank_.session.owns(part)) continue;
      std::ranges::copy(graph::held_out_edges(part, rank_.data.manifest, task_.edge_split, split),
                        std::back_inserter(own));
      rank_.progress.beat();
    }
    std::vector<graph::Triple> all = gather_all<graph::Triple>(rank_.group, own);
    std::ranges::sort(
        all, {}, [&](const graph::Triple& edge) { return std::pair(target_type(edge), edge); });
    return all;
  }

  /// Finds the edges of any split that answer a held-out edge's query with one of this rank's
  /// nodes.
  void find_known(std::span<const graph::Triple> valid, std::span<const graph::Triple> test) {
    std::vector<std::pair<graph::NodeId, uint32_t>> questions;
    for (const auto edges : {valid, test}) {
      for (const graph::Triple& edge : edges) {
        questions.push_back(question(edge));
        if (own_.contains(edge.target)) known_.push_back(edge);
      }
    }
    std::ranges::sort(questions);
    std::vector<graph::Triple> withheld;
    for (const graph::Part& part : rank_.graph.shard.parts()) {
      if (rank_.session.owns(part))
        std::ranges::copy(graph::withheld_edges(part, rank_.data.manifest),
                          std::back_inserter(withheld));
    }
    std::ranges::copy_if(gather_all<graph::Triple>(rank_.group, withheld),
                         std::back_inserter(known_),
                         [&](const graph::Triple& edge) { return own_.contains(edge.target); });
    for (uint32_t node = own_.begin; node < own_.end; ++node) {
      const graph::Part& part = rank_.graph.shard.part_of(graph::NodeId{node});
      const graph::EdgeLists& edges = part.messages();
      const size_t row = node - part.nodes().begin;
      for (uint64_t at = edges.offsets[row]; at < edges.offsets[row + 1]; ++at) {
        const graph::Triple edge{edges.sources[at], edges.relation(at), graph::NodeId{node}};
        if (std::ranges::binary_search(questions, question(edge))) known_.push_back(edge);
      }
      if (node % 4096 == 0) rank_.progress.beat();
    }
    std::ranges::sort(known_);
  }

  /// This rank's share of the candidates, in ascending order.
  std::vector<graph::NodeId> list_candidates(size_t type, Key key) const {
    const data::PartitionBook& book = rank_.graph.book;
    const uint32_t all = book.nodes_of(type);
    std::vector<graph::NodeId> nodes;
    if (task_.eval_negatives > 0 && std::cmp_less(task_.eval_negatives, all)) {
      for (int draw = 0; draw < task_.eval_negatives; ++draw) {
        const graph::NodeId node =
            book.nth_of(type, static_cast<uint32_t>(permuted(draw, all, key)));
        if (own_.contains(node)) nodes.push_back(node);
      }
      std::ranges::sort(nodes);
      return nodes;
    }
    for (const graph::Part& part : rank_.graph.shard.parts()) {
      const graph::NodeRange range = part.nodes_of(type);
      for (uint32_t node = std::max(range.begin, own_.begin); node < std::min(range.end, own_.end);
           ++node) {
        nodes.push_back(graph::NodeId{node});
      }
    }
    return nodes;
  }

  std::span<float> fetch(std::span<const graph::NodeId> nodes, Buffer<float>& rows) {
    fetcher_.start(column_, nodes);
    rank_.graph.servers.wait();
    rows.resize(nodes.size() * task_.outputs);
    data::row_kernels().copy_rows(fetcher_.rows(), false, task_.outputs, rows.data());
    return rows;
  }

  /// Counts the candidates that score above each edge's target, and then those that tie with it.
  void count_candidates(std::span<const graph::Triple> edges,
                        std::span<const graph::NodeId> candidates, std::span<int64_t> counts) {
    std::vector<graph::NodeId> ends(2 * edges.size());
    std::vector<int32_t> relations(edges.size());
    for (size_t at = 0; at < edges.size(); ++at) {
      ends[at] = edges[at].source;
      ends[edges.size() + at] = edges[at].target;
      relations[at] = static_cast<int32_t>(edges[at].relation);
    }
    const std::span<float> rows = fetch(ends, end_rows_);
    std::vector<int64_t> known;
    for (size_t first = 0; first < candidates.size(); first += candidates_at_once) {
      const auto some =
          candidates.subspan(first, std::min(candidates_at_once, candidates.size() - first));
      known.clear();
      for (size_t at = 0; at < edges.size(); ++at) {
        const auto [source, relation, target] = edges[at];
        const auto end =
            std::ranges::upper_bound(known_, graph::Triple{source, relation, some.back()});
        for (auto edge =
                 std::ranges::lower_bound(known_, graph::Triple{source, relation, some.front()});
             edge != end; ++edge) {
          const auto found = std::ranges::lower_bound(some, edge->target);
          if (*found == edge->target)
            known.push_back(static_cast<int64_t>(at * some.size()) + (found - some.begin()));
        }
      }
      head_.rank({.sources = rows.first(rows.size() / 2),
                  .relations = relations,
                  .targets = rows.last(rows.size() / 2),
                  .candidates = fetch(some, candidate_rows_),
                  .known = known},
                 device_of(rank_.info.self.gpu), counts);
      rank_.progress.beat();
    }
  }

  std::optional<catalog::Metrics> evaluate_split(graph::Split split,
                                                 std::span<const graph::Triple> all) {
    if (all.empty() || !is_evaluated(split, splits_)) return catalog::Metrics();
    std::set depths{1, 3, 10};
    depths.insert(catalog::metric_cutoff(task_.metric).value_or(1));
    double reciprocals = 0;
    double guessed = 0;  // The same sum for random ranks, and its variance.
    double variance = 0;
    std::map<int, double> hits;
    const Key key = Key(task_.edge_split.seed, Purpose::negatives).at(static_cast<uint64_t>(split));
    for (std::span rest = all; !rest.empty();) {
      const size_t type = target_type(rest[0]);
      const auto most = rest.first(std::min(edges_at_once, rest.size()));
      const std::span edges(most.begin(),
                            std::ranges::partition_point(most, [&](const graph::Triple& edge) {
                              return target_type(edge) == type;
                            }));
      std::vector<int64_t> counts(2 * edges.size() + 1);  // The last counts the ranks that stop.
      count_candidates(edges, list_candidates(type, key.at(rest.size())),
                       std::span(counts).first(2 * edges.size()));
      counts.back() = rank_.session.channel().stop_requested() ? 1 : 0;
      rank_.group.sum(counts, protocol::Activity::reducing_evaluation);
      if (counts.back() > 0) return std::nullopt;
      for (size_t at = 0; at < edges.size(); ++at) {
        const double place =
            1 + static_cast<double>(2 * counts[at] + counts[edges.size() + at]) / 2;
        reciprocals += 1 / place;
        for (const int depth : depths) hits[depth] += place <= depth ? 1 : 0;
      }
      const uint32_t nodes = rank_.graph.book.nodes_of(type);
      const double places =
          task_.eval_negatives > 0 ? std::min<uint32_t>(task_.eval_negatives + 1, nodes) : nodes;
      guessed += static_cast<double>(edges.size()) *
                 (std::log(places + 0.5) + std::numbers::egamma) / places;
      variance +=
          static_cast<double>(edges.size()) * std::numbers::pi * std::numbers::pi / 6 / places;
      rest = rest.subspan(edges.size());
    }
    const auto count = static_cast<double>(all.size());
    const bool poor = reciprocals < count && reciprocals <= guessed + 2 * std::sqrt(variance);
    warning_ =
        poor ? no_better_than("a guess", split, "mrr", reciprocals / count, guessed / count) : "";
    catalog::Metrics metrics{{"mrr", reciprocals / count}};
    for (const auto& [depth, sum] : hits) metrics[strf("hits@{}", depth)] = sum / count;
    return metrics;
  }

  const Rank& rank_;
  const LinkHead& head_;
  const catalog::TaskSpec& task_;
  std::span<const graph::Split> splits_;
  graph::ColumnId column_;
  data::RowFetcher fetcher_;
  graph::NodeRange own_;
  std::vector<graph::Triple> known_;
  std::string warning_;  ///< The warning for the last split that has edges.
  Buffer<float> end_rows_;
  Buffer<float> candidate_rows_;
};

}  // namespace

std::unique_ptr<Evaluator> make_link_evaluator(const Rank& rank, const LinkHead& head,
                                               std::span<const graph::Split> splits) {
  return std::make_unique<LinkEvaluator>(rank, head, splits);
}

}  // namespace drover::train
