#include "dist-runtime/prepare/partition/graph_writer.hpp"

#include <bit>

#include "base/format.hpp"
#include "base/text.hpp"
#include "dist-runtime/prepare/partition/array_writer.hpp"
#include "dist-runtime/prepare/partition/column_writer.hpp"
#include "dist-runtime/prepare/partition/degree_classes.hpp"
#include "dist-runtime/prepare/partition/example_writer.hpp"
#include "dist-runtime/prepare/partition/feature_rounding.hpp"
#include "dist-runtime/prepare/partition/feature_scales.hpp"
#include "dist-runtime/prepare/partition/message_writer.hpp"

namespace drover::prepare {
namespace {

class GraphWriter {
 public:
  GraphWriter(fs::path directory, const CutGraph& graph, Workspace& workspace)
      : directory_(std::move(directory)),
        graph_(graph),
        workspace_(workspace),
        manifest_{.undirected = graph.undirected,
                  .named_types = graph.input.named_types,
                  .timeline = graph.input.timeline,
                  .edge_types = graph.input.edge_types} {
    const auto& types = graph.input.nodes;
    manifest_.parts.assign(graph.parts,
                           {.nodes = std::vector<uint64_t>(types.size()),
                            .edges = std::vector<uint64_t>(manifest_.edge_types.size())});
    for (size_t type = 0; type < types.size(); ++type) {
      manifest_.node_types.push_back(types[type].type);
      for_each_node(type, [&](size_t part, uint32_t) { ++manifest_.parts[part].nodes[type]; });
    }
    std::vector<uint32_t> next;
    for (int part = 0; part < graph.parts; ++part) {
      make_directories(graph::array_path(directory_, part, graph::array::offsets).parent_path());
      next.push_back(part == 0 ? 0 : ranges_.back().end);
      const auto count = static_cast<uint32_t>(manifest_.parts[part].node_count());
      ranges_.push_back({.begin = next.back(), .end = next.back() + count});
    }
    new_id_.reserve(graph.part_of.size());
    for (const uint16_t part : graph.part_of) new_id_.push_back(graph::NodeId{next[part]++});
  }

  graph::Manifest write() && {
    // Features first, since their values have yet to be checked.
    for (size_t type = 0; type < graph_.input.nodes.size(); ++type) {
      write_features(type);
      write_ids(type);
      write_labels(type);
      write_splits(type);
      write_times(type);
    }
    // A graph that holds out edges of its own never gets a drawn split.
    if (!graph_.input.has_edge_splits) write_id_hashes();
    manifest_.degrees = count_degree_classes(graph_.input, messages(), workspace_);
    write_edges();
    if (graph_.input.keeps_edge_rows) {
      write_examples(directory_, graph_, new_id_, manifest_, workspace_);
      write_messages(directory_, graph_, new_id_, manifest_, workspace_);
    } else if (graph_.two_way != nullptr) {
      write_two_way(*graph_.two_way);
    }
    if (!graph_.input.edge_tensors.empty()) write_columns(directory_, graph_, new_id_, manifest_);
    manifest_.drift = workspace_.drift();
    graph::save_manifest(directory_, manifest_);
    return std::move(manifest_);
  }

 private:
  const Adjacency& messages() const {
    return graph_.two_way != nullptr ? *graph_.two_way : graph_.edges;
  }

  ArrayWriter writer(std::string name, ElementType type, uint64_t width = 1) {
    return {directory_, manifest_, std::move(name), type, width};
  }

  /// Calls `visit` with each node's part, and its number within its type.
  template <class Visit>
  void for_each_node(size_t type, Visit visit) const {
    const InputNodes& nodes = graph_.input.nodes[type];
    for (uint32_t node = 0; node < nodes.ids.size(); ++node) {
      visit(graph_.part_of[nodes.first + node], node);
    }
  }

