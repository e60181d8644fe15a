#include "dist-runtime/prepare/partition/leaks.hpp"

#include <algorithm>
#include <map>

#include "base/format.hpp"
#include "base/text.hpp"
#include "dist-runtime/prepare/partition/adjacency.hpp"

namespace drover::prepare {
namespace {

/// The share of a relation's edges that must coincide with another's. Akrami et al. (2020) found
/// the leaks of FB15k and WN18 at this value.
constexpr double mirror_share = 0.8;
/// The threshold for reverses that are spread over several relations, as "father"'s are over "son"
/// and "daughter". It is higher, since in a dense graph most edges have some reverse.
constexpr double spread_share = 0.98;

/// Calls `visit` with each ordered pair of nodes that an edge joins, and the distinct tags of all
/// edges between them. Those that go the other way have their inverse's type.
template <class Visit>
void for_each_pair(const Adjacency& edges, const Workspace& workspace, Visit visit) {
  Spill<EdgeTag>::Reader reader(edges.tags);
  std::vector<EdgeTag> own;
  edges.for_each(workspace, "looking for leaks",
                 [&](uint32_t target, std::span<const graph::InputId> sources) {
                   const auto tags = reader.take(sources.size());
                   for (size_t begin = 0, end = 0; begin < sources.size(); begin = end) {
                     for (own.clear(); end < sources.size() && sources[end] == sources[begin];
                          ++end) {
                       if (own.empty() || own.back().bits != tags[end].bits)
                         own.push_back(tags[end]);
                     }
                     visit(index(sources[begin]), target, std::span<const EdgeTag>(own));
                   }
                 });
}

/// Which relations, and inverses, say what another does.
class Mirrors {
 public:
  Mirrors(std::span<const graph::EdgeType> types, bool undirected)
      : types_(types), undirected_(undirected), sizes_(types.size()), reversed_(types.size()) {}

  void count(std::span<const EdgeTag> tags) {
    splits_.clear();
    for (const EdgeTag tag : tags) splits_[tag.type()] = tag.split();  // The last is the latest.
    for (const auto& [type, split] : splits_) {
      if (type >= types_.size()) break;
      sizes_[type].add(split);
      if (splits_.rbegin()->first >= types_.size()) ++reversed_[type];
      for (const auto& [other, unused] : splits_) {
        if (other != type) shared_[{type, other}].add(split);
      }
    }
  }

  // In these, `other` may be an inverse's type.

  /// Whether the graph would store an edge of the other as one of this type.
  bool stores_alike(size_t type, size_t other) const {
    if (other == type) return true;
    if (!undirected_ || other < types_.size()) return false;
    return types_[type].source == types_[type].target ? other == type + types_.size()
                                                      : named_as_reverse(type, other);
  }

  bool gives_away(size_t type, size_t other) const {
    if (stores_alike(type, other) || named_as_reverse(type, other)) return true;
    const bool reversed = other >= types_.size();
    const auto shared = shared_.find({type, other});
    if (shared == shared_.end()) return false;
    const auto most = [](uint64_t part, uint64_t whole) {
      return static_cast<double>(part) >= mirror_share * static_cast<double>(whole);
    };
    const Count& size = sizes_[type];
    const bool of_ours = most(shared->second.all, size.all) ||
                         (size.held_out >= 10 && most(shared->second.held_out, size.held_out));
    const bool of_theirs = most(shared->second.all, sizes_[other % types_.size()].all);
    const auto all = static_cast<double>(size.all);
    const bool spread = static_cast<double>(reversed_[type]) >= spread_share * all &&
                        10 * shared->second.all >= size.all;
    // Whoever buys has viewed, and that is no leak. So the same way round, each must cover the
    // other.
    return reversed ? of_ours || of_theirs || spread : of_ours && of_theirs;
  }

 private:
  bool named_as_reverse(size_t type, size_t other) const {
    const std::string& ours = types_[type].name;
    const std::string& theirs = types_[other % types_.size()].name;
    return other >= types_.size() && (theirs == "rev_" + ours || ours == "rev_" + theirs);
  }

  struct Count {
    uint64_t all = 0;
    uint64_t held_out = 0;

    void add(graph::Split split) {
      ++all;
      held_out += split == graph::Split::train ? 0 : 1;
    }
  };

