#include <catch2/generators/catch_generators.hpp>

#include <cmath>

#include "dist-runtime/graph/manifest.hpp"
#include "dist-runtime/kernels/dense.hpp"
#include "tests/cluster/drill.hpp"

namespace drover::testing {
namespace {

using namespace graph;

TEST_CASE("Cora reaches a test accuracy of 0.78 on 4 hosts") {
  need(path_exists(real_data("cora")), "the Cora graph");
  constexpr int hosts = 4;
  const Cluster cluster({.hosts = hosts});
  must_run({built("drover"), "partition", real_data("cora"), "--undirected", "--parts",
            std::to_string(hosts), "--out", cluster.files().path("cora")});
  const std::string file = cluster.job_file(R"(
      graph.path = "cora"
      [train]
      device = "cpu"
      hidden = 64
      fanout = [10, 25]
      lr = 0.01
      weight_decay = 5e-4
      dropout = 0.5
      normalize_features = true
      epochs = 100)");
  CHECK(train(cluster, file)["test"].get<double>() >= 0.78);
}

TEST_CASE("The weights do not depend on how many samplers or servers there are") {
  const Cluster cluster;
  const std::string file = cluster.job_file(short_training(small_graph(cluster, 2)));
  for (const Words& cache : {Words{}, {"graph.cache=20KiB"}}) {
    const auto digest = [&](const Words& settings) {
      return train(cluster, file, cache + settings)["weights_digest"];
    };
    const Json usual = digest({});
    CHECK(digest({"roles.samplers=0"}) == usual);
    CHECK(digest({"roles.samplers=3"}) == usual);
    CHECK(digest({"roles.servers=2"}) == usual);
    CHECK(digest({"train.seed=1"}) != usual);
  }
}

TEST_CASE("The cache changes the traffic and not the result, and each epoch reports its costs") {
  const Cluster cluster({.hosts = 3});
  const std::string file = cluster.job_file(short_training(small_graph(cluster, 3)));
  std::vector<Json> epochs;
  for (const std::string cache : {"off", "30KiB", "auto"}) {
    const fs::path output =
        train(cluster, file, {"graph.cache=" + cache})["output"].get<std::string>();
    const Json& epoch =
        epochs.emplace_back(Json::parse(read_file(output / "metrics.json"))["epochs"][2]);
    CHECK(std::abs(epoch["loss"].get<double>() / epochs[0]["loss"].get<double>() - 1) < 1e-3);
    CHECK(std::abs(epoch["valid"].get<double>() - epochs[0]["valid"].get<double>()) < 0.005);
    CHECK(epoch["remote_rows"] == epochs[0]["remote_rows"]);
    for (const char* share : {"waiting_seconds", "compute_seconds", "all_reduce_seconds"}) {
      CHECK(epoch[share] >= 0);
    }
  }
  CHECK(epochs[0]["cached_rows"] == 0);
  CHECK(epochs[1]["network_bytes"] < epochs[0]["network_bytes"]);
  CHECK(epochs[2]["cached_rows"] == epochs[2]["remote_rows"]);
  CHECK(epochs[2]["network_bytes"] == 0);
  CHECK_THAT(cluster.drover({"logs", "last"}).out,
             has("and all their edges") && has("cache hits 100%"));
}

TEST_CASE(
    "Four parts train on 1, 2, 3 and 5 hosts, and on hosts with unequal numbers of trainers") {
  const Cluster cluster({.hosts = 5});
  const std::string file = cluster.job_file(short_training(small_graph(cluster, 4)));
  for (const std::string hosts : {"host1", "host[1-2]", "host[1-3]", "host[1-5]",
                                  R"(["host1", {address = "host2", trainers = 2}])"}) {
    INFO(hosts);
    CHECK(
        train(cluster, file, {"cluster.hosts=" + hosts, "train.epochs=10"})["test"].get<double>() >
        0.9);
  }
  CHECK(cluster.status()["clients"] == 6);
}

TEST_CASE("bf16 learns as fp32 does") {
  const Cluster cluster;
  const std::string file = cluster.job_file(short_training(small_graph(cluster, 2)));
  const Json fp32 = train(cluster, file, {"train.precision=fp32", "train.epochs=10"});
  const Json bf16 = train(cluster, file, {"train.precision=bf16", "train.epochs=10"});
  const auto losses = [](const Json& result) {
    return Json::parse(read_file(result["output"].get<std::string>() + "/metrics.json"))["epochs"];
  };
  const Json expected = losses(fp32);
  const Json found = losses(bf16);
  for (size_t epoch = 0; epoch < 10; ++epoch) {
    CAPTURE(epoch);
    CHECK(
        std::abs(found.at(epoch)["loss"].get<double>() / expected.at(epoch)["loss"].get<double>() -
                 1) < 0.05);
  }
  CHECK(fp32["test"].get<double>() > 0.9);
  CHECK(std::abs(bf16["test"].get<double>() - fp32["test"].get<double>()) < 0.02);
  // A CPU without bf16's instructions stays with fp32.
  const kernels::DenseKernels* fastest = kernels::dense_kernels(true);
  CHECK((bf16["weights_digest"] != fp32["weights_digest"]) ==
        (fastest != nullptr && fastest->bf16));
}

TEST_CASE("Features in f16 or bf16 take half the bytes, and learn as those in f32 do") {
  const Cluster cluster;
  const std::string raw = cluster.files().path("raw");
  must_run({built("drover"), "generate", "--nodes", "3000", "--communities", "5", "--features",
            "37", "--signal", "0.5", "--out", raw});
  std::map<std::string, Json> results;
  for (const std::string type : {"f32", "f16", "bf16"}) {
    const std::string graph = cluster.files().path(type);
    must_run({built("drover"), "partition", raw, "--undirected", "--parts", "2", "--feature-type",
              type, "--out", graph});
    CHECK(fs::file_size(array_path(graph, 0, array::features())) ==
          load_manifest(graph).parts[0].node_count() * 37 * (type == "f32" ? 4 : 2));
    const std::string file = cluster.job_file(short_training(graph));
    for (const char* setting :
         {"graph.cache=auto", "graph.cache=off", "train.normalize_features=true"}) {
      const Json result = train(cluster, file, {setting});
      const Json epochs =
          Json::parse(read_file(result["output"].get<std::string>() + "/metrics.json"))["epochs"];
      const double loss = epochs.back()["loss"];
      CAPTURE(type, setting);
      CHECK(std::abs(loss / results.try_emplace(setting, loss).first->second.get<double>() - 1) <
            0.01);
    }
  }
}

TEST_CASE("Each host needs only its own parts") {
  need_namespaces();
  const Cluster cluster;
  const std::string graph = small_graph(cluster, 2);
  cluster.host(1).shell(strf("mount -t tmpfs none {}/part-1", graph));
  cluster.host(2).shell(strf("mount -t tmpfs none {}/part-0", graph));
  CHECK(train(cluster, cluster.job_file(short_training(graph)),
              {"graph.cache=off", "train.fanout=[5,5,-1]", "train.epochs=10",
               "train.dropout=0"})["test"]
            .get<double>() > 0.9);
}

TEST_CASE("4,097 seeds on 4 ranks with batches of 1,024 finish") {
  const Cluster cluster;
  const std::string graph =
      make_graph(cluster.files(), 2, {"--nodes", "8194", "--train", "0.5", "--features", "8"});
  REQUIRE(load_manifest(graph).split_size(Split::train) == 4097);
  train(cluster, cluster.job_file(short_training(graph)),
        {"roles.trainers=2", "train.batch_size=1024"});
  for (int rank = 0; rank < 4; ++rank) {
    CHECK(process_in(cluster.status(), strf("trainer-{}", rank))["step"] == 2 * 3);
  }
}

TEST_CASE("The best model and the metrics arrive in the output directory, over every transport") {
  const Cluster cluster(every_transport());
  const Outcome outcome =
      cluster.drover({"launch", cluster.job_file(short_training(small_graph(cluster, 2)))});
  check_success(cluster, outcome);
  CHECK_THAT(outcome.err, has("4 clients = 2 hosts x 1 trainer x (1 + 1 sampler)") &&
                              has("epoch 3/3  loss") && has("samples/s"));
  CHECK_THAT(outcome.out, has("succeeded") && has("test accuracy"));

  const Json status = cluster.status();
  const std::string output = cluster.files().path("out/" + status["job"].get<std::string>());
  CHECK(list_directory(output) ==
        Words{"events.out.tfevents.drover", "metrics.json", "model.json", "model.safetensors"});
  const Json metrics = Json::parse(read_file(output + "/metrics.json"));
  CHECK(metrics["test"] == status["result"]["test"]);
  CHECK(metrics["epochs"][0]["valid"].is_null());
  CHECK(metrics["valid"] == std::max(metrics["epochs"][1]["valid"], metrics["epochs"][2]["valid"]));
  CHECK(status["result"]["epoch_seconds"].size() == 3);

  const std::string model = read_file(output + "/model.safetensors");
  uint64_t length = 0;
  std::memcpy(&length, model.data(), sizeof length);
  const Json header = Json::parse(model.substr(8, length));
  CHECK(header["layer0_weight"]["shape"] == Json{32, 16});
  CHECK(model.size() == 8 + length + sizeof(float) * (32 * 16 + 16 + 32 * 5 + 5));
}

TEST_CASE("DGL 5526: a label out of range is named before any training") {
  const Cluster cluster;
  const std::string graph = small_graph(cluster, 2);
  Manifest manifest = load_manifest(graph);
  manifest.node_types[0].labels[0].classes = 4;
  save_manifest(graph, manifest);
  const Outcome outcome = cluster.drover(
      {"launch", cluster.job_file(short_training(graph)), "--set", "cluster.hosts=host1"});
  CHECK_THAT(check_failure(cluster, outcome, {"bad-data", "server-0", "host1", 3}), has("label 4"));
  CHECK(cluster.status()["first_step_seconds"].is_null());
}

TEST_CASE("A damaged part is named, on the host that holds it") {
  const Cluster cluster;
  const std::string graph = small_graph(cluster, 2);
  const fs::path features = array_path(graph, 1, array::features());
  std::string bytes = read_file(features);
  bytes[100] ^= 1;
  write_file(features, bytes);
  const Outcome outcome = cluster.drover({"launch", cluster.job_file(short_training(graph))});
  CHECK_THAT(check_failure(cluster, outcome, {"bad-data", "server-1", "host2", 3}), has(features));
}

TEST_CASE("A batch that is too large for the ring gets an error with the remedy") {
  const Cluster cluster({.hosts = 1});
  const Outcome outcome =
      cluster.drover({"launch", cluster.job_file(short_training(small_graph(cluster, 1)) +
                                                 "ring_size = '64KiB'")});
  CHECK_THAT(check_failure(cluster, outcome, {"exit", "sampler-0.0", "host1"}),
             has("does not fit") && has("train.ring_size = "));
}

}  // namespace
}  // namespace drover::testing
