// The user's own Python model as a job's trainer, and the scripts of examples/python.

#include <catch2/generators/catch_generators.hpp>

#include "base/text.hpp"
#include "tests/cluster/python_cluster.hpp"
#include "tests/harness/checks.hpp"
#include "tests/harness/graphs.hpp"
#include "tests/harness/memory_limit.hpp"

namespace drover::testing {
namespace {

/// What a script that ran alone has logged.
Json metrics_alone(const PythonCluster& cluster, const std::string& script,
                   const Words& arguments = {}) {
  cluster.run_alone(Words{script + ".py"} + arguments);
  return Json::parse(
      read_file(cluster.files().path(strf("out/{}-1/metrics.json", script))))["metrics"];
}

TEST_CASE("PyG's GraphSAGE reaches 0.78 on Cora, alone and on hosts that have nothing of Drover's",
          "[python]") {
  const PythonCluster cluster;
  const std::string cora = make_real_graph(cluster.files(), "cora");
  CHECK(metrics_alone(cluster, "node_classification", {cora})["test_accuracy"] >= 0.78);

  hide(cluster, build_directory());
  hide(cluster, source_path("python"));
  const Outcome outcome =
      cluster.drover({"launch", cluster.script_job(cora, "node_classification.py " + cora)});
  check_success(cluster, outcome);
  CHECK_THAT(outcome.err, has("epoch 1/100") && has("loss"));
  CHECK_THAT(outcome.out, has("test_accuracy 0."));
  const fs::path out = cluster.status()["result"]["output"].get<std::string>();
  CHECK(list_directory(out) ==
        Words{"events.out.tfevents.drover", "metrics.json", "model.safetensors"});
  const Json metrics = Json::parse(read_file(out / "metrics.json"));
  CHECK(metrics["metrics"]["test_accuracy"] >= 0.78);
  CHECK(metrics["epochs"].back()["loss"] < metrics["epochs"][0]["loss"]);
  CHECK_THAT(cluster.drover({"report", "last", "-o", "-"}).out, has("valid_accuracy"));
  CHECK_THAT(must_run({"find", cluster.files().path(), "-path", "*/runtimes/*"}),
             has("libdrover_python.so") && !has("libtorch") && !has("drover-trainer"));
}

TEST_CASE("The typed model and link prediction learn, alone and on two hosts", "[python]") {
  const PythonCluster cluster;
  cluster.run_alone({"make_graphs.py"});
  CHECK(metrics_alone(cluster, "typed_graph")["test_accuracy"] > 0.9);
  CHECK(train(cluster,
              cluster.script_job("data/shop", "typed_graph.py"))["metrics"]["test_accuracy"] > 0.9);
  CHECK(metrics_alone(cluster, "link_prediction")["test_roc_auc"] > 0.7);
  CHECK(train(cluster, cluster.script_job("data/papers",
                                          "link_prediction.py"))["metrics"]["test_roc_auc"] > 0.7);
  // A graph from tensors suits the built-in trainer too.
  CHECK(train(cluster,
              cluster.job_file(
                  "graph.path = 'data/papers'\ntrain = {device = 'cpu', epochs = 20}"))["test"] >
        0.8);
}

TEST_CASE("A DGL model learns Cora from DGLLoader's blocks, alone and on two hosts", "[python]") {
  const PythonCluster cluster(2, "dgl");
  const std::string cora = make_real_graph(cluster.files(), "cora");
  CHECK(metrics_alone(cluster, "dgl_blocks", {cora})["test_accuracy"] > 0.75);
  CHECK(train(cluster, cluster.script_job(
                           cora, "dgl_blocks.py " + cora))["metrics"]["test_accuracy"] > 0.75);
}

TEST_CASE("Batches through servers, samplers and the cache equal those of the whole graph",
          "[python]") {
  const PythonCluster cluster;
  cluster.run_alone({"-c",
                     "import drover, random_graphs as g\n"
                     "drover.partition(g.with_everything(g.plain(0)), 'plain', 3)\n"
                     "drover.partition(g.with_everything(g.typed(0)), 'typed', 3)"});
  const std::string shop = make_shop(cluster.files(), 3);
  for (const auto& [graph, more] :
       {std::pair<std::string, std::string>("plain", "roles.samplers = 2"),
        {"typed", "graph.cache = 'off'\nroles.servers = 2"},
        {"typed", ""},
        {shop, ""}}) {
    CAPTURE(graph);
    CHECK(train(cluster, cluster.script_job(graph, "served.py", more))["metrics"]["compared"] >= 8);
  }
}

TEST_CASE("4,097 seeds on 4 ranks each come once, through a program that closes descriptors",
          "[python]") {
  const PythonCluster cluster;
  cluster.files().write(
      "wrapper.py",
      "import subprocess, sys\nsys.exit(subprocess.call([sys.executable, 'uneven.py']))");
  const std::string graph = make_graph(cluster.files(), 2, {"--nodes", "5000", "--features", "4"});
  const Outcome outcome = cluster.drover(
      {"launch", cluster.script_job(graph, "wrapper.py | cat", "roles.trainers = 2")});
  check_success(cluster, outcome);
  CHECK_THAT(outcome.out, has("[trainer-0] batches: 2") && has("[trainer-3] batches: 2"));
}

TEST_CASE("GraphStorm 314 in Python: 1 GiB of embeddings, 16 samplers and a small /dev/shm",
          "[oom][python]") {
  const uint64_t cap = GENERATE(4096, 1024) * mib;
  const MemoryLimit limit(cap);
  need(limit.works(), "the right to make a memory cgroup");
  const PythonCluster cluster(1);
  const std::string graph = make_graph(cluster.files(), 1,
                                       {"--nodes", "700000", "--degree", "4", "--features", "2",
                                        "--train", "0.001", "--valid", "0.001"});
  cluster.files().write("large.py", R"(
import drover
from raw_loader import RawLoader
job, graph = drover.init(), drover.open()
rows = drover.Embedding(graph, 128)
loader = RawLoader(graph, [5, 5], "train", batch_size=20)
for name in job.epochs(2):
    for batch in loader:
        loss = rows(batch["n_id"]).square().sum()
        loss.backward()
        job.step(loss=loss)
)");
  limit.add(cluster.host(1).init());
  const Outcome outcome =
      cluster.drover({"launch", cluster.script_job(graph, "large.py", "roles.samplers = 16")});
  check_success(cluster, outcome);
  CHECK(contains(outcome.err, "kept in a file") == (cap < 2 * gib));
  const Json epochs = Json::parse(read_file(
      cluster.status()["result"]["output"].get<std::string>() + "/metrics.json"))["epochs"];
  CHECK(epochs[1]["loss"] < epochs[0]["loss"]);
}

}  // namespace

}  // namespace drover::testing
