#include "dist-runtime/train/results/listed_edges.hpp"

#include <map>

#include "catalog/inputs.hpp"
#include "dist-runtime/train/inference/sampled.hpp"
#include "dist-runtime/train/results/key_columns.hpp"
#include "dist-runtime/train/results/listed_nodes.hpp"
#include "dist-runtime/train/tasks/evaluator.hpp"
#include "protocol/fault.hpp"

namespace drover::train {
namespace {

/// Where a listed pair is among the stored examples.
struct StoredPair {
  uint64_t row = 0;
  graph::Time time = 0;
  uint64_t position = 0;
  size_t split = 0;  ///< In splits_and_rest.
};

/// For each pair, its stored edge of that time, or else its latest.
std::vector<std::optional<StoredPair>> find_stored(const Rank& rank, uint32_t type,
                                                   const ListedRows& pairs) {
  using graph::array::ExampleField;
  std::multimap<std::array<graph::NodeId, 2>, uint64_t> rows;
  for (uint64_t row = 0; row < pairs.size(); ++row)
    rows.insert({{pairs.ends[0][row], pairs.ends[1][row]}, row});
  std::vector<StoredPair> own;
  for (size_t number = 0; const std::optional<graph::Split> split : graph::splits_and_rest) {
    const data::EdgeTable table(rank.graph, type, split);
    for (const graph::Part& part : rank.graph.shard.parts()) {
      if (!rank.session.owns(part)) continue;
      const auto ends = part.array<std::array<graph::NodeId, 2>>(
          graph::array::examples(type, split, ExampleField::ends), ElementType::u32);
      const auto times = part.array<graph::Time>(
          graph::array::examples(type, split, ExampleField::times), ElementType::i64);
      for (uint64_t at = 0; at < ends.size(); ++at) {
        const graph::Time time = times.empty() ? 0 : times[at];
        for (auto [row, end] = rows.equal_range(ends[at]); row != end; ++row) {
          if (pairs.times.empty() || times.empty() || pairs.times[row->second] == time)
            own.push_back({row->second, time, table.share_of(part.number()).first + at, number});
        }
        if (at % 65536 == 0) rank.progress.beat();
      }
    }
    ++number;
  }
  std::vector<std::optional<StoredPair>> found(pairs.size());
  for (const StoredPair& stored : gather_all<StoredPair>(rank.collectives, own)) {
    std::optional<StoredPair>& best = found[stored.row];
    if (!best || stored.time > best->time) best = stored;
  }
  return found;
}

/// A decoder that takes an edge's own features finds those in the graph.
data::EdgeRows fetch_stored(const Rank& rank, uint32_t type, const std::string& file,
                            const ListedRows& pairs) {
  const std::vector<std::optional<StoredPair>> found = find_stored(rank, type, pairs);
  const graph::Share own = rank.share_of(pairs.size());
  std::array<std::vector<uint64_t>, 4> positions;
  std::vector<StoredPair> wanted;
  for (size_t row = 0; const std::optional<StoredPair>& stored : found) {
    if (!stored) {
      throw protocol::Fault(
          protocol::Cause::bad_data,
          strf("{}:{}: the graph has no such edge, and the model takes an edge's own features",
               file, pairs.lines[row]),
          "partition the graph again with the new rows and --like");
    }
    if (row++ - own.first >= own.count) continue;
    wanted.push_back(*stored);
    positions.at(stored->split).push_back(stored->position);
  }
  std::array<data::EdgeRows, 4> fetched;
  for (size_t number = 0; const std::optional<graph::Split> split : graph::splits_and_rest) {
    std::ranges::sort(positions.at(number));
    fetched.at(number) = data::EdgeTable(rank.graph, type, split).fetch(positions.at(number));
    ++number;
  }
  data::EdgeRows rows;
  for (const StoredPair& stored : wanted) {
    const std::vector<uint64_t>& sorted = positions.at(stored.split);
    rows.append(fetched.at(stored.split),
                std::ranges::lower_bound(sorted, stored.position) - sorted.begin());
  }
  return rows;
}

data::EdgeRows read_pairs(const Rank& rank, uint32_t type, const protocol::Listing& listing) {
  const graph::Relation relation = graph::list_relations(rank.data.manifest).at(type);
  const ListedRows pairs = read_listing(rank, listing, {relation.source, relation.target});
  if (!catalog::own_features(rank.data.manifest.edge_types[type]).empty())
    return fetch_stored(rank, type, listing.file, pairs);
  const ListedRows own = pairs.slice(rank.share_of(pairs.size()));
  data::EdgeRows rows{.times = own.times};
  for (size_t at = 0; at < own.size(); ++at)
    rows.ends.push_back({own.ends[0][at], own.ends[1][at]});
  return rows;
}

}  // namespace

ResultTable predict_edges(const Rank& rank, const protocol::PredictSpec& spec) {
  const uint32_t type = rank.train().task.relation.value_or(0);
  ExampleRunner runner(rank);
  ListedRows done;
  std::vector<int64_t> ids;
  ListedOutputs outputs;
  bool going = true;
  const auto run = [&](const data::EdgeRows& rows) {
    for (const auto& [source, target] : rows.ends) {
      done.ends[0].push_back(source);
      done.ends[1].push_back(target);
    }
    done.times.insert(done.times.end(), rows.times.begin(), rows.times.end());
    ids.insert(ids.end(), rows.ids.begin(), rows.ids.end());
    return going = going && runner.run_edges(rows, [&](graph::Share, Learner::Outputs some) {
      outputs.keep(rank, some.out);
    });
  };
  if (spec.listing) run(read_pairs(rank, type, *spec.listing));
  for (const std::optional<graph::Split> split : graph::splits_and_rest) {
    if (spec.listing || (!spec.split.empty() && split != graph::find_split(spec.split))) continue;
    const data::EdgeTable table(rank.graph, type, split);
    table.for_each(rank.share_of(table.count()), run);
  }
  expect_finished(rank.all_say(going));

  ResultTable table{
      .name = "predictions",
      .rows = done.size(),
      .texts = pair_columns(rank, graph::list_relations(rank.data.manifest).at(type), done)};
  if (!spec.listing)
    table.texts.insert(table.texts.begin(), integer_column("edge_id", std::move(ids)));
  add_listed_predictions(rank, std::move(outputs.kept), table);
  return table;
}

}  // namespace drover::train
