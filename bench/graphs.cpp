#include "bench/graphs.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "dist-runtime/graph/manifest.hpp"
#include "tests/harness/python.hpp"

namespace drover::bench {
namespace {

using namespace graph;

std::string kept(const std::string& name) {
  return program_directory().parent_path() / "data" / name;
}

}  // namespace

std::string raw_graph(int scale) {
  const std::string raw = kept(strf("raw-x{}", scale));
  if (!path_exists(raw)) {
    must_run({built("drover"), "generate", "--nodes", std::to_string(500'000 * scale), "--degree",
              "24.9", "--npy", "--out", raw});
  }
  return raw;
}

std::string standard_graph(int parts, int scale) {
  const std::string graph = kept(strf("graph-x{}-{}", scale, parts));
  if (!path_exists(graph)) {
    must_run({built("drover"), "partition", raw_graph(scale), "--undirected", "--parts",
              std::to_string(parts), "--memory", "2GiB", "--out", graph});
  }
  return graph;
}

std::string narrow_graph(const std::string& feature_type) {
  const std::string graph = kept("graph-" + feature_type);
  if (!path_exists(graph)) {
    must_run({built("drover"), "partition", raw_graph(), "--undirected", "--parts", "2", "--memory",
              "2GiB", "--feature-type", feature_type, "--out", graph});
  }
  return graph;
}

std::string typed_graph() {
  const std::string graph = kept("graph-typed");
  if (!path_exists(graph)) {
    const std::string raw = kept("raw-typed");
    must_run({built("drover"), "generate", "--nodes", "200000", "--degree", "15", "--features",
              "128", "--train", "0.2", "--npy", "--force", "--out", raw});
    must_run({dgl_python(), source_path("bench/typed_graph.py"), raw});
    must_run({built("drover"), "partition", raw + "/graph.toml", "--parts", "2", "--out", graph});
  }
  return graph;
}

std::string dgl_typed_graph() {
  const std::string folder = kept("dgl-" + load_manifest(typed_graph()).id);
  if (!path_exists(folder)) {
    must_run(distdgl({"partition", "--model", "rgcn", "--raw", kept("raw-typed"), "--like",
                      typed_graph(), "--out", folder + ".draft"}));
    fs::rename(folder + ".draft", folder);
  }
  return folder + "/graph.json";
}

std::string dgl_graph() {
  const std::string folder = kept("dgl-" + load_manifest(standard_graph()).id);
  if (!path_exists(folder)) {
    must_run(distdgl({"partition", "--raw", raw_graph(), "--like", standard_graph(), "--out",
                      folder + ".draft"}));
    fs::rename(folder + ".draft", folder);
  }
  return folder + "/graph.json";
}

Words distdgl(const Words& arguments) {
  if (!path_exists(dgl_python())) fail("this needs DGL, which `./dev bench` installs");
  return Words{"env", "DGLBACKEND=pytorch", dgl_python(), source_path("bench/distdgl.py")} +
         arguments;
}

std::vector<double> figures_in(std::string_view output, std::string_view name) {
  std::vector<double> values;
  for (const std::string_view line : lines(output)) {
    if (contains(line, strf("figure {} ", name))) {
      values.push_back(parse_number<double>(words(line).back()).value_or(0));
    }
  }
  if (values.empty()) fail("DGL's script gave no {}:\n{}", name, output);
  return values;
}

}  // namespace drover::bench
