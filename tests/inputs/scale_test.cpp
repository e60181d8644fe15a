// Graphs that do not fit in the memory that they are given.

#include <nlohmann/json.hpp>

#include <csignal>

#include "dist-runtime/prepare/partition/adjacency.hpp"
#include "dist-runtime/prepare/partition/metis.hpp"
#include "tests/harness/checks.hpp"
#include "tests/inputs/stored_graph.hpp"

namespace drover::testing {
namespace {

using namespace graph;
using namespace prepare;

void generate(const Partitioning& input, const Words& flags) {
  must_run(Words{built("drover"), "generate", "--out", input.files.path("raw")} + flags);
}

TEST_CASE("Where METIS does not fit, streaming stores the same graph, cut and balanced as well") {
  Partitioning input;
  generate(input, {"--nodes", "20000", "--features", "2", "--npy"});
  const Words flags{"raw", "--undirected", "--parts", "4"};
  const auto inspect = [&] {
    return nlohmann::json::parse(
        must_run({built("drover"), "inspect", input.files.path("out"), "--json"}));
  };
  const StoredGraph whole = input.graph(flags);
  CHECK_THAT(input.said, has("method    METIS"));
  const double cut = inspect()["cut"];

  const StoredGraph streamed = input.graph(flags + Words{"--memory", "66MiB"});
  CHECK_THAT(input.said, has("streaming, since METIS would need"));
  CHECK((streamed.edges == whole.edges && streamed.features == whole.features));
  const auto found = inspect();
  CHECK(found["cut"] < 1.1 * cut);
  for (const auto& part : found["by_part"]) {
    CHECK(part["nodes"] < 1.04 * 20000 / 4);
    CHECK(part["edges"] < 1.04 * found["edges"].get<double>() / 4);
    CHECK(part["train"] < 1.04 * 1600 / 4);
  }
  CHECK_THAT(input.refusal(flags + Words{"--memory", "66MiB", "--method", "metis"}),
             has("METIS would need"));
  CHECK_THAT(input.refusal(flags + Words{"--memory", "64MiB"}),
             has("20,000 nodes need") && has("--memory"));
  CHECK_FALSE(metis_memory(1000, uint64_t{1} << 31));
}

TEST_CASE("The names of classes count against --memory") {
  const Partitioning input;
  std::string labels;
  for (int node = 0; node < 30000; ++node) labels += strf("{},class {}\n", node, node);
  CHECK_THAT(input.refusal({input.write("e", "0,1\n"), "--labels", input.write("y", labels),
                            "--memory", "68MiB"}),
             has("classes need") && has("--memory"));
}

TEST_CASE("Edges that are sorted in many runs come out as those sorted in one") {
  const Partitioning input;
  generate(input, {"--nodes", "3000", "--features", "0"});
  Workspace workspace(input.files.path(), gib);
  InputGraph graph =
      read_graph(describe_input({.input = input.files.path("raw")}, workspace), false, workspace);
  graph.edge_types.push_back({.name = "other", .source = "node", .target = "node"});
  for (uint32_t node = 0; node < 3000; node += 7)
    graph.edges.push_back({node, node / 3, EdgeTag(1, Split::test)});
  const auto contents = [&](Directions directions, uint64_t room) {
    const Adjacency sorted = build_adjacency(graph, directions, room, workspace);
    std::vector<uint64_t> all = sorted.offsets;
    sorted.sources.for_each([&](InputId source) { all.push_back(index(source)); }, [](uint64_t) {});
    sorted.tags.for_each([&](EdgeTag tag) { all.push_back(tag.bits); }, [](uint64_t) {});
    return all;
  };
  for (const auto directions :
       {Directions::as_given, Directions::both, Directions::both_untagged}) {
    CHECK((contents(directions, 2 * kib) == contents(directions, gib)));
  }
}

TEST_CASE("An interrupted run leaves no graph, and the next one succeeds") {
  Partitioning input;
  generate(input, {"--nodes", "100000", "--features", "0", "--npy"});
  for (const int signal : {SIGINT, SIGKILL}) {
    Program run({.argv = {built("drover"), "partition", "raw", "--parts", "64", "--out", "out"},
                 .directory = input.files.path()});
    eventually("it has begun", [&] { return contains(run.err(), "reading"); });
    run.signal(signal);
    CHECK(run.wait().code == 128 + signal);
    CHECK_FALSE(path_exists(input.files.path("out")));
    CHECK(path_exists(input.files.path("out.partial")) == (signal == SIGKILL));
  }
  CHECK(input.graph({input.write("e", "1,2\n")}).edges.size() == 1);
  CHECK_FALSE(path_exists(input.files.path("out.partial")));
}

}  // namespace
}  // namespace drover::testing
