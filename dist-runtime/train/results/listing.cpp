#include "dist-runtime/train/results/listing.hpp"

#include <unordered_map>

#include "base/text.hpp"
#include "dist-runtime/graph/listed_ids.hpp"
#include "protocol/fault.hpp"

namespace drover::train {
namespace {

/// Each id's node plus 1, or 0 if the graph has none. Each rank looks through its own parts' ids.
std::vector<uint32_t> find_nodes(const Rank& rank, size_t type,
                                 std::span<const std::string_view> ids) {
  std::unordered_map<std::string_view, uint32_t> numbers;
  for (const std::string_view id : ids) numbers[id] = 0;
  for (const graph::Part& part : rank.graph.shard.parts()) {
    const graph::NodeRange nodes =
        rank.session.owns(part) ? part.nodes_of(type) : graph::NodeRange();
    part.for_each_id(type, nodes.size(), [&](uint32_t row, std::string_view id) {
      if (const auto found = numbers.find(id); found != numbers.end())
        found->second = nodes.begin + row + 1;
      if (row % 65536 == 0) rank.progress.beat();
    });
  }
  std::vector<uint32_t> found;
  found.reserve(ids.size());
  for (const std::string_view id : ids) found.push_back(numbers[id]);
  rank.collectives.bitwise_or(
      {reinterpret_cast<uint8_t*>(found.data()), found.size() * sizeof(uint32_t)},
      protocol::Activity::reducing_evaluation);
  return found;
}

}  // namespace

ListedRows ListedRows::slice(graph::Share share) const {
  const auto some = [&]<class Value>(const std::vector<Value>& all) {
    if (all.empty()) return all;
    const auto run = std::span(all).subspan(share.first, share.count);
    return std::vector<Value>(run.begin(), run.end());
  };
  return {.ends = {some(ends[0]), some(ends[1])}, .times = some(times), .lines = some(lines)};
}

std::vector<graph::NodeId> ListedRows::all_ends() const {
  std::vector<graph::NodeId> all = ends[0];
  all.insert(all.end(), ends[1].begin(), ends[1].end());
  return all;
}

std::vector<graph::Time> ListedRows::times_of_ends() const {
  std::vector<graph::Time> all = times;
  if (!ends[1].empty()) all.insert(all.end(), times.begin(), times.end());
  return all;
}

ListedRows read_listing(const Rank& rank, const protocol::Listing& listing,
                        std::initializer_list<size_t> node_types) {
  std::string bytes;
  for (int piece = 0; bytes.size() < listing.bytes; ++piece)
    bytes += rank.session.key_values().get(strf("{}{}", protocol::Listing::key_prefix, piece));
  ListedRows rows;
  std::array<std::vector<std::string_view>, 2> ids;
  for (std::string_view rest = bytes; const auto row = graph::ListedIds::take(rest);) {
    rows.lines.push_back(row->line);
    if (row->time != graph::timeless) rows.times.push_back(row->time);
    for (size_t end = 0; end < node_types.size(); ++end) ids.at(end).push_back(row->ids.at(end));
  }
  for (size_t end = 0; const size_t type : node_types) {
    const std::vector<uint32_t> found = find_nodes(rank, type, ids.at(end));
    if (const auto unknown = std::ranges::find(found, 0U); unknown != found.end()) {
      const size_t row = unknown - found.begin();
      throw protocol::Fault(
          protocol::Cause::bad_data,
          strf("{}:{}: the graph has no {} {}; {} of the file's {} an unknown id", listing.file,
               rows.lines[row], rank.data.manifest.node_types[type].name,
               in_quotes(ids.at(end)[row]), format_count(std::ranges::count(found, 0U)),
               counted(found.size(), "row") +
                   (std::ranges::count(found, 0U) == 1 ? " has" : " have")),
          "partition the graph again with the new rows and --like, or leave those ids out");
    }
    for (const uint32_t number : found) rows.ends.at(end).push_back(graph::NodeId{number - 1});
    ++end;
  }
  return rows;
}

}  // namespace drover::train
