#include "dist-runtime/data/loaders/edges.hpp"

#include <algorithm>
#include <numeric>

#include "base/error.hpp"
#include "dist-runtime/data/sampling/positions.hpp"

namespace drover::data {
namespace {

constexpr size_t words_for(size_t bytes) {
  return (bytes + sizeof(uint64_t) - 1) / sizeof(uint64_t);
}

template <class Element>
std::span<const Element> take(std::span<const uint64_t>& words, size_t count) {
  const size_t size = words_for(count * sizeof(Element));
  if (size > words.size()) fail("the sampled edges are cut short");
  return {reinterpret_cast<const Element*>(std::exchange(words, words.subspan(size)).data()),
          count};
}

template <class Element>
Element* writable(std::span<const Element> array) {
  return const_cast<Element*>(array.data());
}

}  // namespace

PickedEdges::PickedEdges(std::span<const uint64_t> words, size_t nodes,
                         std::span<const size_t> row_bytes)
    : counts(take<uint32_t>(words, nodes)) {
  const size_t edges = std::accumulate(counts.begin(), counts.end(), size_t{0});
  sources = take<graph::NodeId>(words, edges);
  ids = take<int64_t>(words, edges);
  for (const size_t bytes : row_bytes) columns.push_back(take<std::byte>(words, edges * bytes));
}

std::vector<size_t> edge_row_bytes(const graph::Manifest& manifest, size_t relation,
                                   std::span<const uint32_t> columns) {
  if (relation >= manifest.relations()) fail("there is no relation {}", relation);
  std::vector<size_t> bytes;
  for (const uint32_t column : columns) {
    if (relation >= manifest.edge_types.size() ||
        column >= manifest.edge_types[relation].columns.size())
      fail("relation {} has no column {}", relation, column);
    bytes.push_back(manifest.edge_types[relation].columns[column].row_bytes());
  }
  return bytes;
}

EdgePicker::EdgePicker(const graph::Manifest& manifest, const graph::Shard& shard,
                       const Cache* cache)
    : manifest_(manifest), shard_(shard), cache_(cache) {
  uint64_t first_id =
      shard.parts().empty() ? 0 : manifest.messages({.begin = 0, .end = shard.parts()[0].number()});
  for (const graph::Part& part : shard.parts()) {
    const graph::EdgeLists& edges = part.messages();
    parts_.push_back({.offsets = edges.offsets.data(),
                      .sources = edges.sources.data(),
                      .relations = edges.relations.empty() ? nullptr : edges.relations.data(),
                      .ids = part.array<uint32_t>(graph::array::edge_ids, ElementType::u32).data(),
                      .first_id = std::exchange(first_id, first_id + edges.count())});
  }
  if (cache == nullptr) return;
  cached_.fill(
      {.sources = cache->sources(), .relations = cache->relations(), .ids = cache->edge_ids()});
  cached_[1].first_id = shard.message_count();
}

void EdgePicker::find_ranges(const SampleEdges& call) {
  const auto locate = [&](graph::NodeId node) -> std::pair<const Lists*, const uint64_t*> {
    if (!shard_.nodes().contains(node))
      return {&cached_[index(node) < shard_.nodes().begin ? 0 : 1], cache_->offsets(node)};
    const graph::Part& part = shard_.part_of(node);
    const Lists& lists = parts_[&part - shard_.parts().data()];
    return {&lists, lists.offsets + (index(node) - part.nodes().begin)};
  };
  constexpr size_t lookahead = 16;
  ranges_.resize(call.nodes.size());
  for (size_t at = 0; at < call.nodes.size(); ++at) {
    if (at + lookahead < call.nodes.size())
      __builtin_prefetch(locate(call.nodes[at + lookahead]).second);
    const auto [lists, offsets] = locate(call.nodes[at]);
    uint64_t begin = offsets[0];
    uint64_t end = offsets[1];
    if (const uint16_t* relations = lists->relations) {
      const auto [first, last] =
          std::equal_range(relations + begin, relations + end, call.options.relation);
      begin = first - relations;
      end = last - relations;
    }
    ranges_[at] = {lists, begin, static_cast<uint32_t>(end - begin)};
  }
}

void EdgePicker::pick(const SampleEdges& call, size_t most_bytes, Buffer<uint64_t>& out) {
  const std::vector<size_t> row_bytes =
      edge_row_bytes(manifest_, call.options.relation, call.columns);
  find_ranges(call);
  const bool replace = call.options.replace != 0 && call.options.fanout >= 0;
  const auto fanout = static_cast<uint32_t>(call.options.fanout);  // -1 becomes "no limit".
  out.assign(words_for(ranges_.size() * sizeof(uint32_t)), 0);
  auto* counts = reinterpret_cast<uint32_t*>(out.data());
  size_t edges = 0;
  for (const Range& range : ranges_)
    edges += * counts++ = replace && range.size > 0 ? fanout : std::min(range.size, fanout);
  size_t words = out.size() + words_for(edges * sizeof(uint32_t)) + edges;
  for (const size_t bytes : row_bytes) words += words_for(edges * bytes);
  if (edges > INT32_MAX || words > most_bytes / sizeof(uint64_t))
    fail("the sampled neighbourhoods are too large");
  out.resize(words);
  const PickedEdges picked(out, ranges_.size(), row_bytes);
  if (edges % 2 == 1) writable(picked.sources)[edges] = {};  // The padding goes on the wire too.

  // The work is nearly all waiting for memory, so each group's is requested before it is read.
  constexpr size_t group = 32;
  picks_.resize(edges);
  graph::NodeId* sources = writable(picked.sources);
  int64_t* ids = writable(picked.ids);
  uint32_t* ahead = picks_.data();
  const uint32_t* behind = ahead;
  for (size_t first = 0; first < ranges_.size(); first += group) {
    const size_t last = std::min(first + group, ranges_.size());
    for (size_t at = first; at < last; ++at) {
      const auto [lists, begin, size] = ranges_[at];
      const uint32_t count = picked.counts[at];
      const Key key = call.options.key.at(index(call.nodes[at]));
      if (replace) {
        for (uint32_t pick = 0; pick < count; ++pick)
          ahead[pick] = static_cast<uint32_t>(key.at(pick).below(size));
      } else if (count < size) {
        pick_positions(size, count, key, taken_, ahead);
      } else {
        std::iota(ahead, ahead + count, 0U);
      }
      // Picks are mostly in a few lines of memory, and then it is cheaper to ask for those.
      const bool is_dense = size <= 8 * count;
      for (uint32_t step = 0; step < (is_dense ? size / 16 + 2 : count) && count > 0; ++step) {
        const uint64_t edge = begin + (is_dense ? std::min(16 * step, size - 1) : ahead[step]);
        __builtin_prefetch(lists->sources + edge);
        if (lists->ids != nullptr) __builtin_prefetch(lists->ids + edge);
      }
      ahead += count;
    }
    for (size_t at = first; at < last; ++at) {
      const Lists lists = *ranges_[at].lists;
      const uint64_t begin = ranges_[at].begin;
      for (const uint32_t pick :
           std::span(std::exchange(behind, behind + picked.counts[at]), picked.counts[at])) {
        *sources++ = lists.sources[begin + pick];
        *ids++ = static_cast<int64_t>(lists.ids != nullptr ? lists.ids[begin + pick]
                                                           : lists.first_id + begin + pick);
      }
    }
  }
  gather_columns(call, picked);
}

void EdgePicker::gather_columns(const SampleEdges& call, const PickedEdges& picked) const {
  for (size_t wanted = 0; wanted < call.columns.size(); ++wanted) {
    const graph::ColumnSpec& column =
        manifest_.edge_types[call.options.relation].columns[call.columns[wanted]];
    const size_t bytes = column.row_bytes();
    std::vector<std::pair<const std::byte*, std::span<const uint32_t>>>
        stored;  // By part: values, and rows.
    for (const graph::Part& part : shard_.parts())
      stored.emplace_back(part.bytes(column.array).data(),
                          part.array<uint32_t>(graph::array::edge_rows, ElementType::u32));
    std::byte* out = writable(picked.columns[wanted]);
    const uint32_t* pick = picks_.data();
    for (size_t at = 0; at < ranges_.size(); ++at) {
      const auto [values, rows] = stored[ranges_[at].lists - parts_.data()];
      for (uint32_t left = picked.counts[at]; left > 0; --left) {
        const uint64_t position = ranges_[at].begin + *pick++;
        out = std::copy_n(values + (rows.empty() ? position : rows[position]) * bytes, bytes, out);
      }
    }
    std::fill_n(out, -picked.columns[wanted].size() % sizeof(uint64_t), std::byte{0});
  }
}

}  // namespace drover::data
