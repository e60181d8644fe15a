#include "dist-runtime/prepare/cli/inspect.hpp"

#include "base/json.hpp"
#include "base/table.hpp"
#include "base/text.hpp"
#include "dist-runtime/graph/features_json.hpp"
#include "dist-runtime/graph/verify.hpp"
#include "dist-runtime/prepare/formats/dates.hpp"

namespace drover::prepare {
namespace {

double cut_share(const graph::Manifest& manifest) {
  return static_cast<double>(manifest.cut_edges) /
         static_cast<double>(std::max<uint64_t>(manifest.edges(), 1));
}

uint64_t withheld(const graph::Manifest& manifest, graph::Split split) {
  return manifest.rows(graph::array::withheld_edges(split));
}

/// The split's edges, including the withheld ones.
uint64_t edges_in(const graph::Manifest& manifest, graph::Split split) {
  return withheld(manifest, split) + (split == graph::Split::train
                                          ? manifest.edges()
                                          : manifest.rows(graph::array::held_out_edges(split)));
}

uint64_t stored_edges(const graph::Manifest& manifest) {
  return edges_in(manifest, graph::Split::train) + edges_in(manifest, graph::Split::valid) +
         edges_in(manifest, graph::Split::test);
}

uint64_t split_size(const graph::PartSpec& part, graph::Split split) {
  uint64_t size = 0;
  for (size_t type = 0; type < part.nodes.size(); ++type)
    size += part.rows(graph::array::split(split, type));
  return size;
}

/// The sum of something over the parts.
template <class Count>
uint64_t total(const graph::Manifest& manifest, Count count) {
  uint64_t sum = 0;
  for (const graph::PartSpec& part : manifest.parts) sum += count(part);
  return sum;
}

uint64_t split_size(const graph::Manifest& manifest, graph::Split split) {
  return total(manifest, [&](const graph::PartSpec& part) { return split_size(part, split); });
}

uint64_t nodes_of_type(const graph::Manifest& manifest, size_t type) {
  return total(manifest, [&](const graph::PartSpec& part) { return part.nodes[type]; });
}

uint64_t width_of(const graph::NodeType& type) {
  return type.features.empty() ? 0 : type.features[0].width;
}

uint64_t classes_of(const graph::NodeType& type) {
  return type.labels.empty() || type.labels[0].kind == "value" ? 0 : type.labels[0].classes;
}

/// `count` of the first node type for which it is not 0.
uint64_t first_of(const graph::Manifest& manifest, uint64_t (*count)(const graph::NodeType&)) {
  const auto found = std::ranges::find_if(manifest.node_types, count);
  return found == manifest.node_types.end() ? 0 : count(*found);
}

std::string describe_labels(std::span<const graph::LabelSet> sets,
                            std::string_view each = "a node") {
  if (sets.empty()) return "none";
  const graph::LabelSet& set = sets[0];
  if (set.kind != "class") return strf("{} {} ({})", counted(set.classes, "value"), each, set.kind);
  return counted(set.classes, "class") +
         (set.class_names.empty() ? "" : ": " + listed(set.class_names, 3));
}

std::string describe_storage(const graph::Manifest& manifest, size_t node_type) {
  const ElementType type = manifest.feature_type(node_type);
  return type == ElementType::f32 ? "" : strf(" in {}", name(type));
}

std::string describe_nodes(const graph::Manifest& manifest) {
  if (manifest.node_types.size() == 1) {
    const graph::NodeType& type = manifest.node_types[0];
    return strf(
        "features  {}\nlabels    {}\n",
        width_of(type) > 0 ? format_count(width_of(type)) + describe_storage(manifest, 0) : "none",
        printable(describe_labels(type.labels)));
  }
  std::string text;
  for (size_t number = 0; number < manifest.node_types.size(); ++number) {
    const graph::NodeType& type = manifest.node_types[number];
    text += printable(strf("type      {}: {}, {}{}; labels: {}", type.name,
                           counted(nodes_of_type(manifest, number), "node"),
                           counted(width_of(type), "feature") + describe_storage(manifest, number),
                           type.times.empty() ? "" : ", times", describe_labels(type.labels))) +
            "\n";
  }
  return text;
}

uint64_t edges_of_type(const graph::Manifest& manifest, size_t type) {
  return total(manifest, [&](const graph::PartSpec& part) { return part.edges[type]; });
}

/// Only the types whose edges have more than ends, and of those only the first.
std::string describe_edge_types(const graph::Manifest& manifest) {
  constexpr size_t most = 12;
  std::string text;
  size_t found = 0;
  for (size_t number = 0; number < manifest.edge_types.size(); ++number) {
    const graph::EdgeType& type = manifest.edge_types[number];
    if ((type.columns.empty() && type.labels.empty()) || ++found > most) continue;
    text +=
        printable(strf("relation  {}: {}, {}{}{}; labels: {}", type.name,
                       counted(edges_of_type(manifest, number), "edge"),
                       counted(type.feature_width(), "feature"), type.weighted ? ", weights" : "",
                       type.timed ? ", times" : "", describe_labels(type.labels, "an edge"))) +
        "\n";
    std::vector<std::string> sizes;
    uint64_t examples = 0;
    for (const std::optional<graph::Split> split : graph::splits_and_rest) {
      const uint64_t count = manifest.example_count(number, split);
      examples += count;
      if (split || count > 0)
        sizes.push_back(strf("{} {}", format_count(count), split ? name(*split) : "in no split"));
    }
    if (examples > 0) text += strf("split     {}: {}\n", printable(type.name), join(sizes, ", "));
  }
  if (found > most) text += strf("relation  and {} more; see --json\n", format_count(found - most));
  return text;
}

std::string describe_timeline(const graph::Timeline& timeline) {
  const auto moment = [&](graph::Time time) {
    return timeline.ticks_per_second == ticks_per_second ? format_date(time) + " UTC"
                                                         : std::to_string(time);
  };
  const std::optional<graph::Time> end = timeline.training_end;
  return strf("times     up to {}{}\n", moment(timeline.latest),
              end && *end != graph::timeless ? "; training edges up to " + moment(*end - 1) : "");
}

Json edge_type_json(const graph::Manifest& manifest, size_t number) {
  const graph::EdgeType& type = manifest.edge_types[number];
  Json json{{"name", type.name},
            {"source", type.source},
            {"target", type.target},
            {"edges", edges_of_type(manifest, number)},
            {"timed", type.timed},
            {"weighted", type.weighted},
            {"features", type.feature_width()},
            {"columns", type.features.empty() ? Json::array() : Json(type.features[0].columns)},
            {"label_kind", type.labels.empty() ? Json() : Json(type.labels[0].kind)}};
  for (const std::optional<graph::Split> split : graph::splits_and_rest)
    json["examples"][split ? name(*split) : "other"] = manifest.example_count(number, split);
  return json;
}

std::string describe_parts(const graph::Manifest& manifest) {
  const auto share = [&](uint64_t count, uint64_t all) {
    if (all == 0) return std::string("0");
    return strf("{} ({:.2f})", format_count(count),
                static_cast<double>(count * manifest.parts.size()) / static_cast<double>(all));
  };
  Table table({"PART", "NODES (BALANCE)", "EDGES", "TRAIN", "SIZE"});
  const std::array all{manifest.nodes(), manifest.edges(),
                       split_size(manifest, graph::Split::train)};
  for (size_t number = 0; number < manifest.parts.size(); ++number) {
    const graph::PartSpec& part = manifest.parts[number];
    table.add({std::to_string(number), share(part.node_count(), all[0]),
               share(part.edge_count(), all[1]),
               share(split_size(part, graph::Split::train), all[2]), format_size(part.bytes())});
  }
  return table.text();
}

}  // namespace

std::string describe_graph(const graph::Manifest& manifest) {
  std::string text = strf(
      "graph     {}\nnodes     {}\nedges     {} ({}); {:.1f}% are cut\n", printable(manifest.id),
      format_count(manifest.nodes()), format_count(stored_edges(manifest)),
      manifest.undirected ? "both directions" : "as given", 100 * cut_share(manifest));
  if (manifest.edge_types.size() > 1) {
    std::vector<std::string> names;
    names.reserve(manifest.edge_types.size());
    for (const graph::EdgeType& type : manifest.edge_types) names.push_back(printable(type.name));
    text += strf("relations {}: {}\n", format_count(names.size()), listed(names, 3));
  }
  if (manifest.timeline) text += describe_timeline(*manifest.timeline);
  text += describe_nodes(manifest);
  const auto add_split = [&](std::string_view what, uint64_t train, uint64_t valid, uint64_t test) {
    text += strf("split     {}: {} train, {} valid, {} test\n", what, format_count(train),
                 format_count(valid), format_count(test));
  };
  add_split("nodes", split_size(manifest, graph::Split::train),
            split_size(manifest, graph::Split::valid), split_size(manifest, graph::Split::test));
  text += describe_edge_types(manifest);
  if (stored_edges(manifest) > manifest.edges()) {
    add_split("edges", edges_in(manifest, graph::Split::train),
              edges_in(manifest, graph::Split::valid), edges_in(manifest, graph::Split::test));
  }
  if (const uint64_t train = withheld(manifest, graph::Split::train),
      valid = withheld(manifest, graph::Split::valid);
      train + valid > 0) {
    add_split("withheld among those", train, valid, 0);
  }
  return text + "\n" + describe_parts(manifest);
}

std::string graph_json(const graph::Manifest& manifest) {
  Json json{{"id", manifest.id},
            {"nodes", manifest.nodes()},
            {"edges", stored_edges(manifest)},
            {"undirected", manifest.undirected},
            {"features", first_of(manifest, width_of)},
            {"classes", first_of(manifest, classes_of)},
            {"relations", manifest.edge_types.size()},
            {"parts", manifest.parts.size()},
            {"cut", cut_share(manifest)}};
  for (const graph::Split split : graph::all_splits) {
    json["splits"][name(split)] = split_size(manifest, split);
    json["edge_splits"][name(split)] = edges_in(manifest, split);
    json["withheld_edges"][name(split)] = withheld(manifest, split);
  }
  for (size_t number = 0; number < manifest.node_types.size(); ++number) {
    const graph::NodeType& type = manifest.node_types[number];
    json["node_types"].push_back(
        {{"name", type.name},
         {"nodes", nodes_of_type(manifest, number)},
         {"ids", type.ids},
         {"timed", !type.times.empty()},
         {"features", width_of(type)},
         {"feature_type", name(manifest.feature_type(&type - manifest.node_types.data()))},
         {"classes", classes_of(type)},
         {"columns", type.features.empty() ? Json::array() : Json(type.features[0].columns)}});
  }
  for (size_t number = 0; number < manifest.edge_types.size(); ++number)
    json["edge_types"].push_back(edge_type_json(manifest, number));
  if (const auto& timeline = manifest.timeline) {
    json["timeline"] = {{"column", timeline->column},
                        {"ticks_per_second", timeline->ticks_per_second},
                        {"latest", timeline->latest},
                        {"training_end", timeline->training_end}};
  }
  for (const graph::PartSpec& part : manifest.parts) {
    json["by_part"].push_back({{"nodes", part.node_count()},
                               {"edges", part.edge_count()},
                               {"train", split_size(part, graph::Split::train)},
                               {"bytes", part.bytes()}});
  }
  return dump_for_terminal(json);
}

std::vector<std::string> find_damage(const fs::path& graph, const graph::Manifest& manifest) {
  std::vector<std::string> damage;
  for (int part = 0; part < manifest.all_parts().end; ++part) {
    try {
      graph::verify(graph::Part(graph, manifest, part), manifest, [] {});
    } catch (const Error& error) {
      damage.emplace_back(error.what());
    }
  }
  return damage;
}

}  // namespace drover::prepare
