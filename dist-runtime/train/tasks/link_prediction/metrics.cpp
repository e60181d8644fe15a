// MRR and hits over the held-out edges, and recall and NDCG over their sources.

#include "dist-runtime/train/tasks/link_prediction/metrics.hpp"

#include <cmath>
#include <numbers>
#include <set>

#include "base/text.hpp"
#include "dist-runtime/train/tasks/link_prediction/ranker.hpp"

namespace drover::train {
namespace {

/// Sums of metrics over some edges or sources.
struct Sums {
  catalog::Metrics of;
  double count = 0;

  void add_means(const std::string& suffix, catalog::Metrics& metrics) const {
    for (const auto& [name, sum] : of) metrics[name + suffix] = sum / count;
  }
};

/// The metrics of one split.
class SplitRanking {
 public:
  SplitRanking(const Rank& rank, const LinkHead& head, graph::Split split)
      : rank_(rank),
        task_(rank.train().task),
        split_(split),
        links_(list_held_out(rank, split)),
        queries_(queries_of(links_)),
        ranker_(rank, head, queries_) {
    const catalog::MetricKind* metric = catalog::find_metric(task_.metric);
    const bool of_sources = metric != nullptr && metric->of_sources;
    if (of_sources || (task_.relation && task_.eval_negatives == 0)) lengths_.insert(10);
    (of_sources ? lengths_ : depths_).insert(catalog::metric_cutoff(task_.metric).value_or(1));
  }

  std::optional<catalog::Metrics> measure(std::string& warning) {
    if (links_.empty()) return catalog::Metrics();
    std::span<const HeldOutLink> rest = links_;
    const auto measure_round = [&](std::span<const Query> queries) {
      size_t count = 0;
      for (const Query& query : queries) {
        while (count < rest.size() && rest[count].query == query) ++count;
      }
      const auto links = std::exchange(rest, rest.subspan(count)).first(count);
      return place(links) && (lengths_.empty() || recommend(queries, links));
    };
    if (!ranker_.for_each_round(measure_round)) return std::nullopt;

    catalog::Metrics metrics;
    edges_.add_means("", metrics);
    sources_.add_means("", metrics);
    const std::vector<graph::NodeType>& types = rank_.data.manifest.node_types;
    for (const auto& [ends, sums] : directions_) {
      if (directions_.size() > 1)
        sums.add_means(catalog::direction_suffix(types[ends.first].name, types[ends.second].name),
                       metrics);
    }
    const double reciprocals = edges_.of["mrr"];
    const bool poor =
        reciprocals < edges_.count && reciprocals <= guessed_ + 2 * std::sqrt(variance_);
    warning =
        poor ? no_better_than("a guess", split_, "mrr", metrics["mrr"], guessed_ / edges_.count)
             : "";
    return metrics;
  }

 private:
  size_t type_of(graph::NodeId node) const { return rank_.graph.book.type_of(node); }

  bool place(std::span<const HeldOutLink> rest) {
    const Key key =
        Key(task_.edge_split.seed, Purpose::negatives).at(static_cast<uint64_t>(split_));
    while (!rest.empty()) {
      const size_t type = type_of(rest[0].target);
      const auto most = rest.first(std::min(Ranker::at_once, rest.size()));
      const std::span links(most.begin(),
                            std::ranges::partition_point(most, [&](const HeldOutLink& link) {
                              return type_of(link.target) == type;
                            }));
      const auto places = ranker_.place(links, key.at(rest.size()));
      if (!places) return false;
      for (size_t at = 0; at < links.size(); ++at) {
        for (Sums* sums : {&edges_, &directions_[{type_of(links[at].query.source), type}]}) {
          ++sums->count;
          sums->of["mrr"] += 1 / (*places)[at];
          for (const int depth : depths_)
            sums->of[strf("hits@{}", depth)] += (*places)[at] <= depth ? 1 : 0;
        }
      }
      const uint32_t nodes = rank_.graph.book.nodes_of(type);
      const double among =
          task_.eval_negatives > 0 ? std::min<uint32_t>(task_.eval_negatives + 1, nodes) : nodes;
      const auto count = static_cast<double>(links.size());
      guessed_ += count * (std::log(among + 0.5) + std::numbers::egamma) / among;
      variance_ += count * std::numbers::pi * std::numbers::pi / 6 / among;
      rest = rest.subspan(links.size());
    }
    return true;
  }

