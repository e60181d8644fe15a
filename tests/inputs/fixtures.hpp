#pragma once

// Writers of the binary formats that Drover reads.

#include <span>

#include "tests/harness/program.hpp"

namespace drover::testing {

template <class Value>
std::string raw(std::initializer_list<Value> values) {
  return {reinterpret_cast<const char*>(values.begin()), values.size() * sizeof(Value)};
}

/// `shape` is as Python writes it: "(3, 2)".
std::string npy(const std::string& type, const std::string& shape, const std::string& data,
                bool fortran = false);
/// Deflated. The keys get ".npy".
std::string npz(const std::vector<std::pair<std::string, std::string>>& arrays);
std::string gzip(const std::string& bytes);
std::string zstd(const std::string& bytes);
/// What an SQL query gives.
std::string parquet(const std::string& query);

/// A graph.dgl of two nodes and two edges, and a node_feat.dgl for it.
std::string dgl_graph();
std::string dgl_tensors();
/// The JSON file for those as part0/graph.dgl and part0/node_feat.dgl.
std::string dgl_json();

}  // namespace drover::testing
