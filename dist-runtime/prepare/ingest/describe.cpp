#include <algorithm>

#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "dist-runtime/prepare/formats/foreign_formats.hpp"
#include "dist-runtime/prepare/formats/matrix_market.hpp"
#include "dist-runtime/prepare/ingest/layouts.hpp"

namespace drover::prepare {
namespace {

/// The file's extension, ignoring a compression suffix.
std::string extension_of(fs::path file) {
  if (file.extension() == ".gz" || file.extension() == ".zst") file.replace_extension();
  return lowercase(file.extension().native());
}

std::string stem_of(const fs::path& file) {
  const std::string name = file.filename();
  return name.substr(0, name.find('.'));
}

std::vector<fs::path> files_ending(const fs::path& folder, std::string_view extension) {
  std::vector<fs::path> files;
  for (const std::string& name : list_directory(folder.empty() ? "." : folder)) {
    if (name[0] != '.' && extension_of(name) == extension) files.push_back(folder / name);
  }
  return files;
}

/// OpenKE's files, such as train2id.txt, have the relation last.
TableSource edges_in(const std::string& pattern, const Sources& sources) {
  const bool openke = sources.options.columns.empty() && stem_of(pattern).ends_with("2id");
  return sources.edges(pattern,
                       openke ? std::vector<std::string>{"1", "3", "2"} : sources.options.columns);
}

Description describe_edge_list(const std::string& pattern, const Sources& sources) {
  const size_t shards = find_shards(pattern).size();
  return {.layout = "a list of edges" + (shards > 1 ? ", in " + counted(shards, "shard") : ""),
          .nodes = {{}},
          .edges = {{.table = edges_in(pattern, sources)}}};
}

Description describe_matrix_market(const fs::path& file, const Sources& sources) {
  Workspace& workspace = sources.workspace;
  const auto open = [file, &workspace] {
    return std::make_unique<MatrixMarket>(open_bytes(file, workspace));
  };
  const auto matrix = open();
  const auto nodes = [&](const char* name, uint64_t count) {
    return NodeFiles{.name = name, .count = DeclaredCount{count, matrix->where()}, .first_id = 1};
  };
  Description graph{.layout = strf("Matrix Market: an edge from each entry's row to its column{}",
                                   matrix->has_values() ? "; the values are not used" : ""),
                    .nodes = {nodes("node", matrix->matrix_rows())},
                    .edges = {{.table = {.name = file, .open = open, .by_position = true}}}};
  if (matrix->is_bipartite()) {
    graph.nodes = {nodes("row", matrix->matrix_rows()), nodes("column", matrix->matrix_columns())};
    graph.edges[0].types = {{.name = "entry", .source = "row", .target = "column"}};
  }
  return graph;
}

/// `file` is the .cites or the .content.
std::optional<Description> describe_linqs(const fs::path& file, const Sources& sources) {
  const auto sibling = [&](std::string_view extension) -> std::optional<fs::path> {
    for (const fs::path& other : files_ending(file.parent_path(), extension)) {
      if (stem_of(other) == stem_of(file)) return other;
    }
    return std::nullopt;
  };
  const auto cites = sibling(".cites");
  const auto content = sibling(".content");
  if (!cites || !content) return std::nullopt;

  TableSource features = sources.open(*content, sources.hints(TableRole::features));
  TableSource labels = features;
  const size_t width = features.open()->shape().width;
  if (width < 3) fail("{}: each row should be an id, features and a class", content->native());
  for (size_t column = 2; column < width; ++column) {
    features.columns.push_back(std::to_string(column));
  }
  labels.columns = {std::to_string(width)};
  const auto& chosen = sources.options.columns;
  return Description{
      .layout = "LINQS: an edge from each citing paper to the cited one",
      .nodes = {{.features = {features}, .labels = labels, .id_columns = {"1"}}},
      .edges = {{.table = sources.edges(
                     *cites, chosen.empty() ? std::vector<std::string>{"2", "1"} : chosen)}}};
}

/// The first line that is neither blank nor a comment.
std::string opening_of(std::string_view text) {
  for (const std::string_view line : lines(text)) {
    if (!trim(line).empty() && trim(line)[0] != '#') return std::string(trim(line));
  }
  return "";
}

Description describe_file(const fs::path& file, const Sources& sources) {
  const Format format = format_of(*open_bytes(file, sources.workspace));
  if (format == Format::zip) return describe_npz(file, sources);
  if (format == Format::matrix_market) return describe_matrix_market(file, sources);
  if (format == Format::text) {
    const std::string extension = extension_of(file);
    const std::string start =
        decode_text(open_bytes(file, sources.workspace)->peek(64 * kib), file);
    const std::string opening = opening_of(start);
    const bool pasted_json =
        extension == ".json" && (opening.starts_with("```") || opening.starts_with("//"));
    if (pasted_json || opening == "{" || (opening.starts_with('{') && contains(opening, "\":"))) {
      return describe_distdgl(file, sources);
    }
    if (extension == ".toml" || opening.starts_with("[nodes") || opening.starts_with("[[edges")) {
      return describe_toml(file, sources);
    }
    if (extension == ".cites" || extension == ".content") {
      if (auto linqs = describe_linqs(file, sources)) return *linqs;
      if (extension == ".content") fail("{} has no .cites file beside it", file.native());
    }
    refuse_foreign_graph(start, file);
    if (sources.options.columns.empty() && is_one_of(extension, ".adjlist .adj .graph .metis")) {
      fail(
          "{} is named as {}, which Drover does not read; write a row for each edge, or say "
          "--columns 1,2 if it has that",
          file.native(), extension.starts_with(".adj") ? "an adjacency list" : "a METIS graph");
    }
  }
  return describe_edge_list(file, sources);
}

/// Refuses a folder whose files' names say that they are not all the same kind of edges.
void expect_only_shards(const fs::path& folder) {
  std::map<std::string, std::string> kinds;
  bool telling = false;
  for (const fs::path& file : find_shards(folder)) {
    std::string kind = lowercase(stem_of(file));
    std::erase_if(kind, [](char letter) { return letter < 'a' || letter > 'z'; });
    kinds.emplace(kind, file.filename());
    for (const std::string_view word : words("train valid test label target feat node"))
      telling |= contains(kind, word);
  }
  if (!telling || kinds.size() == 1) return;
  fail(
      "{} has both {} and {}, which do not look like shards of one table; name the edges' file or "
      "a "
      "glob, or for splits put the shards in folders called train, valid and test",
      folder.native(), kinds.begin()->second, kinds.rbegin()->second);
}

Description describe_folder(const fs::path& folder, const Sources& sources) {
  if (auto ogb = describe_ogb(folder, sources)) return *ogb;
  if (path_exists(graph::manifest_path(folder))) {
    fail("{} is a graph that is partitioned already; its parts run on any number of hosts",
         folder.native());
  }
  if (const auto cites = files_ending(folder, ".cites"); cites.size() == 1) {
    return describe_file(cites[0], sources);
  }
  if (const auto json = files_ending(folder, ".json");
      json.size() == 1 && path_exists(folder / "part0")) {
    return describe_distdgl(json[0], sources);
  }
  const auto splits = find_split_files(folder);
  if (splits[0] && (splits[1] || splits[2])) {
    Description graph{.layout = "edges for training, validation and test", .nodes = {{}}};
    for (const graph::Split split : graph::all_splits) {
      if (const auto& file = splits.at(static_cast<size_t>(split))) {
        graph.edges.push_back({.table = edges_in(*file, sources), .split = split});
      }
    }
    return graph;
  }
  expect_only_shards(folder);
  return describe_edge_list(folder, sources);
}

Description recognise(const Sources& sources) {
  const std::string& input = sources.options.input;
  if (fs::is_directory(input)) return describe_folder(input, sources);
  const auto shards = find_shards(input);
  return shards.size() == 1 ? describe_file(shards[0], sources)
                            : describe_edge_list(input, sources);
}

void add_split_files(NodeFiles& nodes, const Sources& sources) {
  std::array<std::string, 3> files = sources.options.split_files;
  if (const std::string& folder = sources.options.split; fs::is_directory(folder)) {
    const auto found = find_split_files(folder);
    if (!found[0]) fail("--split: {} has no file called train, of any extension", folder);
    std::ranges::transform(found, files.begin(), [](auto& file) { return file.value_or(""); });
  }
  if (std::ranges::all_of(files, &std::string::empty)) return;
  nodes.splits = {};
  for (size_t split = 0; split < files.size(); ++split) {
    if (!files[split].empty()) nodes.splits[split] = sources.named(files[split], TableRole::splits);
  }
}

void name_node_types(Description& graph, const InputOptions& options) {
  std::vector<std::string> names = options.node_types;
  if (names.empty()) return;
  if (names.size() > 2 || std::ranges::count(names, "") > 0)
    fail("--node-types takes SOURCE,TARGET, or one name for both");
  if (names.front() == names.back()) names.resize(1);
  if (std::ranges::any_of(graph.edges, &EdgeFiles::types_given) || graph.nodes[0].table ||
      names.size() < graph.nodes.size()) {
    fail("{} has its own node types; leave out --node-types", options.input);
  }
  if (names.size() > graph.nodes.size()) {
    const NodeFiles& nodes = graph.nodes[0];
    if (!nodes.features.empty() || nodes.labels)
      fail("{} has features or labels for one node type; leave out --node-types", options.input);
    graph.nodes.push_back(nodes);
  }
  for (size_t type = 0; type < names.size(); ++type) graph.nodes[type].name = names[type];
  for (EdgeFiles& edges : graph.edges) {
    edges.types[0].source = names.front();
    edges.types[0].target = names.back();
    edges.types_given = true;
  }
}

void add_named_files(Description& graph, const Sources& sources) {
  InputOptions options = sources.options;
  if (graph.has_named_arrays) {
    options.features.clear();
    if (!graph.has_labels_in_file) options.labels.clear();
  }
  const bool names_splits = fs::is_directory(options.split) ||
                            !std::ranges::all_of(options.split_files, &std::string::empty);
  if (graph.nodes.size() > 1 &&
      (!options.features.empty() || !options.labels.empty() || names_splits)) {
    fail(
        "this graph has several node types, so a TOML description must say whose features, labels "
        "and splits are in which files");
  }
  NodeFiles& nodes = graph.nodes[0];
  if (nodes.table && (!options.features.empty() || !options.labels.empty()))
    fail("the nodes of {} have a file; name its features and labels there", options.input);
  if (!options.features.empty()) {
    nodes.features = {sources.named(options.features, TableRole::features)};
  }
  if (!options.labels.empty()) nodes.labels = sources.named(options.labels, TableRole::labels);
  add_split_files(nodes, sources);
  for (NodeFiles& each : graph.nodes) {
    if (!options.id_columns.empty()) each.id_columns = options.id_columns;
    if (options.label_kind != LabelKind::automatic) each.label_options.kind = options.label_kind;
    if (options.first_id) each.first_id = options.first_id;
    std::ranges::copy(options.missing_labels, std::back_inserter(each.label_options.missing));
    if (options.draws_split) each.splits = {};
  }
  for (EdgeFiles& each : graph.edges) {
    if (options.label_kind != LabelKind::automatic) each.label_options.kind = options.label_kind;
    std::ranges::copy(options.missing_labels, std::back_inserter(each.label_options.missing));
  }
}

}  // namespace

Description describe_input(const InputOptions& options, Workspace& workspace) {
  const Sources sources{.options = options, .workspace = workspace};
  Description graph = recognise(sources);
  if (!options.node_map.empty() && graph.nodes[0].part_sizes.empty()) {
    fail("--node-map is for DistDGL's partitions, and {} is {}", options.input, graph.layout);
  }
  if (!options.split.empty() && options.split != "none" && !fs::is_directory(options.split) &&
      !graph.layout.starts_with("OGB")) {
    fail("--split: there is no folder {}; it takes one with train, valid and test files",
         options.split);
  }
  for (EdgeFiles& edges : graph.edges) edges.ignores_splits = options.split == "none";
  name_node_types(graph, options);
  add_named_files(graph, sources);
  return graph;
}

}  // namespace drover::prepare