  bool recommend(std::span<const Query> rest, std::span<const HeldOutLink> links) {
    while (!rest.empty()) {
      const auto queries = rest.first(std::min(Ranker::at_once, rest.size()));
      const auto lists = ranker_.recommend(queries, *lengths_.rbegin(), split_);
      if (!lists) return false;
      for (size_t at = 0; at < queries.size(); ++at) {
        std::set<graph::NodeId> wanted;
        for (const HeldOutLink& link :
             std::ranges::equal_range(links, queries[at], {}, &HeldOutLink::query))
          wanted.insert(link.target);
        score_list((*lists)[at], wanted);
      }
      rest = rest.subspan(queries.size());
    }
    return true;
  }

  void score_list(std::span<const Recommendation> list, const std::set<graph::NodeId>& wanted) {
    ++sources_.count;
    for (const size_t length : lengths_) {
      double hits = 0;
      double gain = 0;
      double ideal = 0;
      for (size_t at = 0; at < std::min(length, std::max(list.size(), wanted.size())); ++at) {
        const double discount = 1 / std::log2(static_cast<double>(at + 2));
        const bool hit = at < list.size() && wanted.contains(list[at].target);
        hits += hit ? 1 : 0;
        gain += hit ? discount : 0;
        ideal += at < wanted.size() ? discount : 0;
      }
      sources_.of[strf("recall@{}", length)] += hits / static_cast<double>(wanted.size());
      sources_.of[strf("ndcg@{}", length)] += gain / ideal;
    }
  }

  const Rank& rank_;
  const catalog::TaskSpec& task_;
  graph::Split split_;
  std::vector<HeldOutLink> links_;
  std::vector<Query> queries_;
  Ranker ranker_;
  std::set<int> depths_{1, 3, 10};  ///< The cutoffs of hits.
  std::set<int> lengths_;           ///< The cutoffs of recall and NDCG.
  Sums edges_;
  Sums sources_;
  std::map<std::pair<size_t, size_t>, Sums> directions_;  ///< By the two ends' node types.
  // The sum of the reciprocal ranks if those were random, and its variance.
  double guessed_ = 0;
  double variance_ = 0;
};

class LinkEvaluator final : public Evaluator {
 public:
  LinkEvaluator(const Rank& rank, const LinkHead& head, std::span<const graph::Split> splits)
      : rank_(rank), head_(head), splits_(splits) {}

  bool takes_nodes() const override { return !Ranker::runs_model(rank_); }

  void take(std::span<const graph::NodeId> nodes, std::span<const float> out) override {
    write_rows(rank_, budget::output_table, nodes, out);
  }

  std::optional<SplitMetrics> finalize() override {
    SplitMetrics found;
    if (rank_.predicts_on_another_graph() && takes_nodes()) return found;
    for (const auto& [split, metrics] :
         {std::pair(graph::Split::valid, &found.valid), {graph::Split::test, &found.test}}) {
      if (!is_evaluated(split, splits_)) continue;
      const auto measured = SplitRanking(rank_, head_, split).measure(found.warning);
      if (!measured) return std::nullopt;
      *metrics = *measured;
    }
    return found;
  }

 private:
  const Rank& rank_;
  const LinkHead& head_;
  std::span<const graph::Split> splits_;
};

}  // namespace

std::unique_ptr<Evaluator> make_link_evaluator(const Rank& rank, const LinkHead& head,
                                               std::span<const graph::Split> splits) {
  return std::make_unique<LinkEvaluator>(rank, head, splits);
}

}  // namespace drover::train
