#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "dist-runtime/prepare/formats/numpy.hpp"
#include "dist-runtime/prepare/ingest/layouts.hpp"

namespace drover::prepare {
namespace {

std::optional<fs::path> find_table(const fs::path& folder, std::string_view stem) {
  std::optional<fs::path> found;
  for (const char* extension : {"csv.gz", "csv", "csv.zst", "npy", "npz", "parquet"}) {
    const fs::path path = folder / strf("{}.{}", stem, extension);
    if (!path_exists(path)) continue;
    if (found) {
      fail("there are both {} and {}; remove the one that is not meant", found->native(),
           path.filename().native());
    }
    found = path;
  }
  return found;
}

fs::path require_table(const fs::path& folder, std::string_view stem) {
  if (auto path = find_table(folder, stem)) return *path;
  fail("{} has neither {}.csv.gz nor {}.csv", folder.native(), stem, stem);
}

EdgeFiles find_edges(const fs::path& folder, const Sources& sources) {
  EdgeFiles edges{.table = sources.by_position(require_table(folder, "edge"), TableRole::edges)};
  if (const auto count = find_table(folder, "num-edge-list"))
    edges.count = sources.count_in(*count);
  for (const std::string& name : list_directory(folder)) {
    const bool data =
        name.starts_with("edge-") || name.starts_with("edge_") || name.starts_with("node_");
    if (data && !name.starts_with("edge_reltype"))
      sources.workspace.note("left out", folder / name);
  }
  return edges;
}

void find_node_tables(const fs::path& features, const fs::path& labels, NodeFiles& nodes,
                      const Sources& sources) {
  if (const auto file = find_table(features, "node-feat")) {
    nodes.features = {sources.by_position(*file, TableRole::features)};
  }
  if (const auto file = find_table(labels, "node-label")) {
    nodes.labels = sources.by_position(*file, TableRole::labels);
  }
}

Description describe_csv(const fs::path& raw, const Sources& sources) {
  Description graph{.layout = "OGB's CSV layout",
                    .nodes = {{.count = sources.count_in(require_table(raw, "num-node-list"))}},
                    .edges = {find_edges(raw, sources)}};
  if (const auto relations = find_table(raw, "edge_reltype")) {
    TableSource& edges = graph.edges[0].table;
    edges = with_relations(edges, sources.by_position(*relations, TableRole::labels),
                           sources.workspace);
  }
  find_node_tables(raw, raw, graph.nodes[0], sources);
  return graph;
}

Description describe_binary(const fs::path& raw, const Sources& sources) {
  Description graph = describe_npz(raw / "data.npz", sources);
  graph.layout = "OGB's binary layout";
  find_node_tables(raw, raw, graph.nodes[0], sources);
  return graph;
}

/// A name that becomes part of a path.
std::string type_name(const Rows& rows, const std::string& name) {
  if (name.empty() || contains(name, "/") || name[0] == '.') {
    rows.refuse(strf("{} is not the name of a type", in_quotes(name)));
  }
  return name;
}

std::string folder_of(const graph::EdgeType& type) {
  return strf("{}___{}___{}", type.source, type.name, type.target);
}

Description describe_typed(const fs::path& raw, const Sources& sources) {
  Description graph{.layout = "OGB's heterogeneous layout"};
  const auto counts =
      sources.open(require_table(raw, "num-node-dict"), {.text = {.header = true}}).open();
  if (!counts->next() || counts->shape().names.empty()) counts->refuse("it has no counts of nodes");
  for (size_t type = 0; type < counts->shape().width; ++type) {
    const auto count = whole_number_in(counts->cell(type));
    if (!count || *count < 0) counts->refuse("the row should be counts of nodes");
    NodeFiles& nodes = graph.nodes.emplace_back(
        NodeFiles{.name = type_name(*counts, counts->shape().names[type]),
                  .count = DeclaredCount{static_cast<uint64_t>(*count), counts->where()}});
    find_node_tables(raw / "node-feat" / nodes.name, raw / "node-label" / nodes.name, nodes,
                     sources);
  }
  if (counts->next()) counts->refuse("this is a set of several graphs, and Drover trains on one");

  const auto triplets = sources
                            .open(require_table(raw, "triplet-type-list"),
                                  {.text = {.header = false, .least_columns = 3}})
                            .open();
  while (triplets->next()) {
    const auto word = [&](size_t at) { return type_name(*triplets, text_of(triplets->cell(at))); };
    const graph::EdgeType type{.name = word(1), .source = word(0), .target = word(2)};
    graph.edges.push_back(find_edges(raw / "relations" / folder_of(type), sources));
    graph.edges.back().types = {type};
    graph.edges.back().types_given = true;
  }
  return graph;
}

std::optional<fs::path> choose_split(const fs::path& folder, const std::string& wanted) {
  std::vector<std::string> names = list_directory(folder);
  std::erase_if(names, [&](const std::string& name) {
    return name.starts_with('.') || !fs::is_directory(folder / name);
  });
  if (std::ranges::count(names, wanted) > 0) return folder / wanted;
  if (fs::is_directory(wanted)) return std::nullopt;
  if (!wanted.empty()) {
    fail("{} has no split {}; it has {}", folder.native(), in_quotes(wanted),
         names.empty() ? "none" : listed(names));
  }
  if (names.size() > 1) {
    fail("{} has the splits {}; choose one with --split", folder.native(), listed(names));
  }
  return names.empty() ? std::nullopt : std::optional(folder / names[0]);
}

/// Adds the held-out edges of `all`, if the folder has any. Its training edges are the graph's own.
bool find_link_splits(const fs::path& folder, EdgeFiles all, Description& graph,
                      const Sources& sources) {
  const auto test = find_table(folder, "test");
  const auto width_of = [&](const fs::path& file) {
    return sources.open(file, sources.hints(TableRole::splits)).open()->shape().width;
  };
  if (!test || width_of(*test) < 2) return false;
  for (const graph::Split split : {graph::Split::valid, graph::Split::test}) {
    const fs::path file = require_table(folder, name(split));
    const size_t width = width_of(file);
    all.table = sources.edges(file, width == 3 ? std::vector<std::string>{"1", "2", "3"}
                                               : std::vector<std::string>{"1", "2"});
    all.split = split;
    all.count.reset();
    all.may_repeat = true;
    graph.edges.push_back(all);
  }
  return true;
}

void refuse_pickled_splits(const fs::path& folder) {
  if (!path_exists(folder / "train.pt") && !path_exists(folder / "split_dict.pt")) return;
  fail(
      "{} has splits that PyTorch saved, which Drover cannot read; with numpy.save, write the "
      "held-out edges there as valid.npy and test.npy, a row of source and target, or of head, "
      "relation and tail, for each (in a typed graph, in a folder named as in raw/relations). Or "
      "say --split none to go without them",
      folder.native());
}

void find_splits(const fs::path& folder, bool typed, Description& graph, const Sources& sources) {
  bool links = false;
  for (size_t at = 0, tables = graph.edges.size(); at < tables; ++at) {
    links |= find_link_splits(typed ? folder / folder_of(graph.edges[at].types[0]) : folder,
                              graph.edges[at], graph, sources);
  }
  if (links) return;
  if (!find_table(folder, "train")) refuse_pickled_splits(folder);
  for (NodeFiles& nodes : graph.nodes) {
    const fs::path own = typed ? folder / nodes.name : folder;
    if (!path_exists(own)) continue;
    for (const graph::Split split : graph::all_splits) {
      nodes.splits.at(static_cast<size_t>(split)) =
          sources.open(require_table(own, name(split)), sources.hints(TableRole::splits));
    }
  }
}

}  // namespace

std::optional<Description> describe_ogb(const fs::path& folder, const Sources& sources) {
  // People also name the raw folder itself.
  const bool nested = path_exists(folder / "raw");
  const fs::path raw = nested ? folder / "raw" : folder;
  if (path_exists(raw / "edge_index_dict.npz")) {
    fail(
        "{} is heterogeneous and in OGB's binary layout, which is not read as it is; a TOML "
        "description can name its arrays",
        folder.native());
  }
  const bool typed = find_table(raw, "triplet-type-list").has_value();
  const bool binary = path_exists(raw / "data.npz");
  if (!typed && !binary && !find_table(raw, "num-node-list") &&
      !(nested && find_table(raw, "edge"))) {
    return std::nullopt;
  }
  Description graph = typed    ? describe_typed(raw, sources)
                      : binary ? describe_binary(raw, sources)
                               : describe_csv(raw, sources);
  const InputOptions& options = sources.options;
  const fs::path root = nested || path_exists(folder / "split") ? folder : folder / "..";
  if (options.draws_split || options.split == "none" ||
      !std::ranges::all_of(options.split_files, &std::string::empty)) {
    if (path_exists(root / "split")) sources.workspace.note("left out", root / "split");
    return graph;
  }
  if (const auto split = choose_split(root / "split", options.split)) {
    find_splits(*split, typed, graph, sources);
  }
  return graph;
}

}  // namespace drover::prepare
