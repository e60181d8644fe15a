#pragma once

// The benchmarks' graphs. Each is made once, and kept in the build directory.

#include "bench/bench.hpp"

namespace drover::bench {

/// As `drover generate --npy` writes it, with `scale` times 500,000 nodes and 12 million edges.
std::string raw_graph(int scale = 1);
std::string standard_graph(int parts = 2, int scale = 1);
/// standard_graph() with that --feature-type.
std::string narrow_graph(const std::string& feature_type);
/// Papers, authors, institutions and fields, as in ogbn-mag at about a quarter of its size.
std::string typed_graph();
std::string dgl_typed_graph();
/// The JSON file of standard_graph() as DGL partitions it, with the same nodes in each part.
std::string dgl_graph();

/// The command line of bench/distdgl.py. Throws if DGL is not installed.
Words distdgl(const Words& arguments);
/// The values that it printed for one figure.
std::vector<double> figures_in(std::string_view output, std::string_view name);

}  // namespace drover::bench
