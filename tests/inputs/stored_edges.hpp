#pragma once

#include "dist-runtime/graph/manifest.hpp"
#include "tests/inputs/stored_graph.hpp"

namespace drover::testing {

/// The messages and examples of a graph with edge attributes, under its original ids. Times are in
/// seconds, and a trailing "+" is one tick more.
struct StoredEdges {
  explicit StoredEdges(const fs::path& directory);

  graph::Manifest manifest;
  /// By target, in the stored order: "RELATION SOURCE #ID @TIME", and then any weight as "*2".
  std::map<std::string, Words> messages;
  /// By "RELATION #ID", once for each message.
  std::multimap<std::string, std::vector<float>> features;
  /// "SPLIT: SOURCE TARGET #ID @TIME =LABEL".
  Lines examples;
};

}  // namespace drover::testing
