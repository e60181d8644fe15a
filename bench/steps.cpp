// What a step costs one setting away from GraphSAGE.

#include "base/format.hpp"
#include "bench/workload.hpp"

namespace drover::bench {

void model_steps() {
  struct Variant {
    std::string name;
    Words settings;
    std::string target;
    Figure step{};
    Figure ratio{};
    Figure accuracy{};
    Figure evaluation{};
  };
  std::vector<Variant> variants{
      {.name = "SAGE"},
      {.name = "GCN", .settings = {"train.model=gcn"}, .target = "1.3"},
      {.name = "SAGE with layer norm and residual",
       .settings = {"train.layer_norm=true", "train.residual=true"},
       .target = "1.5"},
      {.name = "R-GCN", .settings = {"train.model=rgcn"}, .target = "2"},
      {.name = "GAT", .settings = {"train.model=gat"}, .target = "3.5"},
      {.name = "SAGE with embeddings", .settings = {"train.embedding_dim=64"}, .target = "6"},
      {.name = "SAGE, features in f16", .settings = {"graph.path=" + narrow_graph("f16")}},
      {.name = "SAGE, features in bf16", .settings = {"graph.path=" + narrow_graph("bf16")}}};
  standard_graph();
  const OneCore pinned;
  const Cluster cluster({.hosts = 1});
  const Workload workload{.fanout = {10, 25}, .hidden = 64, .lr = 0.01, .epochs = 4};
  for (int round = 0; round < 5; ++round) {
    double sage_ms = 0;
    for (Variant& variant : variants) {
      const Run run =
          run_drover(cluster, workload, variant.settings + Words{strf("train.seed={}", round)});
      if (variant.settings.empty()) sage_ms = run.step_ms;
      variant.step.add(run.step_ms);
      variant.ratio.add(run.step_ms / sage_ms);
      variant.accuracy.add(100 * run.accuracy);
      variant.evaluation.add(1000 * run.evaluation_seconds);
    }
  }
  for (const Variant& variant : variants) {
    print(variant.name, variant.step.text("ms a step", 1));
    print("  times SAGE's", variant.ratio.text("times", 2), variant.target);
    print("  test accuracy", variant.accuracy.text("%", 2));
    print("  an evaluation", variant.evaluation.text("ms"));
  }
}

}  // namespace drover::bench
