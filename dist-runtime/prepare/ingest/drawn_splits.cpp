#include "dist-runtime/prepare/ingest/drawn_splits.hpp"

#include <cmath>
#include <numeric>

#include "base/error.hpp"
#include "base/random.hpp"
#include "base/text.hpp"
#include "dist-runtime/prepare/formats/dates.hpp"
#include "dist-runtime/prepare/ingest/external_sort.hpp"

namespace drover::prepare {
namespace {

using graph::Split;
using graph::Time;

/// How many of `count` rows are in the splits up to and including this one.
uint64_t rows_through(std::span<const double> shares, size_t split, uint64_t count) {
  const double share = std::reduce(shares.begin(), shares.begin() + static_cast<int>(split) + 1);
  return std::llround(std::min(share, 1.0) * static_cast<double>(count));
}

/// For each split, the least key that is beyond it.
template <class SortKey>
std::optional<Split> split_of(const std::array<SortKey, 3>& ends, const SortKey& key) {
  const auto split = std::ranges::upper_bound(ends, key) - ends.begin();
  return split < 3 ? std::optional(static_cast<Split>(split)) : std::nullopt;
}

/// Finds where to cut a sequence of keys so that equal ones stay together.
class Cuts {
 public:
  Cuts(const Workspace& workspace, uint64_t room) : keys_(workspace, room) {}

  void add(int64_t key) {
    keys_.add(key);
    ++count_;
  }

  /// For each split, the least key that is beyond it.
  std::array<int64_t, 3> choose(std::span<const double> shares) && {
    std::array<int64_t, 3> ends{INT64_MAX, INT64_MAX, INT64_MAX};
    std::array<uint64_t, 3> wanted{};
    std::array<uint64_t, 3> misses{};
    for (size_t split = 0; split < 3; ++split) {
      wanted.at(split) = rows_through(shares, split, count_);
      misses.at(split) = count_ - wanted.at(split);
    }
    uint64_t rank = 0;
    int64_t last = 0;
    std::move(keys_).drain([&](int64_t key, auto /*payload*/) {
      for (size_t split = 0; split < 3 && (rank == 0 || key != last); ++split) {
        const uint64_t miss = std::max(rank, wanted.at(split)) - std::min(rank, wanted.at(split));
        if (miss >= misses.at(split)) continue;
        misses.at(split) = miss;
        ends.at(split) = key;
      }
      last = key;
      ++rank;
    });
    return ends;
  }

 private:
  ExternalSort<int64_t> keys_;
  uint64_t count_ = 0;
};

bool has_edge_label(const graph::EdgeType& type, EdgeValues values) {
  if (type.labels.empty()) return false;
  if (type.labels[0].kind == "class") return std::bit_cast<int32_t>(values.labels[0]) >= 0;
  return !std::ranges::all_of(values.labels,
                              [](uint32_t bits) { return std::isnan(std::bit_cast<float>(bits)); });
}

/// Which nodes and edges get a split: those with labels, or if there are none, those with times.
class SplitScope {
 public:
  explicit SplitScope(const InputGraph& graph) : graph_(graph) {
    for (const InputNodes& nodes : graph.nodes) labelled_ |= !nodes.type.labels.empty();
    for (const graph::EdgeType& type : graph.edge_types) labelled_ |= !type.labels.empty();
  }

  bool is_labelled() const { return labelled_; }
  bool covers(const graph::EdgeType& type) const {
    return labelled_ ? !type.labels.empty() : type.timed;
  }
  bool covers_edges() const {
    return std::ranges::any_of(graph_.edge_types, [&](const auto& type) { return covers(type); });
  }
  bool covers(const EdgeRow& row, EdgeValues values) const {
    const graph::EdgeType& type = graph_.edge_types[row.edge.tag.type()];
    return labelled_ ? has_edge_label(type, values) : type.timed;
  }

