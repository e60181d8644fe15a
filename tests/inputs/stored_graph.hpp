#pragma once

#include <map>
#include <set>

#include "tests/harness/program.hpp"

namespace drover::testing {

using Lines = std::multiset<std::string>;

/// A partitioned graph, verified and read back under its original ids. Where there are several node
/// types, a node is "TYPE/ID".
struct StoredGraph {
  explicit StoredGraph(const fs::path& directory);

  std::map<std::string, int> part_of;
  /// "a b"; with several edge types "a RELATION b"; and for a held-out edge "valid: a b".
  Lines edges;
  Lines withheld;  ///< They are not among `edges`.
  std::map<std::string, std::vector<float>> features;
  std::map<std::string, std::string> labels;  ///< Of the nodes that have one.
  std::map<std::string, std::string> splits;
};

/// A directory in which `drover partition` is run.
class Partitioning {
 public:
  std::string write(const std::string& name, std::string_view bytes) const {
    return files.write(name, bytes);
  }
  /// Into two parts, unless the arguments say otherwise.
  Outcome run(const Words& arguments) const;
  /// Throws unless it succeeds. Keeps what it printed.
  StoredGraph graph(const Words& arguments);
  /// Throws unless it exits with 2 and leaves nothing. Returns its message.
  std::string refusal(const Words& arguments) const;

  TemporaryDirectory files;
  std::string said;
};

}  // namespace drover::testing
