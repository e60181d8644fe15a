#include "dist-runtime/ingest/ogb.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "base/units.hpp"
#include "dist-runtime/ingest/number_table.hpp"
#include "protocol/manifest.hpp"

namespace drover {
namespace {

std::optional<fs::path> find_table(const fs::path& folder, std::string_view stem) {
  fs::path plain = folder / strf("{}.csv", stem);
  const fs::path compressed = folder / strf("{}.csv.gz", stem);
  if (path_exists(plain) && path_exists(compressed)) {
    fail("{} is there both plain and compressed; remove the one that is not meant", plain.native());
  }
  if (path_exists(plain)) return plain;
  return path_exists(compressed) ? std::optional(compressed) : std::nullopt;
}

fs::path require_table(const fs::path& folder, std::string_view stem) {
  if (auto path = find_table(folder, stem)) return *path;
  fail("{} has neither {}.csv.gz nor {}.csv", folder.native(), stem, stem);
}

uint64_t read_count(const fs::path& path) {
  NumberTable table(path, 1);
  if (!table.next()) fail("{}: the file has no count in it", path.native());
  const int64_t count = table.integer(0, "count");
  if (count < 0) table.refuse("the count is negative");
  if (table.next()) table.refuse("this is a set of several graphs, and Drover trains on one");
  return static_cast<uint64_t>(count);
}

InputId read_node(const NumberTable& table, size_t column, size_t nodes) {
  const int64_t node = table.integer(column, "node id");
  if (node < 0 || std::cmp_greater_equal(node, nodes)) {
    table.refuse(strf("there is no node {}: ids run from 0 to {}", node, nodes - 1));
  }
  return static_cast<InputId>(node);
}

/// Calls `visit` for each row of a file that has one for every node.
template <class Visit>
void for_each_node(const fs::path& path, size_t columns, size_t nodes, Visit visit) {
  NumberTable table(path, columns);
  size_t node = 0;
  for (; table.next(); ++node) {
    if (node == nodes) {
      table.refuse(strf("there are more rows than the {}", counted(nodes, "node")));
    }
    visit(table, static_cast<InputId>(node));
  }
  if (node < nodes) {
    table.refuse(strf("the file ends after {}, and there are {}", counted(node, "row"),
                      counted(nodes, "node")));
  }
}

void read_edges(const fs::path& raw, InputGraph& graph) {
  const fs::path path = require_table(raw, "edge");
  NumberTable table(path, 2);
  while (table.next()) {
    graph.edges.push_back(
        {.source = read_node(table, 0, graph.nodes), .target = read_node(table, 1, graph.nodes)});
  }
  if (graph.edges.empty()) graph.warnings.push_back(strf("{} has no edges", path.native()));
  const auto count_path = find_table(raw, "num-edge-list");
  if (count_path && read_count(*count_path) != graph.edges.size()) {
    fail("{} has {}, and {} says {}", path.native(), counted(graph.edges.size(), "edge"),
         count_path->native(), format_count(read_count(*count_path)));
  }
}

void read_labels(const fs::path& path, InputGraph& graph) {
  // A small graph may well lack some classes, but not thousands of them.
  const auto limit = static_cast<int64_t>(std::clamp<size_t>(graph.nodes, 1000, 1 << 20));
  size_t line_of_largest = 0;
  for_each_node(path, 1, graph.nodes, [&](const NumberTable& table, InputId) {
    const int64_t label = table.missing(0) ? -1 : table.integer(0, "label");
    if (label < -1 || label >= limit) {
      table.refuse(
          strf("the label {} is out of range: classes are numbered from 0, up to {} for "
               "this graph, and -1 or nan is a node with no label",
               label, limit - 1));
    }
    if (std::cmp_greater_equal(label, graph.classes)) {
      graph.classes = static_cast<size_t>(label) + 1;
      line_of_largest = table.line();
    }
    graph.labels.push_back(static_cast<int32_t>(label));
  });
  if (graph.classes == 0) graph.labels.clear();

  std::vector<bool> used(graph.classes);
  for (const int32_t label : graph.labels) {
    if (label >= 0) used[label] = true;
  }
  if (const auto unused = static_cast<size_t>(std::ranges::count(used, false)); unused > 0) {
    graph.warnings.push_back(
        strf("{}:{}: the label {} makes {} classes, and no node has {} of them", path.native(),
             line_of_largest, graph.classes - 1, graph.classes, unused));
  }
}

void find_features(const fs::path& path, InputGraph& graph) {
  NumberTable first(path);
  if (!first.next()) fail("{}: the file has no rows", path.native());
  if (first.columns() > 1 << 20) first.refuse("there are more than 1,048,576 features");
  graph.feature_width = first.columns();
  graph.read_features = [path, nodes = graph.nodes,
                         width = first.columns()](const InputGraph::RowSink& sink) {
    std::vector<float> row(width);
    for_each_node(path, width, nodes, [&](const NumberTable& table, InputId node) {
      for (size_t column = 0; column < width; ++column) row[column] = table.real(column, "feature");
      sink(node, row);
    });
  };
}

std::optional<fs::path> choose_split(const fs::path& folder, const std::string& wanted) {
  std::vector<std::string> names = list_directory(folder);
  std::erase_if(names, [&](const std::string& name) {
    return name.starts_with('.') || !fs::is_directory(folder / name);
  });
  if (!wanted.empty() && std::ranges::count(names, wanted) == 0) {
    fail("{} has no split {}; it has {}", folder.native(), in_quotes(wanted),
         names.empty() ? "none" : listed(names));
  }
  if (!wanted.empty()) return folder / wanted;
  if (names.size() > 1) {
    fail("{} has the splits {}; choose one with --split", folder.native(), listed(names));
  }
  return names.empty() ? std::nullopt : std::optional(folder / names[0]);
}

void read_splits(const fs::path& folder, InputGraph& graph) {
  std::vector<std::optional<Split>> member(graph.nodes);
  for (const Split split : all_splits) {
    NumberTable table(require_table(folder, name(split)), 1);
    while (table.next()) {
      const InputId node = read_node(table, 0, graph.nodes);
      if (const auto earlier = std::exchange(member[index(node)], split)) {
        table.refuse(strf("node {} is already in the {} split", index(node), name(*earlier)));
      }
      if (!graph.labels.empty() && graph.labels[index(node)] < 0) {
        table.refuse(strf("node {} is in this split, but its label is -1 or missing", index(node)));
      }
      graph.splits.at(static_cast<size_t>(split)).push_back(node);
    }
  }
}

}  // namespace

InputGraph read_ogb(const fs::path& folder, const std::string& split, bool read_split) {
  if (!path_exists(folder)) fail("cannot open {}: no such file or directory", folder.native());
  // People also name the raw folder itself.
  const fs::path raw = path_exists(folder / "raw") ? folder / "raw" : folder;
  if (!find_table(raw, "edge")) {
    fail("{} is not a graph in OGB's CSV layout: it has no raw/edge.csv.gz or raw/edge.csv",
         folder.native());
  }
  const fs::path root = raw == folder && !path_exists(folder / "split") ? folder / ".." : folder;

  InputGraph graph;
  const fs::path count_path = require_table(raw, "num-node-list");
  graph.nodes = read_count(count_path);
  if (graph.nodes == 0 || graph.nodes > max_nodes) {
    fail("{}: a graph has from 1 to {} nodes, not {}", count_path.native(), format_count(max_nodes),
         format_count(graph.nodes));
  }
  if (const auto path = find_table(raw, "node-label")) read_labels(*path, graph);
  if (const auto path = find_table(raw, "node-feat")) find_features(*path, graph);
  if (read_split) {
    if (const auto path = choose_split(root / "split", split)) read_splits(*path, graph);
  }
  read_edges(raw, graph);
  return graph;
}

}  // namespace drover