  std::span<const graph::EdgeType> types_;
  bool undirected_;
  std::vector<Count> sizes_;
  std::vector<uint64_t> reversed_;  ///< By type: the edges that have a reverse of any.
  std::map<std::pair<size_t, size_t>, Count> shared_;
  std::map<size_t, graph::Split> splits_;
};

struct Leak {
  std::array<uint32_t, 3> edge;  ///< Its source, target and tag, with ends that are InputIds.
  bool distinct = false;         ///< Otherwise the held-out edge stands for it.

  auto operator<=>(const Leak&) const = default;
};

void withhold(InputGraph& graph, std::span<const Leak> leaks, Workspace& workspace) {
  std::vector<std::pair<uint32_t, uint32_t>> firsts;
  firsts.reserve(graph.edge_types.size());
  for (const graph::EdgeType& type : graph.edge_types) {
    firsts.emplace_back(graph.nodes[graph.node_type(type.source)].first,
                        graph.nodes[graph.node_type(type.target)].first);
  }
  Spill<Edge> kept(workspace);
  std::array<uint64_t, 2> counts{};
  const auto find_leaks = [&](Edge edge) {
    const auto [source, target] = firsts[edge.tag.type()];
    return std::ranges::equal_range(
        leaks, std::array{source + edge.source, target + edge.target, edge.tag.bits}, {},
        &Leak::edge);
  };
  graph.change_edge_rows(workspace, "withholding edges", [&](EdgeRow& row, EdgeValues /*values*/) {
    if (!find_leaks(row.edge).empty()) row.edge.tag.withhold();
  });
  graph.edges.for_each(
      [&](Edge edge) {
        const auto found = find_leaks(edge);
        if (!found.empty()) {
          ++counts.at(static_cast<size_t>(edge.tag.split()));
          edge.tag.withhold();
        }
        if (found.empty() || found[0].distinct) kept.push_back(edge);
      },
      [&](uint64_t done) { workspace.progress("withholding edges", done, graph.edges.size()); });
  graph.edges = std::move(kept);
  for (const graph::Split split : {graph::Split::train, graph::Split::valid}) {
    if (const uint64_t count = counts.at(static_cast<size_t>(split)); count > 0) {
      workspace.note("withheld", strf("{} of the {} split, since {} has the same, or its reverse, "
                                      "under this or a matching relation",
                                      counted(count, "edge"), name(split),
                                      split == graph::Split::train ? "valid or test" : "test"));
    }
  }
}

}  // namespace

void withhold_leaks(InputGraph& graph, bool undirected, uint64_t room, Workspace& workspace) {
  const size_t types = graph.edge_types.size();
  std::vector<Leak> leaks;
  uint64_t reversed = 0;
  {
    const Adjacency edges = build_adjacency(graph, Directions::with_inverses, room, workspace);
    Mirrors mirrors(graph.edge_types, undirected);
    for_each_pair(edges, workspace,
                  [&](uint32_t source, uint32_t target, std::span<const EdgeTag> tags) {
                    if (source != target) mirrors.count(tags);
                  });
    for_each_pair(
        edges, workspace, [&](uint32_t source, uint32_t target, std::span<const EdgeTag> tags) {
          for (const EdgeTag held : tags) {
            if (held.split() == graph::Split::train || held.type() >= types) continue;
            bool has_reverse = false;
            for (const EdgeTag other : tags) {
              if (other.split() >= held.split()) break;
              const bool back = other.type() >= types;
              if (mirrors.gives_away(held.type(), other.type())) {
                leaks.push_back({.edge = {back ? target : source, back ? source : target,
                                          EdgeTag(other.type() % types, other.split()).bits},
                                 .distinct = !mirrors.stores_alike(held.type(), other.type())});
              } else {
                has_reverse |= back && other.split() == graph::Split::train;
              }
            }
            reversed += has_reverse ? 1 : 0;
          }
        });
  }
  std::ranges::sort(leaks);
  if (!leaks.empty()) withhold(graph, leaks, workspace);
  if (reversed == 0) return;
  workspace.note(
      "kept",
      strf("the reverse of {} in the train split, since those relations do not mirror each other{}",
           counted(reversed, "held-out edge"),
           undirected ? "" : "; if the graph is undirected, use --undirected"));
}

}  // namespace drover::prepare