  void write_features(size_t type) {
    const InputNodes& nodes = graph_.input.nodes[type];
    if (!nodes.features) return;
    graph::FeatureSet& set = manifest_.node_types[type].features[0];
    const std::vector<float> zeros(set.width);
    ArrayWriter rows = writer(graph::array::features(type), graph_.feature_type, set.width);
    FeatureRounding rounding(graph_.feature_type, set, nodes.type.name);
    FeatureScales scales(set.width);
    uint32_t node = nodes.first;
    const auto append = [&](std::span<const float> row) {
      rows.append(graph_.part_of[node++], rounding.round(row));
      if (!nodes.encoder) scales.add(row);
    };
    nodes.features(append);
    while (node < nodes.first + nodes.ids.size()) append(zeros);
    rounding.check_precision();
    rows.finish();
    if (nodes.encoder) return;
    set.scales = scales.choose(nodes.zero_filled);
    if (set.scales.empty()) return;
    workspace_.note("scaled", graph::describe_scales(manifest_, type));
  }

  void write_id_hashes() {
    ArrayWriter hashes = writer(graph::array::id_hashes, ElementType::u32);
    hash_of_.resize(new_id_.size());
    for (size_t type = 0; type < graph_.input.nodes.size(); ++type) {
      const InputNodes& nodes = graph_.input.nodes[type];
      for_each_node(type, [&](size_t part, uint32_t node) {
        const auto hash = static_cast<uint32_t>(nodes.id_hash(node));
        hashes.append_one(part, hash_of_[index(new_id_[nodes.first + node])] = hash);
      });
    }
    hashes.finish();
  }

  void write_ids(size_t type) {
    const IdTable& ids = graph_.input.nodes[type].ids;
    if (ids.texts() == 0) {
      ArrayWriter integers = writer(graph::array::original_ids(type), ElementType::i64);
      for_each_node(type, [&](size_t part, uint32_t node) {
        integers.append_one(part, std::get<int64_t>(ids.id(node)));
      });
      return integers.finish();
    }
    ArrayWriter text = writer(graph::array::id_text(type), ElementType::u8);
    ArrayWriter ends = writer(graph::array::id_ends(type), ElementType::u64);
    for_each_node(type, [&](size_t part, uint32_t node) {
      text.append<char>(part, text_of(ids.id(node)));
      ends.append_one(part, text.bytes(part));
    });
    text.finish();
    ends.finish();
  }

  void write_labels(size_t type) {
    const InputNodes& nodes = graph_.input.nodes[type];
    const auto write = [&]<class Label>(const std::vector<Label>& labels, ElementType element) {
      if (labels.empty()) return;
      const size_t width = labels.size() / nodes.ids.size();
      ArrayWriter rows = writer(graph::array::labels(type), element, width);
      for_each_node(type, [&](size_t part, uint32_t node) {
        rows.append(part, std::span(labels).subspan(node * width, width));
      });
      rows.finish();
    };
    write(nodes.classes, ElementType::i32);
    write(nodes.values, ElementType::f32);
  }

  void write_times(size_t type) {
    const InputNodes& nodes = graph_.input.nodes[type];
    if (nodes.times.empty() || !nodes.type.times.empty()) return;
    manifest_.node_types[type].times = graph::array::node_times(type);
    ArrayWriter times = writer(graph::array::node_times(type), ElementType::i64);
    for_each_node(type,
                  [&](size_t part, uint32_t node) { times.append_one(part, nodes.times[node]); });
    times.finish();
  }

  void write_splits(size_t type) {
    const InputNodes& nodes = graph_.input.nodes[type];
    for (const graph::Split split : graph::all_splits) {
      ArrayWriter members = writer(graph::array::split(split, type), ElementType::u32);
      for_each_node(type, [&](size_t part, uint32_t node) {
        if (nodes.splits[node] == split) members.append_one(part, new_id_[nodes.first + node]);
      });
      members.finish();
    }
  }

