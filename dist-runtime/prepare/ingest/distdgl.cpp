#include <nlohmann/json.hpp>

#include <algorithm>

#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "dist-runtime/graph/ids.hpp"
#include "dist-runtime/prepare/formats/dgl_files.hpp"
#include "dist-runtime/prepare/ingest/dgl_node_data.hpp"
#include "dist-runtime/prepare/ingest/layouts.hpp"

namespace drover::prepare {
namespace {

using Json = nlohmann::json;

/// DGL numbers all nodes part by part, and within a part type by type. A node's id within its type
/// counts only the nodes of that type before it.
struct Run {
  uint64_t begin = 0;
  uint64_t end = 0;
  size_t type = 0;
  size_t part = 0;
  uint64_t first_of_type = 0;
};

struct Numbering {
  std::vector<Run> runs;                         ///< Ascending, and none is empty.
  std::vector<std::pair<size_t, size_t>> edges;  ///< Each edge type's node types.
  std::vector<std::string> edge_names;
  /// By edge type and part: the first edge's number. Empty unless the edges' masks are read.
  std::vector<std::vector<uint64_t>> first_edges;

  const Run* find(uint64_t node) const {
    const auto after = std::ranges::upper_bound(runs, node, {}, &Run::end);
    return after != runs.end() && node >= after->begin ? &*after : nullptr;
  }
};

Region open_region(const fs::path& path, const Workspace& workspace) {
  return as_region(*open_bytes(path, workspace), workspace);
}

template <class Number>
std::vector<Number> load(const DglArray& array, const Workspace& workspace) {
  const auto rows = array.open(workspace);
  workspace.require_memory(array.layout.rows * sizeof(Number), "the values of " + array.data.name);
  std::vector<Number> numbers;
  numbers.reserve(array.layout.rows);
  while (rows->next()) {
    const auto number = whole_number_in(rows->cell(0));
    if (!number || !std::in_range<Number>(*number)) rows->refuse("the number is out of range");
    numbers.push_back(static_cast<Number>(*number));
  }
  return numbers;
}

/// By edge type, the split that the masks give each of a part's own edges; empty if it has none.
std::vector<std::vector<graph::Split>> load_splits(const fs::path& file, const Numbering& numbering,
                                                   const Workspace& workspace) {
  std::vector<std::vector<graph::Split>> splits(numbering.edge_names.size());
  for (const auto& [key, array] : read_dgl_arrays(open_region(file, workspace))) {
    const size_t slash = key.rfind('/');
    const auto split = split_named(key.substr(slash + 1));
    const auto type = std::ranges::find(numbering.edge_names, key.substr(0, slash));
    if (!split || type == numbering.edge_names.end()) continue;
    const auto mask = load<uint8_t>(array, workspace);
    std::vector<graph::Split>& own = splits[type - numbering.edge_names.begin()];
    own.resize(std::max(own.size(), mask.size()), graph::Split::train);
    for (size_t edge = 0; edge < mask.size(); ++edge) {
      if (mask[edge] != 0) own[edge] = std::max(own[edge], *split);
    }
  }
  return splits;
}

/// The edges that end in one part, as source, type, target and split.
class PartEdges final : public Rows {
 public:
  PartEdges(const fs::path& file, const fs::path& data, size_t part,
            std::shared_ptr<const Numbering> numbering, const Workspace& workspace)
      : graph_(read_dgl_graph(open_region(file, workspace))),
        part_(part),
        numbering_(std::move(numbering)),
        edges_(graph_.open_edges(workspace)) {
    shape_ = {.width = 4, .is_array = true};
    const auto required = [&](const DglArrays& arrays, const char* name) {
      if (!arrays.contains(name)) refuse(strf("it has no {}, as a part of a graph does", name));
      return arrays.at(name);
    };
    global_ids_ = load<uint32_t>(required(graph_.node_data, "_ID"), workspace);
    if (numbering_->edges.size() > 1)
      types_ = load<uint16_t>(required(graph_.edge_data, "_TYPE"), workspace);
    if (!numbering_->first_edges.empty()) {
      splits_ = load_splits(data, *numbering_, workspace);
      global_edges_ = load<uint64_t>(required(graph_.edge_data, "_ID"), workspace);
    }
    if (graph_.edge_ids.layout.rows > 0) edge_ids_ = graph_.edge_ids.open(workspace);
  }

