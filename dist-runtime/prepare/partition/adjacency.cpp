#include "dist-runtime/prepare/partition/adjacency.hpp"

#include <bit>
#include <numeric>

#include "base/error.hpp"
#include "base/text.hpp"

namespace drover::prepare {
namespace {

/// An edge between InputIds.
using Arc = Edge;

/// A run of more than this is slower to sort than to spill first, since it misses every cache.
constexpr uint64_t fast_run_bytes = 64 * mib;
constexpr uint64_t most_runs = 256;

graph::EdgeType reverse_of(const graph::EdgeType& type) {
  if (type.source == type.target) return type;
  const std::string name = type.name.starts_with("rev_") ? type.name.substr(4) : "rev_" + type.name;
  graph::EdgeType reverse = type;
  reverse.name = name;
  std::swap(reverse.source, reverse.target);
  reverse.labels.clear();
  return reverse;
}

bool has_attributes(const graph::EdgeType& type) {
  return !type.columns.empty() || has_examples(type);
}

size_t find_type(std::span<const graph::EdgeType> types, const graph::EdgeType& wanted) {
  return static_cast<size_t>(std::ranges::find(types, wanted) - types.begin());
}

/// Entry is a source, or a source in the high bits and a tag in the low.
template <class Entry>
class Sorter {
 public:
  Sorter(const InputGraph& graph, Directions directions, const Workspace& workspace)
      : graph_(graph),
        inverses_(directions == Directions::with_inverses),
        both_(directions != Directions::as_given && !inverses_),
        workspace_(workspace),
        types_(arc_types(graph, directions)),
        sorted_(workspace) {}

  Adjacency sort(uint64_t room) && {
    std::vector<uint64_t>& ends = sorted_.offsets;
    ends.resize(graph_.node_count() + 1);
    for_each_arc("counting edges", [&](Arc arc) { ++ends[arc.target]; });
    std::inclusive_scan(ends.begin(), ends.end(), ends.begin());

    const uint64_t wanted = std::max(fast_run_bytes / sizeof(Entry), ends.back() / most_runs);
    const std::vector<uint32_t> bounds = cut_into_runs(std::min(room / sizeof(Entry), wanted));
    if (bounds.size() == 2) {
      sort_run(0, bounds[1], [&](auto place) { for_each_arc("sorting edges", place); });
    } else {
      sort_in_runs(bounds);
    }
    ends.back() = sorted_.sources.size();
    return std::move(sorted_);
  }

 private:
  static constexpr bool tagged = sizeof(Entry) > sizeof(graph::InputId);
  static constexpr int tag_bits = tagged ? 32 : 0;

  template <class Visit>
  void for_each_arc(std::string_view doing, Visit visit) const {
    graph_.edges.for_each(
        [&](const Edge& edge) {
          const ArcType& type = types_[edge.tag.type()];
          const Arc arc{edge.source + type.source, edge.target + type.target, edge.tag};
          visit(arc);
          if (!inverses_ && (!both_ || arc.source == arc.target)) return;
          visit(Arc{arc.target, arc.source, edge.tag.with_type(type.reverse)});
        },
        [&](uint64_t done) { workspace_.progress(doing, done, graph_.edges.size()); });
  }

  /// The first node of each run of at most `entries`, and then the end. A run has a node at least.
  std::vector<uint32_t> cut_into_runs(uint64_t entries) const {
    const auto ends = std::span(sorted_.offsets).first(sorted_.nodes());
    std::vector<uint32_t> bounds{0};
    while (bounds.back() < ends.size()) {
      const uint64_t begin = bounds.back() == 0 ? 0 : ends[bounds.back() - 1];
      const auto end = std::ranges::upper_bound(ends, begin + entries) - ends.begin();
      bounds.push_back(std::max(static_cast<uint32_t>(end), bounds.back() + 1));
    }
    return bounds;
  }

  void sort_in_runs(std::span<const uint32_t> bounds) {
    std::vector<std::unique_ptr<Spill<Arc>>> runs;
    for (size_t run = 1; run < bounds.size(); ++run) {
      runs.push_back(std::make_unique<Spill<Arc>>(workspace_));
    }
    // A search among the bounds would mispredict for every edge.
    constexpr int stretch = 8;
    std::vector<uint32_t> run_near((sorted_.nodes() >> stretch) + 1);
    for (uint32_t at = 0, run = 0; at < run_near.size(); run_near[at++] = run) {
      while (run + 2 < bounds.size() && bounds[run + 1] <= at << stretch) ++run;
    }
    for_each_arc("spilling edges", [&](Arc arc) {
      uint32_t run = run_near[arc.target >> stretch];
      while (bounds[run + 1] <= arc.target) ++run;
      runs[run]->push_back(arc);
    });
    for (size_t run = 0; run < runs.size(); ++run) {
      sort_run(bounds[run], bounds[run + 1], [&](auto place) {
        runs[run]->for_each(
            place, [&](uint64_t) { workspace_.progress("sorting edges", run, runs.size()); });
      });
      runs[run].reset();
    }
  }