 private:
  const InputGraph& graph_;
  bool labelled_ = false;
};

void draw_edge_splits(InputGraph& graph, std::span<const double> shares, Key key, uint64_t room,
                      const Workspace& workspace) {
  const SplitScope scope(graph);
  if (!scope.covers_edges()) return;
  std::vector<std::array<const InputNodes*, 2>> ends_of;
  ends_of.reserve(graph.edge_types.size());
  for (const graph::EdgeType& type : graph.edge_types) {
    ends_of.push_back(
        {&graph.nodes[graph.node_type(type.source)], &graph.nodes[graph.node_type(type.target)]});
  }
  // An edge that is listed twice, or both ways, is one example, and so is in one split.
  const auto draw = [&](const EdgeRow& row) {
    const auto [sources, targets] = ends_of[row.edge.tag.type()];
    const auto [least, most] =
        std::minmax({sources->id_hash(row.edge.source), targets->id_hash(row.edge.target)});
    return static_cast<int64_t>(key.at(least).at(most).at(row.time).bits() >> 2);
  };
  Cuts cuts(workspace, room);
  graph.for_each_edge_row(workspace, "splitting edges", [&](const EdgeRow& row, EdgeValues values) {
    if (scope.covers(row, values)) cuts.add(draw(row));
  });
  const auto ends = std::move(cuts).choose(shares);
  graph.change_edge_rows(workspace, "splitting edges", [&](EdgeRow& row, EdgeValues values) {
    row.split = scope.covers(row, values) ? split_of(ends, draw(row)) : std::nullopt;
  });
}

void split_each_source(InputGraph& graph, std::span<const double> shares, uint64_t room,
                       const Workspace& workspace) {
  struct Event {
    uint32_t type;
    uint32_t source;
    Time time;
    uint64_t row;

    auto operator<=>(const Event&) const = default;
  };
  const SplitScope scope(graph);
  ExternalSort<Event> events(workspace, room / 2);
  uint64_t number = 0;
  graph.for_each_edge_row(workspace, "splitting edges", [&](const EdgeRow& row, EdgeValues values) {
    if (scope.covers(row, values))
      events.add({row.edge.tag.type(), row.edge.source, row.time, number});
    ++number;
  });

  // A row's number, and in the low two bits its split, or 3 for none.
  ExternalSort<uint64_t> verdicts(workspace, room / 2);
  std::vector<Event> own;
  const auto deal = [&] {
    size_t at = 0;
    for (size_t split = 0; split < 4; ++split) {
      const uint64_t end = split < 3 ? rows_through(shares, split, own.size()) : own.size();
      for (; at < end; ++at) verdicts.add(own[at].row << 2 | split);
    }
    own.clear();
  };
  std::move(events).drain([&](const Event& event, auto /*payload*/) {
    if (!own.empty() && (own[0].type != event.type || own[0].source != event.source)) deal();
    own.push_back(event);
  });
  deal();

  Spill<uint8_t> splits(workspace);
  std::move(verdicts).drain(
      [&](uint64_t verdict, auto /*payload*/) { splits.push_back(verdict & 3); });
  Spill<uint8_t>::Reader reader(splits);
  graph.change_edge_rows(workspace, "splitting edges", [&](EdgeRow& row, EdgeValues values) {
    const uint8_t split = scope.covers(row, values) ? reader.take(1)[0] : 3;
    row.split = split < 3 ? std::optional(static_cast<Split>(split)) : std::nullopt;
  });
}

/// The node types that are split by time. Refuses labels that have no times.
std::vector<InputNodes*> timed_node_types(InputGraph& graph, const SplitScope& scope) {
  const auto refuse = [](const std::string& type) {
    fail(
        "--split-by-time: {} has labels and no times; add `time = \"COLUMN\"` to its description, "
        "or use --split-ratios",
        in_quotes(type));
  };
  for (const graph::EdgeType& type : graph.edge_types) {
    if (!type.labels.empty() && !type.timed) refuse(type.name);
  }
  std::vector<InputNodes*> types;
  for (InputNodes& nodes : graph.nodes) {
    const bool labelled = !nodes.type.labels.empty();
    if (labelled && nodes.times.empty()) refuse(nodes.type.name);
    if (labelled || (!scope.is_labelled() && !scope.covers_edges() && !nodes.times.empty()))
      types.push_back(&nodes);
  }
  if (types.empty() && !scope.covers_edges()) {
    fail(
        "--split-by-time: no node or edge has a time; a TOML description names their column, and "
        "`drover describe` proposes one");
  }
  return types;
}

void report_cuts(const std::array<Time, 3>& ends, std::span<const double> shares, Time first,
                 Workspace& workspace) {
  std::vector<std::string> periods;
  for (const Split split : graph::all_splits) {
    const auto at = static_cast<size_t>(split);
    const Time begin = at == 0 ? first : ends.at(at - 1);
    if (begin < ends.at(at)) {
      periods.push_back(strf("{} from {}", name(split), format_date(begin)));
    } else if (shares[at] > 0) {
      fail(
          "--split-by-time leaves the {} split empty, since rows with equal times stay together; "
          "give it a larger share, or use --split-ratios",
          name(split));
    }
  }
  workspace.note("split", strf("by time: {} (UTC)", listed(periods)));
}

}  // namespace

void draw_splits(InputGraph& graph, std::span<const double> shares, int seed, uint64_t room,
                 const Workspace& workspace) {
  const Key key(seed, Purpose::shuffle);
  const bool labelled = SplitScope(graph).is_labelled();
  for (InputNodes& nodes : graph.nodes) {
    std::vector<std::pair<uint64_t, uint32_t>> drawn;  // A random number, and the node.
    for (uint32_t node = 0; node < nodes.ids.size(); ++node) {
      if (!labelled || nodes.has_label(node))
        drawn.emplace_back(key.at(nodes.id_hash(node)).bits(), node);
    }
    std::ranges::sort(drawn);
    uint64_t dealt = 0;
    for (const Split split : graph::all_splits) {
      for (; dealt < rows_through(shares, static_cast<size_t>(split), drawn.size()); ++dealt)
        nodes.splits[drawn[dealt].second] = split;
    }
  }
  draw_edge_splits(graph, shares, key, room, workspace);
}

void split_by_time(InputGraph& graph, std::span<const double> shares, bool per_source,
                   uint64_t room, Workspace& workspace) {
  const SplitScope scope(graph);
  const std::vector<InputNodes*> node_types = timed_node_types(graph, scope);
  if (per_source) {
    if (!scope.covers_edges())
      fail("--split-per-source splits edges, and this graph's examples are nodes; leave it out");
    split_each_source(graph, shares, room, workspace);
    workspace.note("split", "by time, for each source's edges apart");
    if (node_types.empty()) return;
  }
  const auto for_each_node = [&](auto visit) {
    for (InputNodes* nodes : node_types) {
      for (uint32_t node = 0; node < nodes->ids.size(); ++node) {
        if (nodes->times[node] != graph::timeless &&
            (!scope.is_labelled() || nodes->has_label(node)))
          visit(nodes->times[node], nodes->splits[node]);
      }
    }
  };
  // All types share the cuts, or one's training would come after another's test.
  Cuts cuts(workspace, room);
  Time first = graph::end_of_time;
  const auto count = [&](Time time) {
    cuts.add(time);
    first = std::min(first, time);
  };
  for_each_node([&](Time time, auto& /*split*/) { count(time); });
  const bool with_edges = !per_source && scope.covers_edges();
  if (with_edges) {
    graph.for_each_edge_row(workspace, "splitting edges",
                            [&](const EdgeRow& row, EdgeValues values) {
                              if (scope.covers(row, values)) count(row.time);
                            });
  }
  const auto ends = std::move(cuts).choose(shares);
  report_cuts(ends, shares, first, workspace);
  for_each_node([&](Time time, std::optional<Split>& split) { split = split_of(ends, time); });
  if (!with_edges) return;
  graph.change_edge_rows(workspace, "splitting edges", [&](EdgeRow& row, EdgeValues values) {
    row.split = scope.covers(row, values) ? split_of(ends, row.time) : std::nullopt;
  });
}

std::optional<Time> settle_splits(InputGraph& graph, Workspace& workspace) {
  Time latest = graph::timeless;
  Time last_trained = graph::timeless;
  for (const InputNodes& nodes : graph.nodes) {
    for (size_t node = 0; node < nodes.times.size(); ++node) {
      latest = std::max(latest, nodes.times[node]);
      if (nodes.splits[node] == Split::train)
        last_trained = std::max(last_trained, nodes.times[node]);
    }
  }
  std::array<Time, 3> last{graph::timeless, graph::timeless, graph::timeless};  // By Split.
  if (std::ranges::any_of(graph.edge_types, has_examples)) {
    graph.change_edge_rows(workspace, "splitting edges", [&](EdgeRow& row, EdgeValues values) {
      const graph::EdgeType& type = graph.edge_types[row.edge.tag.type()];
      if (!type.labels.empty() && !has_edge_label(type, values)) row.split.reset();
      latest = std::max(latest, row.time);
      if (!row.split) return;
      graph.has_training_examples |= row.split == Split::train;
      Time& own = last.at(static_cast<size_t>(*row.split));
      own = std::max(own, row.time);
    });
  }
  if (latest == graph::timeless) return std::nullopt;
  const auto after = [](Time time) {
    return time == graph::timeless ? std::nullopt : std::optional(time + 1);
  };
  graph.visible_from = {graph::timeless, after(last[0]).value_or(graph::timeless),
                        after(std::max(last[0], last[1])).value_or(graph::timeless)};
  for (size_t split = 0; split < last.size(); ++split) {
    if (last.at(split) != graph::timeless) latest = std::max(latest, graph.visible_from.at(split));
  }
  graph.timeline = {.column = graph::time_column,
                    .ticks_per_second = ticks_per_second,
                    .latest = latest,
                    .training_end = after(last[0])};
  return after(std::max(last_trained, last[0]));
}

}  // namespace drover::prepare
