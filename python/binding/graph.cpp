#include "base/json.hpp"
#include "catalog/inputs.hpp"
#include "dist-runtime/data/rpc/part_arrays.hpp"
#include "dist-runtime/graph/relations.hpp"
#include "python/binding/boundary.hpp"
#include "python/binding/handles.hpp"

namespace drover::python {
namespace {

Json describe(std::span<const graph::ColumnSpec> columns) {
  Json all = Json::array();
  for (const graph::ColumnSpec& column : columns)
    all.push_back({{"name", column.name},
                   {"type", name(column.type)},
                   {"shape", column.shape},
                   {"array", column.array}});
  return all;
}

Json describe(const graph::EdgeType& type) {
  return {{"timed", type.timed},
          {"label_kind", type.labels.empty() ? "" : type.labels[0].kind},
          {"classes", type.labels.empty() ? 0 : type.labels[0].classes},
          {"class_names", type.labels.empty() ? Json::array() : Json(type.labels[0].class_names)},
          {"features", type.feature_width()},
          {"own_features", catalog::own_features(type)}};
}

Json describe(const graph::Manifest& manifest) {
  Json json{
      {"id", manifest.id},
      {"typed", manifest.named_types || manifest.has_node_types() || manifest.relations() > 1},
      {"inverses", manifest.has_inverses()}};
  if (const auto& timeline = manifest.timeline) {
    json["timeline"] = {{"column", timeline->column},
                        {"ticks_per_second", timeline->ticks_per_second},
                        {"latest", timeline->latest}};
  }
  for (size_t type = 0; type < manifest.node_types.size(); ++type) {
    const graph::NodeType& nodes = manifest.node_types[type];
    json["node_types"].push_back(
        {{"name", nodes.name},
         {"text_ids", nodes.ids == "string"},
         {"from_files", nodes.columns.empty()},
         {"classes", nodes.labels.empty() ? 0 : nodes.labels[0].classes},
         {"class_names", nodes.labels.empty() ? Json::array() : Json(nodes.labels[0].class_names)},
         {"columns", describe(manifest.columns(type))}});
  }
  for (const graph::Relation& relation : graph::list_relations(manifest)) {
    const size_t type = json["relations"].size();
    json["relations"].push_back({{"name", relation.name},
                                 {"source", relation.source},
                                 {"target", relation.target},
                                 {"columns", describe(manifest.edge_columns(type))},
                                 {"type", describe(manifest.type_of(type))}});
  }
  for (const graph::PartSpec& part : manifest.parts) {
    Json rows = Json::object();
    for (const auto& [array, spec] : part.arrays) rows[array] = spec.rows;
    json["parts"].push_back({{"nodes", part.nodes}, {"edges", part.edges}, {"rows", rows}});
  }
  return json;
}

/// A node has its original number, its NodeId, and its place among its type's in order of number.
enum class Translation : int { number_to_node, node_to_number, place_to_number };

int64_t translate(const client::CommandGraph& graph, Translation how, size_t type, int64_t value) {
  const std::span<const graph::NodeId> ordered = graph.ids().ordered(type);
  graph::NodeId node{};
  if (how == Translation::number_to_node) {
    graph.ids().find(type, {&value, 1}, &node);
    return index(node);
  }
  const bool by_place = how == Translation::place_to_number;
  if (static_cast<uint64_t>(value) >=
      (by_place ? ordered.size() : graph.resources().graph.book.nodes()))
    throw std::out_of_range("the graph has no such node");
  return graph.ids().number_of(by_place ? ordered[value] : static_cast<graph::NodeId>(value));
}

}  // namespace

extern "C" {

Status drover_graph_open(const char* path, GraphHandle** out) {
  return guarded([&] {
    auto local = std::make_unique<client::LocalGraph>(path);
    client::LocalGraph& opened = *local;
    *out = new GraphHandle{std::move(local), opened.graph(), opened.embeddings(),
                           opened.collectives()};
  });
}

void drover_graph_close(GraphHandle* handle) {
  delete handle;
}

Status drover_graph_describe(GraphHandle* handle) {
  return guarded([&] { set_text(dump(describe(handle->graph.manifest()))); });
}

Status drover_graph_translate(GraphHandle* handle, Translation how, uint64_t type,
                              const int64_t* in, uint64_t count, int64_t* out) {
  return guarded([&] {
    for (uint64_t at = 0; at < count; ++at) out[at] = translate(handle->graph, how, type, in[at]);
  });
}

Status drover_graph_read(GraphHandle* handle, int part, const char* array, std::byte* out,
                         uint64_t size) {
  return guarded(
      [&] { data::read_array(handle->graph.resources().graph, part, array, {out, size}); });
}

Status drover_graph_fetch(GraphHandle* handle, uint64_t type, uint64_t column,
                          const int64_t* numbers, uint64_t count, std::byte* out) {
  return guarded([&] {
    const client::CommandGraph& graph = handle->graph;
    graph.fetch(graph.resources().graph.shard.find(graph.manifest().columns(type).at(column)),
                graph.find(type, {numbers, count}), out);
  });
}

/// The text is each id's length in 4 bytes, and the id.
Status drover_graph_ids(GraphHandle* handle, uint64_t type, const int64_t* numbers,
                        uint64_t count) {
  return guarded([&] {
    std::string text;
    for (const std::string& id :
         handle->graph.original_ids(type, handle->graph.find(type, {numbers, count}))) {
      const auto length = static_cast<uint32_t>(id.size());
      text.append(reinterpret_cast<const char*>(&length), sizeof length).append(id);
    }
    set_text(std::move(text));
  });
}

Status drover_table_create(GraphHandle* handle, uint32_t type, uint32_t width,
                           catalog::RowOptimizer optimizer, uint64_t seed, uint32_t* table,
                           int* on_disk) {
  return guarded([&] {
    *table = handle->embeddings.create({.node_type = type, .width = width, .optimizer = optimizer},
                                       seed, handle->collectives);
    *on_disk = static_cast<int>(handle->embeddings.layout(*table).on_disk);
  });
}

Status drover_table_pull(GraphHandle* handle, uint32_t table, const int64_t* numbers,
                         uint64_t count, std::byte* out) {
  return guarded([&] {
    handle->graph.fetch(
        handle->embeddings.column(table),
        handle->graph.find(handle->embeddings.layout(table).node_type, {numbers, count}), out);
  });
}

Status drover_table_assign(GraphHandle* handle, uint32_t table, const int64_t* numbers,
                           uint64_t count, const float* rows) {
  return guarded([&] {
    handle->embeddings.assign(
        table, handle->graph.find(handle->embeddings.layout(table).node_type, {numbers, count}),
        rows);
  });
}

Status drover_table_push(GraphHandle* handle, uint32_t table, uint64_t step, double learning_rate,
                         const int64_t* numbers, uint64_t count, const float* gradients) {
  return guarded([&] {
    const data::TableLayout& layout = handle->embeddings.layout(table);
    handle->embeddings.exchange(table).push(step, learning_rate,
                                            handle->graph.find(layout.node_type, {numbers, count}),
                                            {gradients, count * layout.width});
  });
}
}

}  // namespace drover::python