  /// `feed` calls its argument with each arc that ends in the nodes `first` up to `last`.
  template <class Feed>
  void sort_run(uint32_t first, uint32_t last, Feed feed) {
    std::vector<uint64_t>& offsets = sorted_.offsets;
    const uint64_t base = std::exchange(arcs_before_, offsets[last - 1]);
    entries_.clear();
    entries_.reserve(arcs_before_ - base);  // Growing would double it.
    entries_.resize(arcs_before_ - base);
    // Each node's list is filled from its end, which leaves its offset at its start.
    feed([&](Arc arc) {
      entries_[--offsets[arc.target] - base] =
          Entry{arc.source} << tag_bits | (tagged ? arc.tag.bits : 0);
    });
    for (uint32_t node = first; node < last; ++node) {
      const uint64_t end = node + 1 == last ? arcs_before_ : offsets[node + 1];
      const auto list = std::span(entries_).subspan(offsets[node] - base, end - offsets[node]);
      offsets[node] = sorted_.sources.size();
      std::ranges::sort(list);
      keep(node, list);
    }
  }

  void keep(uint32_t node, std::span<const Entry> list) {
    for (size_t at = 0; at < list.size(); ++at) {
      const auto source = static_cast<uint32_t>(list[at] >> tag_bits);
      if (at > 0 && list[at] == list[at - 1]) {
        if (!both_ || source <= node) ++sorted_.repeats;
        const auto tag = std::bit_cast<EdgeTag>(static_cast<uint32_t>(tagged ? list[at] : 0));
        if (both_ && !(types_[tag.type()].keeps_repeats && tag.carries_messages())) continue;
      }
      if (source == node) ++sorted_.loops;
      if (source != node && (at == 0 || list[at - 1] >> tag_bits != source)) ++sorted_.pairs;
      sorted_.sources.push_back(graph::InputId{source});
      if constexpr (tagged)
        sorted_.tags.push_back(std::bit_cast<EdgeTag>(static_cast<uint32_t>(list[at])));
    }
  }

  const InputGraph& graph_;
  bool inverses_;
  bool both_;
  const Workspace& workspace_;
  std::vector<ArcType> types_;
  Adjacency sorted_;
  std::vector<Entry> entries_;
  uint64_t arcs_before_ = 0;
};

}  // namespace

void add_reverse_types(std::vector<graph::EdgeType>& types) {
  for (size_t type = 0, given = types.size(); type < given; ++type) {
    if (types[type].source == types[type].target) continue;
    const graph::EdgeType reverse = reverse_of(types[type]);
    if (find_type(types, reverse) == types.size()) {
      types.push_back(reverse);
    } else if (has_attributes(types[type])) {
      fail(
          "--undirected would add {} as the reverse of {}, and there is such a relation; leave out "
          "the one or the other",
          in_quotes(reverse.name), in_quotes(types[type].name));
    }
  }
}

std::vector<ArcType> arc_types(const InputGraph& graph, Directions directions) {
  std::vector<ArcType> types;
  for (const graph::EdgeType& type : graph.edge_types) {
    const bool mirrored = type.source == type.target || directions != Directions::both;
    const size_t reverse = mirrored ? types.size() : find_type(graph.edge_types, reverse_of(type));
    types.push_back(
        {.source = graph.nodes[graph.node_type(type.source)].first,
         .target = graph.nodes[graph.node_type(type.target)].first,
         .reverse =
             reverse + (directions == Directions::with_inverses ? graph.edge_types.size() : 0),
         .keeps_repeats = directions != Directions::both_untagged &&
                          (directions != Directions::both || has_attributes(type))});
  }
  return types;
}

Adjacency build_adjacency(const InputGraph& graph, Directions directions, uint64_t room,
                          const Workspace& workspace) {
  if (directions != Directions::both_untagged &&
      (graph.edge_types.size() > 1 || graph.has_edge_splits ||
       directions == Directions::with_inverses)) {
    return Sorter<uint64_t>(graph, directions, workspace).sort(room);
  }
  return Sorter<uint32_t>(graph, directions, workspace).sort(room);
}

}  // namespace drover::prepare
