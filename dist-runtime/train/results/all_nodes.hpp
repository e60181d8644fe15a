#pragma once

#include "dist-runtime/train/results/result_files.hpp"

namespace drover::train {

/// The results for all nodes of a type, or of a split. They stay in the hosts' tables, and each
/// part is a piece of the files. All ranks make each call together.
class NodeResults {
 public:
  NodeResults(const Rank& rank, const protocol::PredictSpec& spec);

  /// Runs the model, and returns its metrics.
  catalog::Score run();
  std::vector<ResultTable> tables() const;
  std::vector<ResultPiece> pieces() const;

 private:
  std::function<std::span<const float>(ResultRow)> rows_of(const std::string& table) const;
  /// The id column, preceded by a type column where several node types have outputs.
  std::vector<TextColumn> key_columns() const;
  void measure_ids(TextColumn& ids) const;
  void for_each_node(const graph::Part& part, const ResultPiece::Visit& visit) const;

  const Rank& rank_;
  const protocol::PredictSpec& spec_;
  bool links_;
  std::optional<graph::Split> split_;  ///< Of the nodes.
  std::vector<size_t> types_;          ///< The node types that have results.
};

}  // namespace drover::train