  bool next() override {
    while (edges_->next()) {
      const size_t edge = next_edge();
      const size_t type = type_of(edge);
      const auto [source, source_id] = locate(0, numbering_->edges[type].first);
      const auto [target, target_id] = locate(1, numbering_->edges[type].second);
      if (target->part != part_) continue;  // It is a copy of another part's edge.
      row_ = {source_id, static_cast<int64_t>(type), target_id,
              static_cast<int64_t>(split_of(edge, type))};
      return true;
    }
    return false;
  }

  Cell cell(size_t column) const override { return row_.at(column); }
  std::string where() const override { return edges_->where(); }

 private:
  /// Its row of the graph's edge data.
  size_t next_edge() {
    if (!edge_ids_) return edges_read_++;
    return edge_ids_->next() ? whole_number_in(edge_ids_->cell(0)).value_or(-1) : -1;
  }

  size_t type_of(size_t edge) const {
    if (numbering_->edges.size() == 1) return 0;
    if (edge >= types_.size() || types_[edge] >= numbering_->edges.size())
      refuse("the edge has no type that the JSON file lists");
    return types_[edge];
  }

  graph::Split split_of(size_t edge, size_t type) const {
    if (splits_.empty() || splits_[type].empty()) return graph::Split::train;
    const uint64_t row = edge < global_edges_.size()
                             ? global_edges_[edge] - numbering_->first_edges[type][part_]
                             : UINT64_MAX;
    if (row >= splits_[type].size()) refuse("the edge has no row in its masks");
    return splits_[type][row];
  }

  std::pair<const Run*, int64_t> locate(size_t column, size_t type) const {
    const int64_t local = whole_number_in(edges_->cell(column)).value_or(-1);
    const bool known = local >= 0 && local < std::ssize(global_ids_);
    const Run* run = known ? numbering_->find(global_ids_[local]) : nullptr;
    if (run == nullptr || run->type != type) {
      refuse("the edge has a node that does not agree with the JSON file's node_map");
    }
    return {run, run->first_of_type + global_ids_[local] - run->begin};
  }

  DglGraph graph_;
  size_t part_;
  std::shared_ptr<const Numbering> numbering_;
  std::unique_ptr<Rows> edges_;
  std::unique_ptr<Rows> edge_ids_;
  std::vector<uint32_t> global_ids_;
  std::vector<uint16_t> types_;
  std::vector<uint64_t> global_edges_;
  std::vector<std::vector<graph::Split>> splits_;
  size_t edges_read_ = 0;
  std::array<int64_t, 4> row_{};
};

class Partition {
 public:
  Partition(fs::path file, const Sources& sources)
      : file_(std::move(file)),
        sources_(sources),
        workspace_(sources.workspace),
        json_(Json::parse(read_text_file(file_))) {
    if (!json_.is_object() || !json_.contains("num_parts")) {
      fail("{} is JSON, but not that of a DistDGL partition: it has no num_parts", file_.native());
    }
    for (const char* count : {"num_parts", "num_edges"}) {
      if (!json_.at(count).is_number_unsigned())
        fail("{}: {} is not a count", file_.native(), count);
    }
    parts_ = json_.at("num_parts").get<size_t>();
    if (parts_ == 0 || parts_ > graph::max_parts) refuse(strf("it has {} parts", parts_));
    for (size_t part = 0; part < parts_; ++part) {
      if (!json_.at(strf("part-{}", part)).contains("part_graph_graphbolt")) continue;
      refuse(
          "these are GraphBolt's parts, which Drover does not read; call partition_graph again "
          "with use_graphbolt=False, or give `drover partition` the original files");
    }
  }