  /// Calls `visit` with each edge's tag, source and target, in the order in which they are stored,
  /// and stores those for which it returns true; unless they are write_messages()'s to store.
  template <class Visit>
  void write_lists(const Adjacency& edges, const std::string& prefix, bool typed, Visit visit) {
    ArrayWriter offsets = writer(prefix + graph::array::offsets, ElementType::u64);
    ArrayWriter sources = writer(prefix + graph::array::sources, ElementType::u32);
    ArrayWriter types = writer(prefix + graph::array::edge_types, ElementType::u16);
    ArrayWriter cut = writer(graph::array::cut_hashes, ElementType::u32);
    const bool hashed = !hash_of_.empty() && &edges == &messages();
    const bool stored = !graph_.input.keeps_edge_rows || &edges != &messages();
    for (int part = 0; part < graph_.parts; ++part) offsets.append_one(part, uint64_t{0});

    const bool tagged = edges.tags.size() > 0;
    Spill<EdgeTag>::Reader tags(edges.tags);
    std::vector<uint64_t> renamed;  // A tag in the high bits, a source in the low.
    std::vector<graph::NodeId> kept;
    edges.for_each(workspace_, "writing edges", [&](uint32_t node, auto neighbours) {
      const uint16_t part = graph_.part_of[node];
      const auto their_tags = tags.take(tagged ? neighbours.size() : 0);
      renamed.clear();
      for (size_t at = 0; at < neighbours.size(); ++at) {
        const uint64_t tag = tagged ? their_tags[at].bits : 0;
        renamed.push_back(tag << 32 | index(new_id_[index(neighbours[at])]));
      }
      std::ranges::sort(renamed);
      kept.clear();
      for (const uint64_t edge : renamed) {
        const auto tag = std::bit_cast<EdgeTag>(static_cast<uint32_t>(edge >> 32));
        const graph::NodeId source{static_cast<uint32_t>(edge)};
        if (!visit(tag, source, node)) continue;
        kept.push_back(source);
        if (!stored) continue;
        if (typed) types.append_one(part, tag.type());
        if (hashed && !ranges_[part].contains(source))
          cut.append_one(part, hash_of_[index(source)]);
      }
      if (prefix.empty())
        manifest_.max_degree = std::max<uint64_t>(manifest_.max_degree, kept.size());
      if (!stored) return;
      sources.append<graph::NodeId>(part, kept);
      offsets.append_one(part, sources.bytes(part) / sizeof(graph::NodeId));
    });
    if (!stored) return;
    offsets.finish();
    sources.finish();
    if (typed) types.finish();
    if (hashed) cut.finish();
  }

  void write_edges() {
    std::array held_out{
        writer(graph::array::held_out_edges(graph::Split::valid), ElementType::u32, 3),
        writer(graph::array::held_out_edges(graph::Split::test), ElementType::u32, 3)};
    std::array withheld{
        writer(graph::array::withheld_edges(graph::Split::train), ElementType::u32, 3),
        writer(graph::array::withheld_edges(graph::Split::valid), ElementType::u32, 3)};
    const auto sort_out = [&](EdgeTag tag, graph::NodeId source, uint32_t target) {
      const uint16_t part = graph_.part_of[target];
      if (!tag.carries_messages()) {
        const auto split = static_cast<size_t>(tag.split());
        (tag.is_withheld() ? withheld.at(split) : held_out.at(split - 1))
            .append_one(part,
                        std::array<uint32_t, 3>{index(source), tag.type(), index(new_id_[target])});
        return false;
      }
      ++manifest_.parts[part].edges[tag.type()];
      if (!ranges_[part].contains(source)) ++manifest_.cut_edges;
      return true;
    };
    write_lists(graph_.edges, "", manifest_.edge_types.size() > 1, sort_out);
    if (!graph_.input.has_edge_splits) return;
    std::ranges::for_each(held_out, &ArrayWriter::finish);
    std::ranges::for_each(withheld, &ArrayWriter::finish);
  }

  void write_two_way(const Adjacency& edges) {
    write_lists(edges, graph::array::two_way, true,
                [](EdgeTag tag, graph::NodeId, uint32_t) { return tag.carries_messages(); });
  }

  fs::path directory_;
  const CutGraph& graph_;
  Workspace& workspace_;
  graph::Manifest manifest_;
  std::vector<graph::NodeRange> ranges_;  ///< By part.
  std::vector<graph::NodeId> new_id_;
  std::vector<uint32_t> hash_of_;  ///< By NodeId.
};

}  // namespace

graph::Manifest write_graph(const fs::path& directory, const CutGraph& graph,
                            Workspace& workspace) {
  return GraphWriter(directory, graph, workspace).write();
}

}  // namespace drover::prepare
