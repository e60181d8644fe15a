// Reads, checks and writes manifest.json.

#include "base/hash.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "dist-runtime/graph/features_json.hpp"
#include "dist-runtime/graph/manifest.hpp"

namespace drover {

DROVER_JSON_ENUM(ElementType)

}  // namespace drover

namespace drover::graph {

DROVER_JSON(ArraySpec, type, rows, width, checksum)
DROVER_JSON(DegreeClass, nodes, training_nodes, sources)
DROVER_JSON(FeatureSet, name, width, columns, scales)
DROVER_JSON(LabelSet, name, kind, classes, class_names)
DROVER_JSON(ColumnSpec, name, type, shape, array)
DROVER_JSON(NodeType, name, ids, features, labels, columns, times, id_column)
DROVER_JSON(EdgeType, name, source, target, columns, features, labels, timed, weighted)
DROVER_JSON(Timeline, column, ticks_per_second, latest, training_end)
DROVER_JSON(PartSpec, nodes, edges, arrays)
DROVER_JSON(Manifest, id, undirected, named_types, cut_edges, max_degree, timeline, degrees,
            node_types, edge_types, parts)

namespace {

constexpr std::string_view format_name = "drover-graph";

bool is_plain_word(std::string_view word) {
  return !word.empty() && word[0] != '.' &&
         word.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789._-") ==
             std::string_view::npos;
}

void expect_array(const PartSpec& part, const std::string& array, uint64_t rows, uint64_t width) {
  const auto found = part.arrays.find(array);
  if (found == part.arrays.end()) fail("it lacks the array {}", array);
  if (found->second.rows != rows || found->second.width != width) {
    fail("the array {} is {} by {}, and should be {} by {}", array, found->second.rows,
         found->second.width, rows, width);
  }
}

void check_columns(const PartSpec& part, std::span<const ColumnSpec> columns, uint64_t rows) {
  for (const ColumnSpec& column : columns) {
    expect_array(part, column.array, rows, column.width());
    if (part.arrays.at(column.array).type != column.type)
      fail("the array {} should hold {}", column.array, name(column.type));
  }
}

void check_examples(const PartSpec& part, const EdgeType& edges, size_t type,
                    std::optional<Split> split) {
  using enum array::ExampleField;
  const uint64_t rows = part.rows(array::examples(type, split, ends));
  if (rows == 0) return;
  const auto expect = [&](array::ExampleField field, uint64_t width) {
    expect_array(part, array::examples(type, split, field), rows, width);
  };
  expect(ends, 2);
  expect(ids, 1);
  if (edges.timed) expect(times, 1);
  if (!edges.features.empty()) expect(features, edges.feature_width());
  for (const LabelSet& set : edges.labels) expect(labels, set.kind == "class" ? 1 : set.classes);
}

void check_edge_columns(const Manifest& manifest, const PartSpec& part) {
  if (manifest.has_edge_ids()) expect_array(part, array::edge_ids, part.message_count(), 1);
  if (manifest.timeline) expect_array(part, array::edge_times, part.message_count(), 1);
  if (manifest.has_edge_columns() && manifest.relations() > 1)
    expect_array(part, array::edge_rows, part.message_count(), 1);
  for (size_t relation = 0; relation < manifest.relations(); ++relation) {
    const std::vector<ColumnSpec> columns = manifest.edge_columns(relation);
    if (columns.empty()) continue;
    const bool is_inverse = relation >= part.edges.size();
    check_columns(part, columns, is_inverse ? part.rows(columns[0].array) : part.edges[relation]);
  }
  for (size_t type = 0; type < part.edges.size(); ++type) {
    for (const std::optional<Split> split : splits_and_rest)
      check_examples(part, manifest.edge_types[type], type, split);
  }
}

void check_part(const Manifest& manifest, const PartSpec& part) {
  if (part.nodes.size() != manifest.node_types.size() ||
      part.edges.size() != manifest.edge_types.size()) {
    fail("its counts do not match the node and edge types");
  }
  for (const auto& [array, spec] : part.arrays) {
    if (!is_plain_word(array) || !is_plain_word(spec.checksum)) {
      fail("{} is not the name of an array with a checksum", in_quotes(array));
    }
    if (spec.rows > 1ULL << 40 || spec.width > 1ULL << 20) fail("the array {} is too large", array);
  }
  expect_array(part, array::offsets, part.node_count() + 1, 1);
  expect_array(part, array::sources, part.edge_count(), 1);
  if (part.edges.size() > 1) expect_array(part, array::edge_types, part.edge_count(), 1);
  check_edge_columns(manifest, part);
  if (part.arrays.contains(array::id_hashes))
    expect_array(part, array::id_hashes, part.node_count(), 1);
  if (manifest.has_inverses()) {
    const std::string two_way = array::two_way;
    expect_array(part, two_way + array::offsets, part.node_count() + 1, 1);
    expect_array(part, two_way + array::sources, part.message_count(), 1);
    expect_array(part, two_way + array::edge_types, part.message_count(), 1);
  }
  for (const Split split : all_splits) {
    for (const std::string& edges : {array::held_out_edges(split), array::withheld_edges(split)}) {
      if (part.arrays.contains(edges)) expect_array(part, edges, part.rows(edges), 3);
    }
  }
  for (size_t type = 0; type < manifest.node_types.size(); ++type) {
    const NodeType& nodes = manifest.node_types[type];
    expect_array(part, nodes.ids == "string" ? array::id_ends(type) : array::original_ids(type),
                 part.nodes[type], 1);
    check_columns(part, nodes.columns, part.nodes[type]);
    if (!nodes.times.empty()) expect_array(part, nodes.times, part.nodes[type], 1);
    for (size_t set = 0; set < nodes.features.size(); ++set) {
      expect_array(part, array::features(type, set), part.nodes[type], nodes.features[set].width);
    }
    for (size_t set = 0; set < nodes.labels.size(); ++set) {
      const LabelSet& labels = nodes.labels[set];
      expect_array(part, array::labels(type, set), part.nodes[type],
                   labels.kind == "class" ? 1 : labels.classes);
    }
  }
}

void check_features(const FeatureSet& set) {
  uint64_t named = 0;
  for (const FeatureColumn& column : set.columns) named += std::min(column.width, set.width + 1);
  const auto stray = [&](const FeatureScale& scale) { return scale.feature >= set.width; };
  if ((named != set.width && !set.columns.empty()) || std::ranges::any_of(set.scales, stray)) {
    fail("the columns of {} do not match its width", in_quotes(set.name));
  }
}

Manifest parse_fields(const std::string& text) {
  const Json json = Json::parse(text);
  if (!json.is_object() || json.value("format", "") != format_name) {
    fail("not the manifest of a Drover graph");
  }
  if (const int version = json.at("version"); version > Manifest::current_version) {
    fail("the graph has format version {}, and this release reads up to {}; use a later Drover",
         version, Manifest::current_version);
  }
  auto manifest = json.get<Manifest>();
  get_field(json, "drift", manifest.drift);
  if (manifest.parts.empty() || manifest.node_types.empty()) fail("it has no parts or no nodes");
  for (const NodeType& type : manifest.node_types)
    std::ranges::for_each(type.features, check_features);
  for (const EdgeType& type : manifest.edge_types) {
    std::ranges::for_each(type.features, check_features);
    const auto fits = [&](const char* name, uint64_t width) {
      const auto at = type.find_column(name);
      return at && type.columns[*at].type == ElementType::f32 && type.columns[*at].width() == width;
    };
    if ((!type.features.empty() && !fits(edge_features_column, type.feature_width())) ||
        (type.weighted && !fits(edge_weight_column, 1)))
      fail("the relation {} lacks a column", in_quotes(type.name));
  }
  for (const DegreeClass& some : manifest.degrees) {
    if (some.sources.size() != manifest.degrees.size()) fail("its degrees are not a square table");
  }
  for (size_t part = 0; part < manifest.parts.size(); ++part) {
    try {
      check_part(manifest, manifest.parts[part]);
    } catch (const Error& error) {
      throw error.within(strf("part {}", part));
    }
  }
  return manifest;
}

}  // namespace

fs::path manifest_path(const fs::path& graph) {
  return graph / "manifest.json";
}

fs::path array_path(const fs::path& graph, int part, const std::string& array) {
  return graph / strf("part-{}", part) / array;
}

Manifest load_manifest(const fs::path& graph) {
  return parse_manifest(read_manifest(graph), manifest_path(graph));
}

std::string read_manifest(const fs::path& graph) {
  const fs::path path = manifest_path(graph);
  if (!path_exists(graph)) fail("there is no graph at {}: no such directory", graph.native());
  if (!path_exists(path)) {
    fail("{} is not a partitioned graph, as it has no manifest.json; `drover partition` makes one",
         graph.native());
  }
  return read_file(path);
}

Manifest parse_manifest(const std::string& text, const fs::path& path) {
  try {
    Manifest manifest = parse_fields(text);
    manifest.file_hash = hash_bytes(text);
    manifest.file_bytes = text.size();
    return manifest;
  } catch (const Json::exception& error) {
    fail("{} is damaged: {}", path.native(), json_fault(error));
  } catch (const Error& error) {
    throw error.within(path.native());
  }
}

void save_manifest(const fs::path& graph, Manifest& manifest) {
  manifest.id.clear();
  manifest.id = hash_bytes(dump(manifest));
  Json json{{"format", format_name}, {"version", Manifest::current_version}};
  Json fields = manifest;
  for (auto& [key, value] : fields.get_ref<Json::object_t&>()) json[key] = std::move(value);
  if (!manifest.drift.empty()) json["drift"] = manifest.drift;
  write_file(manifest_path(graph), dump(json, 1) + "\n", Durability::synced);
}

}  // namespace drover::graph