  Description describe() {
    Description graph{.layout = "a DistDGL partition, whose parts are kept",
                      .has_named_arrays = true};
    const std::vector<std::string> node_types = names_in("ntypes");
    for (const std::string& type : node_types) graph.nodes.push_back(number_nodes(type));
    std::ranges::sort(numbering_->runs, {}, &Run::begin);
    graph.edges = {find_edges(node_types)};
    DglNodeData data(file_, sources_);
    for (size_t type = 0; type < node_types.size(); ++type) {
      data.assign(node_types[type], arrays_of(node_types[type], graph.nodes[type]),
                  graph.nodes[type]);
    }
    graph.has_labels_in_file = data.finish();
    if (sources_.options.node_map.empty()) {
      workspace_.warn(
          "the node ids are DGL's, as its parts do not hold the original ones; "
          "--node-map takes what partition_graph(return_mapping=True) returned");
    }
    return graph;
  }

 private:
  [[noreturn]] void refuse(std::string_view message) const {
    fail("{}: {}", file_.native(), message);
  }

  fs::path path(size_t part, const char* key) const {
    return file_.parent_path() / json_.at(strf("part-{}", part)).at(key).get<std::string>();
  }

  /// In order of their numbers.
  std::vector<std::string> names_in(const char* key) const {
    const auto numbers = json_.at(key).get<std::map<std::string, size_t>>();
    std::vector<std::string> names(numbers.size());
    for (const auto& [name, number] : numbers) {
      if (number < names.size()) names[number] = name;
    }
    if (names.empty() || std::ranges::count(names, "") > 0) {
      refuse(strf("its {} are not numbered from 0", key));
    }
    return names;
  }

  static std::string plain_name(std::string_view type) {
    return type == "_N" ? "node" : type == "_E" ? "edge" : std::string(type);
  }

  NodeFiles number_nodes(const std::string& type) {
    NodeFiles nodes{.name = plain_name(type)};
    uint64_t count = 0;
    for (size_t part = 0; part < parts_; ++part) {
      const auto [begin, end] =
          json_.at("node_map").at(type).at(part).get<std::pair<uint64_t, uint64_t>>();
      if (end < begin || end > graph::max_nodes) refuse("its node_map has a range that is none");
      if (end > begin) numbering_->runs.push_back({begin, end, types_numbered_, part, count});
      nodes.part_sizes.push_back(end - begin);
      count += end - begin;
    }
    ++types_numbered_;
    nodes.count = DeclaredCount{count, file_};
    if (const std::string& map = sources_.options.node_map; !map.empty()) {
      const bool typed = json_.at("ntypes").size() > 1;
      if (typed && format_of(*open_bytes(map, workspace_)) != Format::zip) {
        fail("--node-map: for several node types it is an .npz file with an array for each");
      }
      nodes.ids = sources_.named(typed ? strf("{}:{}", map, type) : map, TableRole::splits);
    }
    return nodes;
  }

  EdgeFiles find_edges(const std::vector<std::string>& node_types) {
    EdgeFiles edges{.types = {},
                    .by_position = true,
                    .count = DeclaredCount{json_.at("num_edges").get<uint64_t>(), file_},
                    .types_given = true};
    for (const std::string& name : names_in("etypes")) {
      const auto pieces = split(name, ':');
      const auto number = [&](std::string_view type) {
        const auto found = std::ranges::find(node_types, type);
        if (pieces.size() != 3 || found == node_types.end()) {
          refuse(strf("the edge type {} is not SOURCE:RELATION:TARGET, as since DGL 1.0",
                      in_quotes(name)));
        }
        return static_cast<size_t>(found - node_types.begin());
      };
      numbering_->edges.emplace_back(number(pieces.front()), number(pieces.back()));
      numbering_->edge_names.push_back(name);
      edges.types.push_back({.name = plain_name(pieces[1]),
                             .source = plain_name(pieces[0]),
                             .target = plain_name(pieces[2])});
    }
    std::vector<RowsOpener> openers;
    openers.reserve(parts_);
    for (size_t part = 0; part < parts_; ++part) {
      openers.emplace_back([file = path(part, "part_graph"), data = path(part, "edge_feats"), part,
                            numbering = numbering_, &in = workspace_](const TableShape*) {
        return std::make_unique<PartEdges>(file, data, part, numbering, in);
      });
    }
    edges.table = {.name = file_, .open = [openers] { return concatenate(openers); }};
    look_at_edge_data();
    return edges;
  }

