#include "tests/inputs/stored_graph.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"
#include "dist-runtime/graph/verify.hpp"

namespace drover::testing {
namespace {

using namespace graph;

std::string label_of(const Part& part, const LabelSet& set, size_t type, size_t row) {
  if (set.kind == "class") {
    const int32_t label = part.array<int32_t>(array::labels(type), ElementType::i32)[row];
    return label < 0                 ? ""
           : set.class_names.empty() ? std::to_string(label)
                                     : set.class_names[label];
  }
  Words values;
  for (const float value : part.array<float>(array::labels(type), ElementType::f32)
                               .subspan(row * set.classes, set.classes)) {
    if (!std::isnan(value)) values.push_back(strf("{}", value));
  }
  return join(values, " ");
}

}  // namespace

StoredGraph::StoredGraph(const fs::path& directory) {
  const Manifest manifest = load_manifest(directory);
  std::vector<Part> parts;
  Words names;
  for (int number = 0; number < manifest.all_parts().end; ++number) {
    const Part& part = parts.emplace_back(directory, manifest, number);
    verify(part, manifest, [] {});
    for (size_t type = 0; type < manifest.node_types.size(); ++type) {
      const NodeType& nodes = manifest.node_types[type];
      const auto rows = part.array<float>(array::features(type), ElementType::f32);
      for (size_t row = 0; row < manifest.parts[number].nodes[type]; ++row) {
        const std::string& name = names.emplace_back(
            (manifest.node_types.size() > 1 ? nodes.name + "/" : "") + part.original_id(type, row));
        part_of[name] = number;
        if (!nodes.features.empty()) {
          const auto own = rows.subspan(row * nodes.features[0].width, nodes.features[0].width);
          features[name] = {own.begin(), own.end()};
        }
        const std::string label =
            nodes.labels.empty() ? "" : label_of(part, nodes.labels[0], type, row);
        if (!label.empty()) labels[name] = label;
      }
      for (const Split split : all_splits) {
        for (const NodeId node : part.split(split, type))
          splits[names.at(index(node))] = name(split);
      }
    }
  }
  const auto edge = [&](uint32_t source, size_t type, uint32_t target) {
    const std::string relation =
        manifest.edge_types.size() > 1 ? manifest.edge_types[type].name + " " : "";
    return strf("{} {}{}", names.at(source), relation, names.at(target));
  };
  for (const Part& part : parts) {
    const auto types = part.array<uint16_t>(array::edge_types, ElementType::u16);
    for (uint32_t row = 0; row < part.nodes().size(); ++row) {
      for (uint64_t at = part.edges().offsets[row]; at < part.edges().offsets[row + 1]; ++at) {
        edges.insert(edge(index(part.edges().sources[at]), types.empty() ? 0 : types[at],
                          part.nodes().begin + row));
      }
    }
    for (const Split split : all_splits) {
      for (const auto [source, type, target] : part.withheld(split)) {
        const std::string line = edge(index(source), type, index(target));
        withheld.insert(split == Split::train ? line : strf("{}: {}", name(split), line));
      }
      for (const auto [source, type, target] :
           part.array<std::array<uint32_t, 3>>(array::held_out_edges(split), ElementType::u32)) {
        edges.insert(strf("{}: {}", name(split), edge(source, type, target)));
      }
    }
  }
}

Outcome Partitioning::run(const Words& arguments) const {
  remove_tree(files.path("out"));
  const bool counted = std::ranges::count(arguments, "--parts") > 0;
  return Program({.argv = Words{built("drover"), "partition", "--out", "out"} + arguments +
                          (counted ? Words() : Words{"--parts", "2"}),
                  .directory = files.path()})
      .wait();
}

StoredGraph Partitioning::graph(const Words& arguments) {
  const Outcome outcome = run(arguments);
  said = outcome.err + outcome.out;
  if (outcome.code != 0)
    fail("partition {} exited with {}:\n{}", join(arguments, " "), outcome.code, said);
  return StoredGraph(files.path("out"));
}

std::string Partitioning::refusal(const Words& arguments) const {
  const Outcome outcome = run(arguments);
  if (outcome.code != 2 || path_exists(files.path("out")) ||
      path_exists(files.path("out.partial"))) {
    fail("partition {} was not cleanly refused:\n{}{}", join(arguments, " "), outcome.err,
         outcome.out);
  }
  return outcome.err.substr(std::min(outcome.err.rfind("drover: "), outcome.err.size()));
}

}  // namespace drover::testing
