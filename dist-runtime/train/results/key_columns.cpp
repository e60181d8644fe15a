#include "dist-runtime/train/results/key_columns.hpp"

#include <chrono>

#include "dist-runtime/data/rpc/original_ids.hpp"
#include "dist-runtime/train/tasks/evaluator.hpp"

namespace drover::train {
namespace {

/// NumPy's files need one width on all ranks.
TextColumn text_column(const Rank& rank, const std::string& name, std::vector<std::string> texts) {
  TextColumn column = measured({.name = name, .file = name + "s"}, texts);
  const std::array<size_t, 3> own{column.longest, column.usual, column.has_line_breaks ? 1U : 0U};
  for (const auto& [longest, usual, breaks] :
       gather_all<std::array<size_t, 3>>(rank.collectives, {&own, 1})) {
    column.longest = std::max(column.longest, longest);
    column.usual = std::max(column.usual, usual);
    column.has_line_breaks |= breaks != 0;
  }
  column.value = [texts = std::make_shared<const std::vector<std::string>>(std::move(texts))](
                     ResultRow row, const std::string&) { return (*texts)[row]; };
  return column;
}

std::string iso_time(graph::Time microseconds) {
  const std::chrono::sys_time<std::chrono::microseconds> time{
      std::chrono::microseconds(microseconds)};
  const auto seconds = std::chrono::floor<std::chrono::seconds>(time);
  return seconds == time ? strf("{:%FT%T}Z", seconds) : strf("{:%FT%T}Z", time);
}

}  // namespace

TextColumn id_column(const Rank& rank, const std::string& name, size_t node_type,
                     std::span<const graph::NodeId> nodes) {
  TextColumn column =
      text_column(rank, name, data::fetch_original_ids(rank.graph, node_type, nodes));
  column.integers = rank.data.manifest.node_types[node_type].ids == "integer";
  return column;
}

TextColumn integer_column(const std::string& name, std::vector<int64_t> values) {
  return {.name = name,
          .file = name + "s",
          .value = [values = std::move(values)](
                       ResultRow row, const std::string&) { return std::to_string(values[row]); },
          .integers = true};
}

std::vector<TextColumn> pair_columns(const Rank& rank, const graph::Relation& relation,
                                     const ListedRows& pairs) {
  std::vector columns{id_column(rank, "source", relation.source, pairs.ends[0]),
                      id_column(rank, "target", relation.target, pairs.ends[1])};
  if (rank.all_say(pairs.times.empty())) return columns;
  std::vector<std::string> times(pairs.times.size());
  std::ranges::transform(pairs.times, times.begin(), iso_time);
  columns.push_back(text_column(rank, "time", std::move(times)));
  return columns;
}

}  // namespace drover::train
