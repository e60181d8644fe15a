#include <catch2/generators/catch_generators.hpp>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "tests/cluster/drill.hpp"
#include "tests/harness/memory_limit.hpp"
#include "tests/harness/python.hpp"

namespace drover::testing {
namespace {

TEST_CASE("Embeddings on several hosts follow PyTorch in one process, which loads their files",
          "[dgl]") {
  need(path_exists(dgl_python()), "PyTorch, which `./dev test --all` installs");
  const std::string optimizer = GENERATE("adam", "adagrad");
  const Cluster cluster({.hosts = 3});
  const std::string graph = make_graph(
      cluster.files(), 4, {"--nodes", "900", "--degree", "4", "--features", "5", "--train", "0.1"});
  const std::string file = cluster.job_file(strf(R"(
      graph.path = '{}'
      roles.servers = 2
      [train]
      device = 'cpu'
      hidden = 12
      fanout = [-1, -1]
      dropout = 0
      batch_size = 7
      epochs = 3
      embedding_dim = 6
      embedding_optimizer = '{}')",
                                                 graph, optimizer));
  const std::string initial = train(cluster, file, {"train.lr=1e-30"})["output"];
  const std::string trained =
      train(cluster, file, {"train.lr=0.01", "train.embedding_lr=0.02"})["output"];
  const Outcome predicted =
      cluster.drover({"predict", file, "--model", "last", "--format", "npy", "--out", "npy"});
  check_success(cluster, predicted);

  const Json found =
      Json::parse(must_run({dgl_python(), source_path("tests/dgl/embeddings.py"), graph, initial,
                            trained, cluster.files().path("npy"), optimizer}));
  INFO(found.dump(2));
  CHECK(found["shared_rows"] > 100);
  CHECK(found["untouched_rows"] > 0);
  CHECK(found["untouched_moved"] == 0);
  CHECK(found["moved"] > 0.05);
  for (const char* error : {"embeddings", "weights", "outputs", "probabilities"})
    CHECK(found[error] < 1e-4);
  CHECK(found["other_predictions"] == 0);
}

TEST_CASE("LastFM Asia, which has no features, reaches a test accuracy of 0.83 on two hosts") {
  const fs::path data = real_data("lastfm-asia");
  need(path_exists(data), "the LastFM Asia graph");
  const Cluster cluster;
  must_run({built("drover"), "partition", data / "lastfm_asia_edges.csv", "--labels",
            data / "lastfm_asia_target.csv", "--undirected", "--split-ratios", "0.6,0.2,0.2",
            "--parts", "2", "--out", cluster.files().path("lastfm")});
  const std::string file = cluster.job_file(
      "graph.path = 'lastfm'\ntrain = {device = 'cpu', hidden = 64, lr = 0.01, epochs = 30}");
  CHECK_THAT(cluster.drover({"launch", file}).err,
             has("no node features") && has("train.embedding_dim"));
  CHECK(train(cluster, file, {"train.embedding_dim=64"})["test"].get<double>() >= 0.83);
}

TEST_CASE("The digest covers the embeddings, and not the samplers, servers, cache or checkpoints") {
  const Cluster cluster;
  const std::string file =
      cluster.job_file(short_training(small_graph(cluster, 2)) + "embedding_dim = 8");
  const auto digest = [&](const Words& settings) {
    return train(cluster, file, settings)["weights_digest"];
  };
  const Json usual = digest({});
  CHECK(digest({"roles.samplers=0", "roles.servers=3"}) == usual);
  CHECK(digest({"roles.samplers=3", "graph.cache=off", "train.checkpoint_steps=1"}) == usual);
  CHECK(digest({"cluster.hosts=host1", "roles.trainers=2"}) == usual);
  // After one step the other weights have not yet seen the embeddings' update.
  const Words one_step{"train.epochs=1", "train.batch_size=10000"};
  CHECK(digest(one_step) != digest(one_step + Words{"train.embedding_lr=0.5"}));
}

TEST_CASE("GraphStorm 314: 1 GiB of embeddings, 16 samplers and a small /dev/shm", "[oom]") {
  need_namespaces();
  const uint64_t cap = GENERATE(0, 640, 192) * mib;
  CAPTURE(cap);
  const MemoryLimit limit(cap == 0 ? 4 * gib : cap);
  need(limit.works(), "the right to make a memory cgroup");
  const Cluster cluster({.hosts = 1});
  REQUIRE_THAT(cluster.host(1).shell("df -BM --output=size /dev/shm"), has("64M"));
  const std::string file = cluster.job_file(
      strf("graph.path = '{}'\nroles = {{trainers = 1, samplers = 16}}\ntrain = {{device = 'cpu', "
           "embedding_dim = 128, hidden = 16, fanout = [5, 5], batch_size = 500, epochs = 2}}",
           make_graph(cluster.files(), 1,
                      {"--nodes", "700000", "--degree", "4", "--features", "2", "--train", "0.005",
                       "--valid", "0.001", "--test", "0.001"})));
  REQUIRE(Json::parse(cluster.drover({"plan", file, "--json"}).out)["hosts"][0]["embedding_bytes"] >
          gib);
  limit.add(cluster.host(1).init());
  const Outcome outcome = cluster.drover({"launch", file});
  if (cap == 192 * mib) {
    CHECK_THAT(check_failure(cluster, outcome, {"preflight", {}, "host1", 3}),
               has("1 GiB of embeddings") && has("cgroup limit of 192 MiB"));
    return;
  }
  check_success(cluster, outcome);
  CHECK(contains(outcome.err, "in a file under") == (cap != 0));
  for (const Json& process : cluster.status()["processes"]) {
    if (process["role"] == "sampler") CHECK(process["peak_memory_bytes"] < 64 * mib);
  }
}

}  // namespace
}  // namespace drover::testing