  /// Masks are used, and the rest is named as left out.
  void look_at_edge_data() {
    std::set<std::string> masks;
    std::set<std::string> others;
    for (size_t part = 0; part < parts_; ++part) {
      const fs::path file = path(part, "edge_feats");
      if (!path_exists(file)) continue;
      for (const auto& [key, array] : read_dgl_arrays(open_region(file, workspace_))) {
        const bool mask =
            sources_.options.split != "none" && split_named(key.substr(key.rfind('/') + 1));
        (mask ? masks : others).insert(key);
      }
    }
    if (!others.empty())
      workspace_.note("left out",
                      "the edges' " + listed(std::vector(others.begin(), others.end()), 12));
    if (masks.empty()) return;
    workspace_.note("edges",
                    "their splits are in " + listed(std::vector(masks.begin(), masks.end()), 12));
    for (const std::string& name : numbering_->edge_names) {
      auto& firsts = numbering_->first_edges.emplace_back();
      for (size_t part = 0; part < parts_; ++part)
        firsts.push_back(json_.at("edge_map").at(name).at(part).at(0).get<uint64_t>());
    }
  }

  /// One of a type's arrays, over all parts.
  TableSource source_of(const std::string& key, const NodeFiles& nodes) const {
    std::vector<RowsOpener> openers;
    for (size_t part = 0; part < parts_; ++part) {
      if (nodes.part_sizes[part] == 0) continue;
      openers.emplace_back([file = path(part, "node_feats"), key, size = nodes.part_sizes[part],
                            &in = workspace_](const TableShape*) {
        const DglArrays arrays = read_dgl_arrays(open_region(file, in));
        if (!arrays.contains(key) || arrays.at(key).layout.rows != size) {
          fail("{} does not have {} for each of its {}", file.native(), in_quotes(key),
               counted(size, "node"));
        }
        return arrays.at(key).open(in);
      });
    }
    return {.name = key,
            .open = [openers] { return concatenate(openers); },
            .by_position = true,
            .array = key.substr(key.find('/') + 1)};
  }

  std::vector<TableSource> arrays_of(const std::string& type, const NodeFiles& nodes) const {
    const auto holder = std::ranges::find_if(nodes.part_sizes, [](uint64_t n) { return n > 0; });
    if (holder == nodes.part_sizes.end()) return {};
    const fs::path file = path(holder - nodes.part_sizes.begin(), "node_feats");
    std::vector<TableSource> arrays;
    for (const auto& [key, array] : read_dgl_arrays(open_region(file, workspace_))) {
      if (key.starts_with(type + "/")) arrays.push_back(source_of(key, nodes));
    }
    return arrays;
  }

  fs::path file_;
  const Sources& sources_;
  Workspace& workspace_;
  Json json_;
  size_t parts_ = 0;
  size_t types_numbered_ = 0;
  std::shared_ptr<Numbering> numbering_ = std::make_shared<Numbering>();
};

}  // namespace

Description describe_distdgl(const fs::path& file, const Sources& sources) {
  try {
    return Partition(file, sources).describe();
  } catch (const Json::exception& error) {
    const std::string_view why = error.what();
    fail("{} is not the JSON file of a DistDGL partition: {}", file.native(),
         why.substr(why.find(' ') + 1));
  }
}

}  // namespace drover::prepare
