#include "dist-runtime/train/results/listed_nodes.hpp"

#include "catalog/tasks.hpp"
#include "dist-runtime/train/inference/sampled.hpp"
#include "dist-runtime/train/results/key_columns.hpp"
#include "dist-runtime/train/tasks/task.hpp"

namespace drover::train {
namespace {

std::vector<float> fetch_table(const Rank& rank, const std::string& table,
                               std::span<const graph::NodeId> nodes) {
  const graph::ColumnId column = rank.graph.shard.find(table);
  data::RowFetcher fetcher(rank.graph);
  fetcher.start(column, nodes);
  rank.graph.servers.wait();
  std::vector<float> rows;
  for (const float* row : fetcher.rows())
    rows.insert(rows.end(), row, row + rank.graph.shard.column(column).width);
  return rows;
}

std::function<std::span<const float>(ResultRow)> rows_of(std::vector<float> values, size_t width) {
  return [all = std::make_shared<const std::vector<float>>(std::move(values)),
          width](ResultRow row) { return std::span(*all).subspan(row * width, width); };
}

}  // namespace

void ListedOutputs::keep(const Rank& rank, std::span<const float> out) {
  const size_t outputs = rank.train().task.outputs;
  const size_t width = budget::kept_width(rank.train());
  for (; !out.empty(); out = out.subspan(outputs)) {
    kept.resize(kept.size() + width);
    rank.task.keep(out.first(outputs), std::span(kept).last(width));
  }
}

ListedOutputs infer_listed(const Rank& rank, std::span<const graph::NodeId> all,
                           std::span<const graph::NodeId> own, std::span<const graph::Time> times) {
  ListedOutputs outputs;
  const catalog::TrainSpec& train = rank.train();
  if (train.edges) {
    const auto take = [&](graph::Share, Learner::Outputs some) {
      outputs.keep(rank, some.out);
      outputs.hidden.insert(outputs.hidden.end(), some.hidden.begin(), some.hidden.end());
    };
    expect_finished(rank.all_say(ExampleRunner(rank).run_nodes(own, times, take)));
    return outputs;
  }
  const auto take = [&](std::span<const graph::NodeId> nodes, std::span<const float> out) {
    ListedOutputs some;
    some.keep(rank, out);
    write_rows(rank, budget::output_table, nodes, some.kept);
  };
  expect_finished(make_inference(rank, {.listed = all})->run(take));
  outputs.kept = fetch_table(rank, budget::output_table, own);
  if (train.fanout.size() > 1)
    outputs.hidden = fetch_table(rank, budget::hidden_table(train.fanout.size() - 2), own);
  return outputs;
}

void add_listed_predictions(const Rank& rank, std::vector<float> kept, ResultTable& table) {
  rank.task.add_predictions({.outputs = rank.train().task.outputs,
                             .names = read_class_names(rank),
                             .row = rows_of(std::move(kept), budget::kept_width(rank.train()))},
                            table);
}

std::vector<ResultTable> predict_listed_nodes(const Rank& rank, const protocol::PredictSpec& spec) {
  const catalog::TrainSpec& train = rank.train();
  const bool links = catalog::task_kind(train.task).ranks_edges;
  const size_t type =
      links ? graph::list_relations(rank.data.manifest).at(train.task.relation.value_or(0)).source
            : train.task.target;
  const ListedRows all = read_listing(rank, spec.listing.value_or(protocol::Listing()), {type});
  const ListedRows own = all.slice(rank.share_of(all.size()));
  ListedOutputs outputs = infer_listed(rank, all.ends[0], own.ends[0], {});
  const std::vector keys{id_column(rank, "id", type, own.ends[0])};

  std::vector<ResultTable> tables;
  if (spec.predictions) {
    tables.push_back({.name = "predictions", .rows = own.size(), .texts = keys});
    add_listed_predictions(rank, outputs.kept, tables.back());
  }
  if (!spec.embeddings) return tables;
  const bool of_outputs = links || train.fanout.size() == 1;
  const size_t width = of_outputs ? train.task.outputs : train.hidden;
  const auto rows = of_outputs ? rows_of(std::move(outputs.kept), budget::kept_width(train))
                               : rows_of(std::move(outputs.hidden), width);
  tables.push_back({.name = "embeddings",
                    .rows = own.size(),
                    .texts = keys,
                    .numbers = {embedding_columns(rows, width)}});
  return tables;
}

}  // namespace drover::train
