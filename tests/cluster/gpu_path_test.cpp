// The trainer's path for GPUs, on two hosts, with tests/gpu/stand_in.cpp in the GPU's place.

#include <catch2/generators/catch_generators.hpp>

#include "tests/cluster/predictions.hpp"

namespace drover::testing {
namespace {

struct StandInCluster : LocalCluster {
  StandInCluster() { launcher = {with_trainer(*this, built("stand-in-trainer"))}; }
};

TEST_CASE("On the GPUs' path, training and predict agree with the CPU's, whatever rows are hot") {
  const StandInCluster cluster;
  const std::string file = cluster.job_file(short_training(small_graph(cluster, 2)));
  const Words model =
      GENERATE(Words{"train.model=sage", "graph.cache=off"}, Words{"train.model=gcn"},
               Words{"train.model=gat", "train.eval_fanout=[4,4]"},
               Words{"train.model=rgcn", "train.embedding_dim=4"});
  CAPTURE(model);
  const auto embeddings = [&](const Words& settings) {
    train(cluster, file, model + settings);
    Words flags{"--model", "last"};
    for (const std::string& setting : settings) flags = flags + Words{"--set", setting};
    cluster.predict(file, flags);
    return cluster.result_table("embeddings.csv");
  };
  const Table expected = embeddings({"roles.trainers=2"});
  for (const auto& [cache, samplers] : {std::pair("off", 0), {"32KiB", 1}, {"auto", 3}}) {
    CAPTURE(cache);
    CHECK(distance(embeddings({"train.device=cuda", strf("train.gpu_cache={}", cache),
                               strf("roles.samplers={}", samplers)}),
                   expected) < 2e-3);
  }
}

TEST_CASE("On the GPUs' path, a hub that no ring holds is evaluated among the other nodes") {
  const StandInCluster cluster;
  std::string edges;
  std::string nodes = "id,vector,y\n";
  for (int node = 0; node < 2000; ++node) {
    edges += strf("{0},1000\n{0},{1}\n", node, (node + 1) % 2000);
    std::string row;
    while (row.size() < 6000) row += strf("{} ", (node + row.size()) % 7);
    nodes += strf("{},[{}],{}\n", node, row, node % 2);
  }
  const std::string graph = cluster.partition({cluster.files().write("e.csv", edges), "--features",
                                               cluster.files().write("x.csv", nodes), "--labels",
                                               "x.csv:y", "--split-ratios", "0.1,0,0"});
  const std::string file =
      cluster.job_file("graph.path = 'none'\n[train]\nepochs = 1\nhidden = 8\ngpu_cache = 'off'\n");
  train(cluster, file, {graph, "train.device=cpu"});
  const std::string job = cluster.status()["job"];
  const auto embeddings = [&](const std::string& device) {
    cluster.predict(file, {"--model", job, "--set", graph, "--set", "train.device=" + device});
    return cluster.result_table("embeddings.csv");
  };
  CHECK(distance(embeddings("cuda"), embeddings("cpu")) < 1e-3);
}

TEST_CASE("On the GPUs' path, all ranks hear of a stop at one step, and resume exactly", "[long]") {
  const StandInCluster cluster;
  const std::string file = cluster.job_file(endless_training(cluster));
  Program job = cluster.start(launch_with(file, {"train.device=cuda"}));
  await_training(cluster);
  CHECK(cluster.drover({"kill", "last"}).code == 0);
  job.wait();
  const int steps_per_epoch = 3600 / (4 * 50);
  const int epochs = cluster.status()["checkpoint"]["step"].get<int>() / steps_per_epoch + 2;
  const Words settings{"train.device=cuda", strf("train.epochs={}", epochs)};
  check_success(cluster, cluster.drover(launch_with(file, settings) + Words{"--resume", "last"}));
  const Json resumed = cluster.status()["result"];
  CHECK(resumed["weights_digest"] == train(cluster, file, settings)["weights_digest"]);
}

}  // namespace
}  // namespace drover::testing
