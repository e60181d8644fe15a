#include "dist-runtime/train/results/all_nodes.hpp"

#include <numeric>

#include "catalog/tasks.hpp"
#include "dist-runtime/train/inference/evaluation.hpp"
#include "dist-runtime/train/results/listed_nodes.hpp"
#include "dist-runtime/train/results/result_table.hpp"
#include "dist-runtime/train/tasks/task.hpp"

namespace drover::train {

NodeResults::NodeResults(const Rank& rank, const protocol::PredictSpec& spec)
    : rank_(rank),
      spec_(spec),
      links_(catalog::task_kind(rank.train().task).ranks_edges),
      split_(links_ ? std::nullopt : graph::find_split(spec.split)),
      types_(links_ ? rank.data.manifest.node_types.size() : 1) {
  std::iota(types_.begin(), types_.end(), rank.train().task.target);
}

catalog::Score NodeResults::run() {
  const auto keep = [&](std::span<const graph::NodeId> nodes, std::span<const float> out) {
    ListedOutputs outputs;
    outputs.keep(rank_, out);
    write_rows(rank_, budget::output_table, nodes, outputs.kept);
  };
  return evaluate_prediction(rank_, spec_, keep);
}

std::function<std::span<const float>(ResultRow)> NodeResults::rows_of(
    const std::string& table) const {
  return [&shard = rank_.data.shard, column = rank_.graph.shard.find(table)](ResultRow row) {
    return shard.writable_row(column, static_cast<graph::NodeId>(row));
  };
}

std::vector<TextColumn> NodeResults::key_columns() const {
  TextColumn ids{.name = "id",
                 .file = "ids",
                 .value = [](ResultRow, const std::string& id) { return id; },
                 .integers = true};
  std::vector<std::string> names;
  for (const size_t type : types_) {
    names.push_back(rank_.data.manifest.node_types[type].name);
    ids.integers &= rank_.data.manifest.node_types[type].ids == "integer";
  }
  if (spec_.npy && !ids.integers) measure_ids(ids);
  if (names.size() == 1) return {ids};
  const auto type_of = [this, names](ResultRow row, const std::string&) {
    return names[rank_.graph.book.type_of(static_cast<graph::NodeId>(row))];
  };
  return {measured({.name = "type", .file = "types", .value = type_of}, names), ids};
}

void NodeResults::measure_ids(TextColumn& ids) const {
  std::array<int64_t, 2> sums{};  // The characters, and the ids.
  for (const ResultPiece& piece : pieces()) {
    piece.for_each([&](ResultRow, const std::string& id) {
      const size_t length = to_characters(id).size();
      ids.longest = std::max(ids.longest, length);
      sums[0] += static_cast<int64_t>(length);
      ++sums[1];
    });
  }
  rank_.collectives.sum(sums, protocol::Activity::reducing_evaluation);
  ids.usual = sums[0] / std::max<int64_t>(sums[1], 1);
  ids.longest = std::ranges::max(gather_all<size_t>(rank_.collectives, {&ids.longest, 1}));
}

std::vector<ResultTable> NodeResults::tables() const {
  const catalog::TrainSpec& train = rank_.train();
  const std::vector<TextColumn> keys = key_columns();
  std::vector<ResultTable> tables;
  if (spec_.predictions) {
    tables.push_back({.name = "predictions", .texts = keys});
    rank_.task.add_predictions({.outputs = train.task.outputs,
                                .names = read_class_names(rank_),
                                .row = rows_of(budget::output_table)},
                               tables.back());
  }
  if (!spec_.embeddings) return tables;
  const size_t layers = train.fanout.size();
  tables.push_back(
      {.name = "embeddings",
       .texts = keys,
       .numbers = {
           links_ || layers == 1
               ? embedding_columns(rows_of(budget::output_table), train.task.outputs)
               : embedding_columns(rows_of(budget::hidden_table(layers - 2)), train.hidden)}});
  return tables;
}

void NodeResults::for_each_node(const graph::Part& part, const ResultPiece::Visit& visit) const {
  for (const size_t type : types_) {
    const graph::NodeRange all = part.nodes_of(type);
    const auto some = split_ ? part.split(*split_, type) : std::span<const graph::NodeId>();
    for (uint32_t at = 0; at < (split_ ? some.size() : all.size()); ++at) {
      const uint32_t node = split_ ? index(some[at]) : all.begin + at;
      visit(node, part.original_id(type, node - all.begin));
      if (at % 1024 == 0) rank_.progress.beat();
    }
  }
}

std::vector<ResultPiece> NodeResults::pieces() const {
  std::vector<ResultPiece> pieces;
  for (const graph::Part& part : rank_.graph.shard.parts()) {
    if (!rank_.session.owns(part)) continue;
    uint64_t rows = 0;
    for (const size_t type : types_)
      rows += split_ ? part.split(*split_, type).size() : part.nodes_of(type).size();
    pieces.push_back(
        {part.number(), rows, std::bind_front(&NodeResults::for_each_node, this, std::cref(part))});
  }
  return pieces;
}

}  // namespace drover::train
