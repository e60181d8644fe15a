#include "tests/inputs/stored_edges.hpp"

#include "base/format.hpp"
#include "dist-runtime/graph/part.hpp"
#include "dist-runtime/graph/relations.hpp"

namespace drover::testing {
namespace {

using namespace graph;

std::string time_text(std::span<const Time> times, size_t at) {
  if (times.empty() || times[at] == timeless) return "";
  return strf(" @{}{}", times[at] / 1'000'000, times[at] % 1'000'000 == 1 ? "+" : "");
}

void read_messages(const Part& part, const Words& names, StoredEdges& stored) {
  const std::vector<Relation> relations = list_relations(stored.manifest);
  const EdgeLists& edges = part.two_way();
  for (uint32_t node = 0; node < part.nodes().size(); ++node) {
    for (uint64_t at = edges.offsets[node]; at < edges.offsets[node + 1]; ++at) {
      const uint32_t relation = edges.relation(at);
      const uint64_t row = edges.rows.empty() ? at : edges.rows[at];
      std::string line =
          strf("{} {} #{}{}", relations[relation].name, names[index(edges.sources[at])],
               edges.ids[at], time_text(edges.times, at));
      for (const ColumnSpec& column : stored.manifest.edge_columns(relation)) {
        if (column.type != ElementType::f32) continue;
        const auto values = part.array<float>(column.array, column.type)
                                .subspan(row * column.width(), column.width());
        if (column.name == edge_weight_column) line += strf(" *{}", values[0]);
        if (column.name == edge_features_column) {
          stored.features.emplace(strf("{} #{}", relations[relation].name, edges.ids[at]),
                                  std::vector(values.begin(), values.end()));
        }
      }
      stored.messages[names[part.nodes().begin + node]].push_back(line);
    }
  }
}

void read_examples(const Part& part, const Words& names, size_t type, std::optional<Split> split,
                   StoredEdges& stored) {
  using enum array::ExampleField;
  const auto field = [&](array::ExampleField which) { return array::examples(type, split, which); };
  const auto pairs = view_as<std::array<uint32_t, 2>>(part.bytes(field(ends)));
  for (size_t at = 0; at < pairs.size(); ++at) {
    std::string line = strf("{}: {} {} #{}{}", split ? name(*split) : "other", names[pairs[at][0]],
                            names[pairs[at][1]], view_as<uint32_t>(part.bytes(field(ids)))[at],
                            time_text(view_as<Time>(part.bytes(field(times))), at));
    for (const LabelSet& set : stored.manifest.edge_types[type].labels) {
      line += set.kind == "class" ? strf(" ={}", view_as<int32_t>(part.bytes(field(labels)))[at])
                                  : strf(" ={}", view_as<float>(part.bytes(field(labels)))[at]);
    }
    stored.examples.insert(line);
  }
}

}  // namespace

StoredEdges::StoredEdges(const fs::path& directory) : manifest(load_manifest(directory)) {
  std::vector<Part> parts;
  Words names;
  for (int number = 0; number < manifest.all_parts().end; ++number) {
    const Part& part = parts.emplace_back(directory, manifest, number);
    for (size_t type = 0; type < manifest.node_types.size(); ++type) {
      for (size_t row = 0; row < part.nodes_of(type).size(); ++row)
        names.push_back(part.original_id(type, row));
    }
  }
  for (const Part& part : parts) {
    read_messages(part, names, *this);
    for (size_t type = 0; type < manifest.edge_types.size(); ++type) {
      for (const std::optional<Split> split : splits_and_rest)
        read_examples(part, names, type, split, *this);
    }
  }
}

}  // namespace drover::testing
