#include "dist-runtime/data/sampling/neighbours.hpp"

#include <utility>

#include "base/error.hpp"
#include "dist-runtime/data/sampling/positions.hpp"
#include "dist-runtime/kernels/row_kernels.hpp"

namespace drover::data {
namespace {

/// Where a node's edges start in its array of sources, followed by where they end.
struct Location {
  const uint64_t* offsets;
  const graph::NodeId* sources;
  const uint16_t* relations;  ///< Null if there is only one relation.
};

Location locate(const graph::Shard& shard, const Cache* cache, graph::NodeId node) {
  if (cache != nullptr && !shard.nodes().contains(node))
    return {cache->offsets(node), cache->sources(), cache->relations()};
  const graph::Part& part = shard.part_of(node);
  const graph::EdgeLists& edges = part.messages();
  return {&edges.offsets[index(node) - part.nodes().begin], edges.sources.data(),
          edges.relations.empty() ? nullptr : edges.relations.data()};
}

/// The positions, in ascending order, of a node's edges from these sources.
void find_positions(Location edges, std::span<const ExcludedEdge> left_out,
                    std::vector<uint32_t>& positions) {
  positions.clear();
  const uint64_t last = edges.offsets[1];
  for (uint64_t begin = edges.offsets[0], end = last; begin < last && !left_out.empty();
       begin = end) {
    if (const uint16_t* relations = edges.relations) {
      end = std::upper_bound(relations + begin, relations + last, relations[begin]) - relations;
    }
    for (const ExcludedEdge& one : left_out) {
      for (const graph::NodeId& source :
           std::ranges::equal_range(edges.sources + begin, edges.sources + end, one.source)) {
        positions.push_back(static_cast<uint32_t>(&source - edges.sources - edges.offsets[0]));
      }
    }
  }
  std::ranges::sort(positions);
  positions.erase(std::ranges::unique(positions).begin(), positions.end());
}

void sample_in_detail(const graph::Shard& shard, const Cache* cache,
                      std::span<const graph::NodeId> nodes, SampleOptions how, size_t max_words,
                      Buffer<uint32_t>& out, std::span<const ExcludedEdge> left_out) {
  constexpr size_t lookahead = 16;
  const size_t words_each = how.detail == SampleDetail::relations ? 2 : 1;
  std::vector<uint64_t> taken;
  std::vector<uint32_t> skipped;
  for (size_t at = 0; at < nodes.size(); ++at) {
    if (at + lookahead < nodes.size())
      __builtin_prefetch(locate(shard, cache, nodes[at + lookahead]).offsets);
    if (at + lookahead / 2 < nodes.size() && how.detail != SampleDetail::degree) {
      const Location next = locate(shard, cache, nodes[at + lookahead / 2]);
      const uint64_t degree = next.offsets[1] - next.offsets[0];
      kernels::prefetch(next.sources + next.offsets[0], degree * sizeof(graph::NodeId));
      if (next.relations != nullptr)
        kernels::prefetch(next.relations + next.offsets[0], degree * sizeof(uint16_t));
    }
    const Location edges = locate(shard, cache, nodes[at]);
    size_t own = 0;
    while (own < left_out.size() && std::cmp_equal(left_out[own].place, at)) ++own;
    find_positions(edges, left_out.first(own), skipped);
    left_out = left_out.subspan(own);
    const auto degree = static_cast<uint32_t>(edges.offsets[1] - edges.offsets[0] - skipped.size());
    if (how.detail == SampleDetail::degree) {
      out.push_back(1);
      out.push_back(degree);
      continue;
    }
    const uint32_t count = std::min(degree, static_cast<uint32_t>(how.fanout));
    if (out.size() + 1 + words_each * count > max_words)
      fail("the sampled neighbourhoods are too large");
    out.push_back(static_cast<uint32_t>(words_each * count));
    out.resize(out.size() + words_each * count);
    const auto words = std::span(out).last(words_each * count);
    const auto picks = words.first(count);
    if (count < degree) {
      pick_positions(degree, count, how.key.at(index(nodes[at])), taken, picks.data());
      if (words_each == 2 || !skipped.empty()) std::ranges::sort(picks);
    }
    for (uint32_t pick = 0, passed = 0; pick < count; ++pick) {
      const uint32_t position = count < degree ? picks[pick] : pick;
      while (passed < skipped.size() && skipped[passed] <= position + passed) ++passed;
      const uint64_t edge = edges.offsets[0] + position + passed;
      picks[pick] = index(edges.sources[edge]);
      if (words_each == 2)
        words[count + pick] = edges.relations != nullptr ? edges.relations[edge] : 0;
    }
  }
}

void append_degrees(const graph::Shard& shard, const Cache* cache,
                    std::span<const graph::NodeId> nodes, Buffer<uint32_t>& out) {
  out.resize(out.size() + 2 * nodes.size());
  uint32_t* cursor = out.data() + out.size() - 2 * nodes.size();
  std::array<const uint64_t*, 64> group{};
  for (; !nodes.empty(); nodes = nodes.subspan(std::min(group.size(), nodes.size()))) {
    const auto members = std::span(group).first(std::min(group.size(), nodes.size()));
    for (size_t at = 0; at < members.size(); ++at)
      __builtin_prefetch(members[at] = locate(shard, cache, nodes[at]).offsets);
    for (const uint64_t* offsets : members) {
      *cursor++ = 1;
      *cursor++ = static_cast<uint32_t>(offsets[1] - offsets[0]);
    }
  }
}

}  // namespace

// The work is nearly all waiting for memory, so it is done in three passes, each of which requests
// what the next one will read.
void sample_neighbours(const graph::Shard& shard, const Cache* cache,
                       std::span<const graph::NodeId> nodes, SampleOptions how, size_t max_words,
                       Buffer<uint32_t>& out, std::span<const ExcludedEdge> left_out) {
  out.clear();
  size_t detailed =
      left_out.empty() ? 0 : std::min(nodes.size(), static_cast<size_t>(left_out.back().place) + 1);
  if (how.detail == SampleDetail::relations) detailed = nodes.size();
  sample_in_detail(shard, cache, nodes.first(detailed), how, max_words, out, left_out);
  nodes = nodes.subspan(detailed);
  if (how.detail == SampleDetail::degree) return append_degrees(shard, cache, nodes, out);

  constexpr size_t group = 32;
  const auto most = static_cast<uint32_t>(how.fanout);  // -1 becomes "no limit".
  std::array<std::span<const graph::NodeId>, group> lists;
  std::array<Location, group> next{};
  std::vector<uint64_t> taken;

  for (size_t first = 0; first < nodes.size(); first += group) {
    const auto members = nodes.subspan(first, std::min(group, nodes.size() - first));
    const auto locate_from = [&](size_t begin) {
      for (size_t at = begin; at < std::min(begin + group, nodes.size()); ++at) {
        next[at - begin] = locate(shard, cache, nodes[at]);
        __builtin_prefetch(next[at - begin].offsets);
      }
    };
    if (first == 0) locate_from(0);
    size_t words = 0;
    for (size_t at = 0; at < members.size(); ++at) {
      lists[at] = {next[at].sources + next[at].offsets[0], next[at].sources + next[at].offsets[1]};
      words += 1 + std::min<size_t>(lists[at].size(), most);
    }
    locate_from(first + group);
    if (out.size() + words > max_words) fail("the sampled neighbourhoods are too large");
    out.resize(out.size() + words);
    uint32_t* const start = out.data() + out.size() - words;

    uint32_t* cursor = start;
    for (size_t at = 0; at < members.size(); ++at) {
      const auto degree = static_cast<uint32_t>(lists[at].size());
      const uint32_t count = *cursor++ = std::min(degree, most);
      if (count < degree) {
        pick_positions(degree, count, how.key.at(index(members[at])), taken, cursor);
        for (uint32_t pick = 0; pick < count; ++pick) __builtin_prefetch(&lists[at][cursor[pick]]);
      } else {
        kernels::prefetch(lists[at].data(), lists[at].size_bytes());
      }
      cursor += count;
    }

    cursor = start;
    for (const std::span<const graph::NodeId> list : std::span(lists).first(members.size())) {
      const uint32_t count = *cursor++;
      const bool all = count == list.size();
      for (uint32_t pick = 0; pick < count; ++pick) {
        cursor[pick] = index(list[all ? pick : cursor[pick]]);
      }
      cursor += count;
    }
  }
}

}  // namespace drover::data
