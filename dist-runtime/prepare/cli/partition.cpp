#include "dist-runtime/prepare/cli/partition.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.hpp"
#include "base/random.hpp"
#include "base/text.hpp"
#include "dist-runtime/prepare/ingest/tensors.hpp"
#include "dist-runtime/prepare/partition/graph_writer.hpp"
#include "dist-runtime/prepare/partition/leaks.hpp"

namespace drover::prepare {
namespace {

void check_ratios(std::span<const double> ratios) {
  if (ratios.size() != 3 || !std::ranges::all_of(ratios, [](double ratio) { return ratio >= 0; }) ||
      std::reduce(ratios.begin(), ratios.end()) > 1 + 1e-9) {
    fail("--split-ratios takes three shares that add up to at most 1, as in 0.6,0.2,0.2");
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

/// Assigns splits to the labelled nodes, or to all if none has a label, by their ids alone.
void draw_splits(InputGraph& graph, std::span<const double> ratios, int seed) {
  const bool labelled = std::ranges::any_of(
      graph.nodes, [](const InputNodes& nodes) { return !nodes.type.labels.empty(); });
  for (InputNodes& nodes : graph.nodes) {
    std::vector<std::pair<uint64_t, uint32_t>> drawn;  // A random number, and the node.
    for (uint32_t node = 0; node < nodes.ids.size(); ++node) {
      if (!labelled || nodes.has_label(node))
        drawn.emplace_back(Key(seed, Purpose::shuffle).at(nodes.id_hash(node)).bits(), node);
    }
    std::ranges::sort(drawn);
    double share = 0;
    int64_t dealt = 0;
    for (const graph::Split split : graph::all_splits) {
      share = std::min(share + ratios[static_cast<size_t>(split)], 1.0);
      for (; dealt < std::llround(share * static_cast<double>(drawn.size())); ++dealt) {
        nodes.splits[drawn[dealt].second] = split;
      }
    }
  }
}

std::vector<bool> find_training_nodes(const InputGraph& graph, int parts, Workspace& workspace) {
  std::vector<bool> training;
  bool labelled = false;
  for (const InputNodes& nodes : graph.nodes) {
    labelled |= !nodes.type.labels.empty();
    for (const auto split : nodes.splits) training.push_back(split == graph::Split::train);
  }
  const auto count = std::ranges::count(training, true);
  if (count == 0 && labelled && graph.edge_tensors.empty()) {
    workspace.warn(
        "there are no training nodes; --split-ratios draws a split, and --train names one");
  }
  return count >= 4 * parts ? training : std::vector<bool>();
}

bool has_inverses(const InputGraph& graph, bool undirected) {
  return !undirected && graph.edge_tensors.empty() &&
         (graph.edge_types.size() > 1 || graph.nodes.size() > 1);
}

void report_edges(const InputGraph& graph, const Adjacency& stored, const Adjacency& symmetric,
                  bool undirected, Workspace& workspace) {
  size_t isolated = 0;
  for (size_t node = 0; node < symmetric.nodes(); ++node)
    isolated += symmetric.degree(node) == 0 ? 1 : 0;
  workspace.note("found",
                 strf("{}, with {} ({}) and {}; {}", counted(graph.edges.size(), "edge"),
                      counted(stored.repeats, "duplicate"),
                      undirected ? "either way round; stored once" : "kept",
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
  // The fixed part of the least memory includes so much for sorting.
  const uint64_t room = workspace.memory() - input.least_memory() + fixed_bytes / 4;
  if (input.has_edge_splits) withhold_leaks(input, options.undirected, room, workspace);
  if (options.undirected) add_reverse_types(input.edge_types);
  const Adjacency stored = build_adjacency(
      input, options.undirected ? Directions::both : Directions::as_given, room, workspace);
  std::optional<Adjacency> other;
  if (!options.undirected || stored.tags.size() > 0) {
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
                                 .training = find_training_nodes(input, parts, workspace),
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
                      .parts = parts},
                     workspace);
}

}  // namespace

graph::Manifest partition(const PartitionOptions& options, const fs::path& directory,
                          Workspace& workspace) {
  if (options.from_tensors)
    return cut_and_write(read_tensors(options.input.input, workspace), options.parts.value_or(1),
                         options, directory, workspace);
  InputOptions wanted = options.input;
  wanted.draws_split = !options.split_ratios.empty();
  if (wanted.draws_split) check_ratios(options.split_ratios);
  const Description description = describe_input(wanted, workspace);
  const int parts = count_parts(options, description);

  workspace.say(
      strf("reading {}, within {} of memory", wanted.input, format_size(workspace.memory())));
  InputGraph input = read_graph(description, wanted.zero_missing_features, workspace);
  if (wanted.draws_split) draw_splits(input, options.split_ratios, options.seed);

  return cut_and_write(std::move(input), parts, options, directory, workspace);
}

}  // namespace drover::prepare
