#include "tests/harness/standards.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "base/error.hpp"

namespace drover::testing {

std::vector<Standard> standards() {
  const std::vector<Standard> targets{
      {"cora", "sage", 0.79, 0.78},
      {"cora", "gcn", 0.805, 0.80},
      {"cora", "gat", 0.79, 0.785},
      {"citeseer", "sage", 0.685, 0.685},
      {"citeseer", "gcn", 0.70, 0.695},
      {"citeseer", "gat", 0.685, 0.68},
      {"aifb", "rgcn", 0.88, 0.85},
      {"umls", "distmult", 0.86, 0.85},
      {"movielens", "sage", 0.79, 0.79},
      {"movielens-by-user", "plain", 0.040, 0.040},
      {"payments", "rgcn", 0.84, 0.84},
      {.graph = "fb15k-237", .model = "rgcn", .worst_mean = 0.24, .is_slow = true}};
  std::vector<Standard> all;
  for (const std::string& file : list_directory(source_path("configs/standards"))) {
    if (!file.ends_with(".toml")) continue;
    const auto found = std::ranges::find(targets, fs::path(file).stem().string(), &Standard::name);
    if (found == targets.end()) fail("configs/standards/{} has no targets", file);
    all.push_back(*found);
  }
  return all;
}

Json Standard::run(const Cluster& cluster, const std::string& graph_path, int seed) const {
  const std::string settings = read_file(source_path(strf("configs/standards/{}.toml", name())));
  // Its last section is [cluster], whose place the fake hosts take.
  const std::string file = cluster.job_file(settings.substr(0, settings.rfind("[cluster]")));
  const Outcome outcome = cluster
                              .start({"launch", file, "--set", "graph.path=" + graph_path, "--set",
                                      "train.device=cpu", "--set", strf("train.seed={}", seed)})
                              .wait(60min);
  if (outcome.code != 0) fail("{} exited with {}:\n{}", name(), outcome.code, outcome.err);
  return cluster.status()["result"];
}

}  // namespace drover::testing
