#include "dist-runtime/tool/partition.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.hpp"
#include "base/text.hpp"
#include "dist-runtime/graph/share.hpp"
#include "dist-runtime/ingest/ogb.hpp"
#include "dist-runtime/kernels/random.hpp"
#include "dist-runtime/partition/assign.hpp"
#include "dist-runtime/partition/graph_writer.hpp"
#include "dist-runtime/partition/staged_directory.hpp"

namespace drover {
namespace {

void check_ratios(std::span<const double> ratios) {
  if (ratios.size() != 3 || !std::ranges::all_of(ratios, [](double ratio) { return ratio >= 0; }) ||
      std::reduce(ratios.begin(), ratios.end()) > 1 + 1e-9) {
    fail("--split-ratios takes three shares that add up to at most 1, as in 0.6,0.2,0.2");
  }
}

/// Deals out the nodes that have labels, or all of them if none has.
void draw_splits(InputGraph& graph, std::span<const double> ratios, int seed) {
  std::vector<InputId> nodes;
  for (size_t node = 0; node < graph.nodes; ++node) {
    if (graph.labels.empty() || graph.labels[node] >= 0) {
      nodes.push_back(static_cast<InputId>(node));
    }
  }
  shuffle(std::span(nodes), Key(seed, Purpose::shuffle));
  double share = 0;
  auto begin = nodes.begin();
  for (size_t split = 0; split < ratios.size(); ++split) {
    share = std::min(share + ratios[split], 1.0);
    const auto end = nodes.begin() + std::llround(share * static_cast<double>(nodes.size()));
    graph.splits.at(split).assign(begin, end);
    begin = end;
  }
}

}  // namespace

Manifest partition(const PartitionOptions& options,
                   const std::function<void(const std::string&)>& say) {
  const bool draw = !options.split_ratios.empty();
  if (draw) check_ratios(options.split_ratios);
  StagedDirectory out(options.out, options.force, manifest_path("").native());

  say("reading " + options.input);
  InputGraph input = read_ogb(options.input, options.split, !draw);
  if (draw) draw_splits(input, options.split_ratios, options.seed);
  for (const std::string& warning : input.warnings) say("warning: " + warning);
  const auto& training = input.splits[static_cast<size_t>(Split::train)];
  if (training.empty()) say("warning: there are no training nodes; --split-ratios draws a split");

  const Adjacency symmetric = undirected_adjacency(input.nodes, input.edges);
  const Adjacency directed =
      options.undirected ? Adjacency() : directed_adjacency(input.nodes, input.edges);
  const Adjacency& stored = options.undirected ? symmetric : directed;
  if (reciprocity(stored) < 0.1) {
    say("warning: almost no edge has its reverse, and messages pass only along the edges given; "
        "if the graph is undirected, use --undirected");
  }
  input.edges = std::vector<Edge>();

  say(strf("cutting {} and {} into {}", counted(input.nodes, "node"),
           counted(stored.sources.size(), "edge"), counted(options.parts, "part")));
  const auto part_of = assign_parts(symmetric, stored, training, options.parts, options.seed);
  say("writing " + options.out);
  Manifest manifest =
      write_graph(out.draft(), input, stored, options.undirected, part_of, options.parts);
  out.commit();
  return manifest;
}

}  // namespace drover
