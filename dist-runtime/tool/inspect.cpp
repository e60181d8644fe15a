#include "dist-runtime/tool/inspect.hpp"

#include "base/text.hpp"
#include "dist-runtime/graph/verify.hpp"
#include "protocol/json.hpp"

namespace drover {
namespace {

double cut_share(const Manifest& manifest) {
  return static_cast<double>(manifest.cut_edges) /
         static_cast<double>(std::max<uint64_t>(manifest.edges(), 1));
}

}  // namespace

std::string describe_graph(const Manifest& manifest) {
  const auto split = [&](Split which) { return format_count(manifest.split_size(which)); };
  std::string text = strf(
      "graph     {}\nnodes     {}\nedges     {} ({}); {:.1f}% are cut\nfeatures  {}\n"
      "classes   {}\nsplit     {} train, {} valid, {} test\n\n",
      printable(manifest.id), format_count(manifest.nodes()), format_count(manifest.edges()),
      manifest.undirected ? "both directions" : "as given", 100 * cut_share(manifest),
      format_count(manifest.feature_width()), format_count(manifest.classes()), split(Split::train),
      split(Split::valid), split(Split::test));
  const auto row = [&](const auto&... cells) {
    text += strf("{:<4} {:>13} {:>15} {:>11} {:>10}\n", cells...);
  };
  row("PART", "NODES", "EDGES", "TRAIN", "SIZE");
  for (size_t number = 0; number < manifest.parts.size(); ++number) {
    const PartSpec& part = manifest.parts[number];
    row(number, format_count(part.node_count()), format_count(part.edge_count()),
        format_count(part.rows(array::split(Split::train))), format_size(part.bytes()));
  }
  return text;
}

std::string graph_json(const Manifest& manifest) {
  Json json{{"id", manifest.id},
            {"nodes", manifest.nodes()},
            {"edges", manifest.edges()},
            {"undirected", manifest.undirected},
            {"features", manifest.feature_width()},
            {"classes", manifest.classes()},
            {"parts", manifest.parts.size()},
            {"cut", cut_share(manifest)}};
  for (const Split split : all_splits) json["splits"][name(split)] = manifest.split_size(split);
  for (const PartSpec& part : manifest.parts) {
    json["by_part"].push_back({{"nodes", part.node_count()},
                               {"edges", part.edge_count()},
                               {"train", part.rows(array::split(Split::train))},
                               {"bytes", part.bytes()}});
  }
  return dump(json, 2) + "\n";
}

std::vector<std::string> find_damage(const fs::path& graph, const Manifest& manifest) {
  std::vector<std::string> damage;
  for (int part = 0; part < manifest.all_parts().end; ++part) {
    try {
      verify(Part(graph, manifest, part), manifest, [] {});
    } catch (const Error& error) {
      damage.emplace_back(error.what());
    }
  }
  return damage;
}

}  // namespace drover
