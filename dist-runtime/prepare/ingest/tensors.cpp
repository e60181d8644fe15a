#include "dist-runtime/prepare/ingest/tensors.hpp"

#include <fcntl.h>

#include "base/files.hpp"
#include "base/json.hpp"
#include "dist-runtime/graph/part.hpp"

namespace drover::prepare {
namespace {

Mapping map_file(const fs::path& folder, const Json& name, uint64_t bytes) {
  const std::string path = folder / name.get<std::string>();
  Mapping mapping(open_file(path, O_RDONLY).get(), Mapping::Access::read, path);
  if (mapping.bytes().size() != bytes) fail("{} should have {} bytes", path, bytes);
  return mapping;
}

std::vector<graph::ColumnSpec> read_columns(const fs::path& folder, const Json& type,
                                            TensorFiles& files) {
  std::vector<graph::ColumnSpec> columns;
  for (const Json& column : type.at("columns")) {
    columns.push_back({.name = column.at("name"),
                       .type = parse_enum<ElementType>(column.at("type")),
                       .shape = column.at("shape")});
    files.columns.push_back(map_file(
        folder, column.at("file"), type.at("count").get<uint64_t>() * columns.back().row_bytes()));
  }
  return columns;
}

/// Gives the built-in trainer its features, labels and splits, and the partitioner its balance.
void read_roles(const fs::path& folder, const Json& type, InputNodes& nodes) {
  const uint32_t count = nodes.ids.size();
  if (type.contains("features")) {
    const size_t column = type.at("features");
    const uint64_t width = nodes.type.columns.at(column).width();
    const auto rows = graph::view_as<float>(nodes.tensors.columns.at(column).bytes());
    nodes.type.features = {{.name = nodes.type.columns[column].name, .width = width}};
    nodes.features = [=](const auto& take) {
      for (uint64_t node = 0; node < count; ++node) take(rows.subspan(node * width, width));
    };
  }
  if (type.contains("labels")) {
    const Mapping file = map_file(folder, type.at("labels"), count * sizeof(int32_t));
    const auto classes = graph::view_as<int32_t>(file.bytes());
    nodes.type.labels = {{.name = "y", .classes = type.at("classes")}};
    nodes.classes.assign(classes.begin(), classes.end());
  }
  const Mapping splits = map_file(folder, type.at("splits"), count);
  for (const uint8_t split : graph::view_as<uint8_t>(splits.bytes()))
    nodes.splits.push_back(magic_enum::enum_cast<graph::Split>(split));
}

/// The values of the column that the type's "time" names; none if it has no times.
std::span<const graph::Time> read_times(const Json& type, const TensorFiles& files,
                                        InputGraph& graph) {
  if (!type.contains("time") || !graph.timeline) return {};
  const auto times = graph::view_as<graph::Time>(files.columns.at(type.at("time")).bytes());
  if (times.size() != type.at("count"))
    fail("the times of {} are not int64", type.at("name").dump());
  // The latest time of all is kept free, for the examples that see everything.
  for (const graph::Time time : times)
    graph.timeline->latest =
        std::max(graph.timeline->latest, std::min(time, graph::end_of_time - 1));
  return times;
}

void read_edge_type(const fs::path& folder, const Json& type, InputGraph& graph) {
  const uint64_t count = type.at("count");
  TensorFiles& files = graph.edge_tensors.emplace_back();
  files.edge_index = map_file(folder, type.at("edge_index"), 2 * count * sizeof(int64_t));
  const EdgeTag tag(graph.edge_types.size(), graph::Split::train);
  graph.edge_types.push_back({.name = type.at("name"),
                              .source = type.at("source"),
                              .target = type.at("target"),
                              .columns = read_columns(folder, type, files),
                              .timed = type.contains("time")});
  const std::span<const graph::Time> times = read_times(type, files, graph);
  const uint64_t sources = graph.nodes[graph.node_type(graph.edge_types.back().source)].ids.size();
  const uint64_t targets = graph.nodes[graph.node_type(graph.edge_types.back().target)].ids.size();
  const auto ends = graph::view_as<uint64_t>(files.edge_index.bytes());
  for (uint64_t edge = 0; edge < count; ++edge) {
    if (ends[edge] >= sources || ends[count + edge] >= targets)
      fail("edge {} of {} names a node that there is not", edge, graph.edge_types.back().name);
    graph.add_edge({.edge = {static_cast<uint32_t>(ends[edge]),
                             static_cast<uint32_t>(ends[count + edge]), tag},
                    .id = static_cast<uint32_t>(edge),
                    .time = times.empty() ? graph::timeless : times[edge]});
  }
}

}  // namespace

InputGraph read_tensors(const fs::path& folder, Workspace& workspace) {
  const Json described = Json::parse(read_file(folder / "tensors.json"));
  InputGraph graph(workspace);
  graph.named_types = described.at("named_types");
  if (const Json& column = described.at("time_attr"); column.is_string()) {
    graph.timeline = {.column = column, .latest = graph::timeless};
    graph.keeps_edge_rows = true;
  }
  for (const Json& type : described.at("nodes")) {
    const uint64_t first = graph.node_count();
    const uint64_t count = type.at("count");
    if (first + count > graph::max_nodes)
      fail("the graph has more than {} nodes", graph::max_nodes);
    InputNodes& nodes = graph.nodes.emplace_back();
    nodes.first = static_cast<uint32_t>(first);
    nodes.ids = IdTable(0, static_cast<uint32_t>(count));
    nodes.type.name = type.at("name");
    nodes.type.columns = read_columns(folder, type, nodes.tensors);
    if (type.contains("features"))
      nodes.type.columns.at(type.at("features")).array =
          graph::array::features(graph.nodes.size() - 1);
    read_roles(folder, type, nodes);
    const std::span<const graph::Time> times = read_times(type, nodes.tensors, graph);
    nodes.times.assign(times.begin(), times.end());
    if (type.contains("time"))
      nodes.type.times = graph::array::node_column(graph.nodes.size() - 1, type.at("time"));
  }
  for (const Json& type : described.at("edges")) read_edge_type(folder, type, graph);
  workspace.require_memory(graph.least_memory() + graph.edges.size() * sizeof(uint32_t),
                           "the graph");
  return graph;
}

}  // namespace drover::prepare
