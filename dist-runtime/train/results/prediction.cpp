#include "dist-runtime/train/results/prediction.hpp"

#include "dist-runtime/client/outgoing.hpp"
#include "dist-runtime/train/inference/evaluation.hpp"
#include "dist-runtime/train/results/all_nodes.hpp"
#include "dist-runtime/train/results/listed_edges.hpp"
#include "dist-runtime/train/results/listed_nodes.hpp"
#include "dist-runtime/train/tasks/task.hpp"

namespace drover::train {
namespace {

/// The tables of a request whose rows are a list, of which each rank has a share. None if the
/// request is for all nodes of a type, or of a split.
std::vector<ResultTable> list_results(const Rank& rank, const protocol::PredictSpec& spec) {
  const protocol::Waiting evaluating(rank.progress, protocol::Activity::evaluating);
  if (auto table = rank.task.answer(rank, spec)) return {std::move(*table)};
  if (rank.train().task.of_edges) return {predict_edges(rank, spec)};
  return spec.listing ? predict_listed_nodes(rank, spec) : std::vector<ResultTable>();
}

void write_prediction(const Rank& rank, const protocol::PredictSpec& spec,
                      protocol::Finished& finished) {
  std::vector<ResultTable> tables = list_results(rank, spec);
  NodeResults nodes(rank, spec);
  std::vector<ResultPiece> pieces;
  if (tables.empty()) {
    finished.best = nodes.run();
    tables = nodes.tables();
    pieces = nodes.pieces();
  } else {
    if (!spec.listing && (spec.top == 0 || !spec.split.empty()))
      finished.best = evaluate_prediction(rank, spec);
    pieces.push_back(
        {rank.number(), tables[0].rows, [rows = tables[0].rows](const ResultPiece::Visit& visit) {
           for (ResultRow row = 0; row < rows; ++row) visit(row, {});
         }});
  }
  rank.progress.set({.activity = protocol::Activity::saving});
  write_results(rank, spec, tables, pieces, finished);
}

}  // namespace

std::optional<protocol::Finished> predict(const Rank& rank, const protocol::PredictSpec& spec,
                                          std::vector<std::string> warnings) {
  protocol::Finished finished{.warnings = std::move(warnings)};
  try {
    write_prediction(rank, spec, finished);
  } catch (const PredictionStopped&) {
    return std::nullopt;
  }
  if (rank.number() > 0) finished.warnings.clear();
  rank.progress.set({.activity = protocol::Activity::finished});
  if (spec.shard_directory.empty())
    client::move_to_outgoing(finished.files, rank.info.self.outgoing_path);
  return finished;
}

}  // namespace drover::train
