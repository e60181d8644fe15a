#include "dist-runtime/prepare/cli/partition.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.hpp"
#include "base/text.hpp"
#include "dist-runtime/prepare/encode/graph_encoding.hpp"
#include "dist-runtime/prepare/encode/model_encoders.hpp"
#include "dist-runtime/prepare/ingest/drawn_splits.hpp"
#include "dist-runtime/prepare/ingest/tensors.hpp"
#include "dist-runtime/prepare/partition/graph_writer.hpp"
#include "dist-runtime/prepare/partition/leaks.hpp"

namespace drover::prepare {
namespace {

void check_ratios(std::span<const double> ratios, std::string_view flag) {
  if (ratios.empty()) return;
  if (ratios.size() != 3 || !std::ranges::all_of(ratios, [](double ratio) { return ratio >= 0; }) ||
      std::reduce(ratios.begin(), ratios.end()) > 1 + 1e-9) {
    fail("{} takes three shares that add up to at most 1, as in 0.6,0.2,0.2", flag);
  }
}

int count_parts(const PartitionOptions& options, const Description& description) {
  const auto given = static_cast<int>(description.nodes[0].part_sizes.size());
  if (given == 0 && !options.parts) fail("--parts is required");
  if (given > 0 && options.parts.value_or(given) != given) {
    fail("{} has {}, which are kept; leave out --parts, as any parts run on any hosts",
         options.input.input, counted(given, "part"));
  }
  return options.parts.value_or(given);
}

/// The memory for sorting. The fixed part of the least memory includes some.
uint64_t sorting_room(const InputGraph& graph, const Workspace& workspace) {
  return workspace.memory() - graph.least_memory() + fixed_bytes / 4;
}

void warn_of_no_training(const InputGraph& graph, Workspace& workspace) {
  const auto is_labelled = [](const auto& type) { return !type.labels.empty(); };
  const auto trains = [](const InputNodes& nodes) {
    return std::ranges::count(nodes.splits, graph::Split::train) > 0;
  };
  if (std::ranges::any_of(graph.nodes, is_labelled, &InputNodes::type) &&
      std::ranges::none_of(graph.nodes, trains)) {
    workspace.warn(strf("there are no training nodes; {} draws a split, and --train names one",
                        graph.timeline ? "--split-by-time" : "--split-ratios"));
  }
  if (std::ranges::any_of(graph.edge_types, has_examples) && !graph.has_training_examples &&
      std::ranges::none_of(graph.nodes, is_labelled, &InputNodes::type)) {
    workspace.warn(strf("there are no training edges; {} draws a split",
                        graph.timeline ? "--split-by-time" : "--split-ratios"));
  }
}

std::vector<bool> find_training_nodes(const InputGraph& graph, int parts) {
  std::vector<bool> training;
  for (const InputNodes& nodes : graph.nodes) {
    for (const auto split : nodes.splits) training.push_back(split == graph::Split::train);
  }
  return std::ranges::count(training, true) >= 4 * parts ? training : std::vector<bool>();
}

bool has_inverses(const InputGraph& graph, bool undirected) {
  return !undirected && graph.edge_tensors.empty() &&
         (graph.edge_types.size() > 1 || graph.nodes.size() > 1 || !graph.references.empty());
}

void report_edges(const InputGraph& graph, const Adjacency& stored, const Adjacency& symmetric,
                  bool undirected, Workspace& workspace) {
  size_t isolated = 0;
  for (size_t node = 0; node < symmetric.nodes(); ++node)
    isolated += symmetric.degree(node) == 0 ? 1 : 0;
  workspace.note(
      "found", strf("{}, with {} ({}) and {}; {}", counted(graph.edges.size(), "edge"),
                    counted(stored.repeats, "duplicate"),
                    !undirected                 ? "kept"
                    : graph.edge_tables.empty() ? "either way round; stored once"
                                                : "either way round; kept if they have attributes",
                    counted(stored.loops, "self-loop"), counted(isolated, "isolated node")));
  // The symmetric graph has each pair that lacks its reverse twice, and the others once.
  const uint64_t returned = 2 * stored.pairs - symmetric.pairs;
  if (10 * returned < stored.pairs && graph.edge_tensors.empty() &&
      !has_inverses(graph, undirected)) {
    workspace.warn(
        "almost no edge has its reverse, and messages pass only along the edges given; "
        "if the graph is undirected, use --undirected");
  }
}

PartMap given_parts(const InputGraph& graph) {
  PartMap part_of;
  for (const InputNodes& nodes : graph.nodes) {
    for (size_t part = 0; part < nodes.part_sizes.size(); ++part) {
      part_of.insert(part_of.end(), nodes.part_sizes[part], part);
    }
  }
  return part_of;
}

graph::Manifest cut_and_write(InputGraph input, int parts, const PartitionOptions& options,
                              const fs::path& directory, Workspace& workspace) {
  workspace.say(strf("sorting {}; the {} need {}", counted(input.edges.size(), "edge"),
                     counted(input.node_count(), "node"), format_size(input.least_memory())));
  const uint64_t room = sorting_room(input, workspace);
  if (input.has_edge_splits) withhold_leaks(input, options.undirected, room, workspace);
  if (options.undirected) add_reverse_types(input.edge_types);
  const Adjacency stored = build_adjacency(
      input, options.undirected ? Directions::both : Directions::as_given, room, workspace);
  std::optional<Adjacency> other;
  if (!options.undirected || stored.tags.size() > 0 || input.keeps_edge_rows) {
    other = build_adjacency(input, Directions::both_untagged, room, workspace);
  }
  const Adjacency& symmetric = other ? *other : stored;
  report_edges(input, stored, symmetric, options.undirected, workspace);
  std::optional<Adjacency> two_way;
  if (has_inverses(input, options.undirected)) {
    two_way = build_adjacency(input, Directions::with_inverses, room, workspace);
    workspace.note("added", "each relation's inverse, which carries messages too");
  }
  input.edges = Spill<Edge>(workspace);

  const PartitionProblem cutting{.symmetric = symmetric,
                                 .stored = stored,
                                 .training = find_training_nodes(input, parts),
                                 .parts = parts,
                                 .seed = options.seed,
                                 .workspace = workspace};
  const PartMap part_of = input.nodes[0].part_sizes.empty()
                              ? assign_parts(cutting, options.method, room, workspace)
                              : given_parts(input);
  other.reset();
  workspace.say("writing " + counted(parts, "part"));
  return write_graph(directory,
                     {.input = input,
                      .edges = stored,
                      .two_way = two_way ? &*two_way : nullptr,
                      .undirected = options.undirected,
                      .part_of = part_of,
                      .parts = parts,
                      .room = room,
                      .feature_type = options.feature_type},
                     workspace);
}

}  // namespace

graph::Manifest partition(PartitionOptions options, const fs::path& directory,
                          Workspace& workspace) {
  if (options.from_tensors)
    return cut_and_write(read_tensors(options.input.input, workspace), options.parts.value_or(1),
                         options, directory, workspace);
  std::optional<ModelEncoders> model;
  if (!options.like.empty()) {
    model = load_model_encoders(options.like);
    options.undirected |= model->undirected.value_or(false);
  }
  InputOptions& wanted = options.input;
  wanted.labels_are_optional = model.has_value();
  wanted.draws_split = !options.split_ratios.empty() || !options.time_shares.empty();
  check_ratios(options.split_ratios, "--split-ratios");
  check_ratios(options.time_shares, "--split-by-time");
  const Description description = describe_input(wanted, workspace);
  const int parts = count_parts(options, description);

  workspace.say(
      strf("reading {}, within {} of memory", wanted.input, format_size(workspace.memory())));
  InputGraph input = read_graph(description, wanted.zero_missing_features, workspace);
  const uint64_t room = sorting_room(input, workspace);
  if (!options.split_ratios.empty())
    draw_splits(input, options.split_ratios, options.seed, room, workspace);
  if (!options.time_shares.empty())
    split_by_time(input, options.time_shares, options.splits_per_source, room, workspace);
  const std::optional<graph::Time> training_end = settle_splits(input, workspace);
  if (model) {
    adopt_encoders(input, *model);
    workspace.note("like", "the model in " + options.like);
  } else {
    warn_of_no_training(input, workspace);
    fit_encoders(input, training_end);
  }
  encode_features(input, workspace);

  return cut_and_write(std::move(input), parts, options, directory, workspace);
}

}  // namespace drover::prepare
