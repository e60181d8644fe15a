#include "tests/harness/standards.hpp"

#include <nlohmann/json.hpp>

#include "base/error.hpp"

namespace drover::testing {

const std::vector<Standard>& standards() {
  static const std::vector<Standard> all{
      {"cora", "sage", 0.79},      {"cora", "gcn", 0.805},     {"cora", "gat", 0.79},
      {"citeseer", "sage", 0.685}, {"citeseer", "gcn", 0.70},  {"citeseer", "gat", 0.685},
      {"aifb", "rgcn", 0.88},      {"umls", "distmult", 0.67}, {"fb15k-237", "rgcn", 0.22, 1}};
  return all;
}

std::vector<Json> Standard::run(const Cluster& cluster) const {
  const std::string settings = read_file(source_path(strf("configs/standards/{}.toml", name())));
  // Its last section is [cluster], whose place the fake hosts take.
  const std::string file = cluster.job_file(settings.substr(0, settings.rfind("[cluster]")));
  const std::string path = make_real_graph(cluster.files(), graph);
  std::vector<Json> results;
  for (int seed = 0; seed < seeds; ++seed) {
    const Outcome outcome = cluster
                                .start({"launch", file, "--set", "graph.path=" + path, "--set",
                                        "train.device=cpu", "--set", strf("train.seed={}", seed)})
                                .wait(60min);
    if (outcome.code != 0) fail("{} exited with {}:\n{}", name(), outcome.code, outcome.err);
    results.push_back(cluster.status()["result"]);
  }
  return results;
}

}  // namespace drover::testing
