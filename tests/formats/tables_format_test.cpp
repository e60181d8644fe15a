// tests/formats/v3/graph is never written again: later releases must read it as it is.

#include <cmath>

#include "dist-runtime/graph/features_json.hpp"
#include "tests/harness/checks.hpp"
#include "tests/inputs/stored_edges.hpp"

namespace drover::testing {
namespace {

TEST_CASE("A graph of version 3 opens with its times, edge columns and examples") {
  const fs::path directory = source_path("tests/formats/v3/graph");
  CHECK(StoredGraph(directory).edges.size() == 6);
  const StoredEdges found(directory);
  CHECK(found.messages.at("x") == Words{"rates ann #0 @1735725600 *12",
                                        "rates bob #1 @1735817400 *300",
                                        "rates ann #4 @1736067600 *60", "rev_maker acme #0"});
  CHECK(found.messages.at("acme") == Words{"maker x #0 @1733011200"});
  CHECK(found.examples.size() == 5);
  CHECK(found.examples.contains("valid: bob y #3 @1735977600 =4"));
}

TEST_CASE("The encoders that version 3 stored still give the features that they gave") {
  const StoredEdges stored(source_path("tests/formats/v3/graph"));
  const graph::EdgeType& type = stored.manifest.edge_types[0];
  const Json edges{{"name", type.name},
                   {"source", type.source},
                   {"target", type.target},
                   {"columns", type.features[0].columns}};
  Partitioning input;
  input.write("job/model.json",
              dump({{"node_types", {"item"}}, {"edge_types", Json::array({edges})}}));
  input.graph({source_path("tests/formats/v3/graph.toml"), "--like", "job"});
  const StoredEdges again(input.files.path("out"));
  for (const auto& [edge, features] : stored.features) {
    CAPTURE(edge);
    CHECK(std::ranges::equal(features, again.features.find(edge)->second,
                             [](float one, float other) { return std::abs(one - other) < 1e-5; }));
  }
}

}  // namespace
}  // namespace drover::testing
