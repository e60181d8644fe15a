#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "tests/cluster/drill.hpp"

namespace drover::testing {
namespace {

constexpr int people = 60;

/// As CSV has it.
std::string person(int number) {
  return number == 0 ? R"("O""Neil, Zoë")" : strf("00{}", number);
}

std::string team(int number) {
  return number % 2 == 0 ? R"("red, dark")" : "blå";
}

/// Two teams that keep to themselves, with names for ids and labels, and no features.
std::string teams_job(const Cluster& cluster) {
  std::string edges = "source,target\n";
  std::string labels = "id,team\n";
  for (int number = 0; number < people; ++number) {
    for (const int hop : {2, 4, 6, 10})
      edges += strf("{},{}\n", person(number), person((number + hop) % people));
    labels += strf("{},{}\n", person(number), team(number));
  }
  make_directories(cluster.files().path("data"));
  must_run({built("drover"), "partition", cluster.files().write("edges.csv", edges), "--labels",
            cluster.files().write("labels.csv", labels), "--undirected", "--split-ratios",
            "0.6,0.2,0.2", "--parts", "3", "--out", cluster.files().path("data/teams")});
  return cluster.job_file(
      "graph.path = 'data/teams'\ntrain = {device = 'cpu', embedding_dim = 8, hidden = 4, dropout "
      "= 0, lr = 0.05}");
}

/// Returns the directory of its results.
fs::path predict(const Cluster& cluster, const std::string& file, const Words& flags) {
  check_success(cluster, cluster.drover(Words{"predict", file, "--model", "last"} + flags));
  return cluster.status()["result"]["output"].get<std::string>();
}

TEST_CASE("The last model is that of the cluster file's own folder, and is named") {
  const Cluster cluster({.transport = "local"});
  const std::string file = teams_job(cluster);
  const std::string other = cluster.files().write("other/job.toml", read_file(file));
  fs::create_directory_symlink("../data", cluster.files().path("other/data"));
  const auto said_by = [&](const std::string& asking) {
    return cluster.drover({"predict", asking, "--model", "last"}).err;
  };
  train(cluster, file, {"train.epochs=1"});
  const std::string damaged = cluster.status()["job"];
  const std::string own_model = train(cluster, file)["output"];
  const std::string events = strf("state/jobs/{}/events.jsonl", damaged);
  cluster.files().write(events,
                        read_file(cluster.files().path(events)) + "rubbish\n{\"time\":1}\n");
  CHECK_THAT(said_by(other), has("the last model is that in " + own_model));
  const std::string other_model = train(cluster, other, {"train.epochs=1"})["output"];
  CHECK_THAT(said_by(file), has("the last model is that in " + own_model));
  CHECK_THAT(said_by(other), has("the last model is that in " + other_model));
  CHECK_THAT(cluster.drover(launch_with(file, {"train.init_from=last", "train.epochs=1"})).err,
             has("the last model is that in " + own_model));
}

TEST_CASE("predict writes each node under its own id, with its label's name, from the best model") {
  const Cluster cluster;
  const std::string file = teams_job(cluster);
  const Json trained = train(cluster, file);
  REQUIRE(trained["test"] == 1);

  const fs::path all = predict(cluster, file, {"--set", "cluster.hosts=host2"});
  CHECK(cluster.status()["result"]["valid"] == trained["valid"]);
  const std::string predictions = read_file(all / "predictions.csv");
  const std::string embeddings = read_file(all / "embeddings.csv");
  CHECK(lines(predictions).size() == 1 + people);
  CHECK(predictions.starts_with("id,prediction,probability,probability_"));
  CHECK(embeddings.starts_with("id,e0,e1,e2,e3\n"));
  for (int number = 0; number < people; ++number) {
    CHECK_THAT(predictions, has(strf("\n{},{},", person(number), team(number))));
    CHECK_THAT(embeddings, has(strf("\n{},", person(number))));
  }

  const fs::path test =
      predict(cluster, file, {"--split", "test", "--only", "predictions", "--out", "test/"});
  CHECK(list_directory(test) == Words{"predictions.csv"});
  CHECK(lines(read_file(cluster.files().path("test/predictions.csv"))).size() == 1 + people / 5);
  CHECK_THAT(cluster.drover({"predict", file, "--model", "last", "--out", "test"}).err,
             has("is already there"));

  const fs::path npy = predict(cluster, file, {"--format", "npy"});
  CHECK_THAT(read_file(npy / "ids.npy"), has("'<U11', 'fortran_order': False, 'shape': (60,)"));
  CHECK(fs::file_size(npy / "predictions.npy") == 128 + people * 9 * 4);

  const std::string shards =
      read_file(predict(cluster, file, {"--on-hosts", "--only", "predictions"}) / "shards.txt");
  REQUIRE(lines(shards).size() == 3);
  CHECK(lines(shards)[2].starts_with("host2:"));
  size_t rows = 0;
  for (const std::string_view shard : lines(shards))
    rows += lines(read_file(shard.substr(6))).size() - 1;
  CHECK(rows == people);
}

TEST_CASE("predict refuses a model that does not fit the graph, and names a damaged file") {
  const Cluster cluster;
  const std::string file = teams_job(cluster);
  const fs::path model = train(cluster, file, {"train.fanout=[5]"})["output"].get<std::string>();
  CHECK(read_file(predict(cluster, file, {}) / "embeddings.csv").starts_with("id,e0,e1\n"));
  const Outcome other = cluster.drover(
      {"predict", file, "--model", model, "--set", "graph.path=" + small_graph(cluster, 2)});
  CHECK(other.code == 2);
  CHECK_THAT(other.err, has("the model takes 0 features a node"));

  std::string bytes = read_file(model / "embeddings-2.safetensors");
  bytes.back() ^= 1;
  write_file(model / "embeddings-2.safetensors", bytes);
  CHECK_THAT(check_failure(cluster, cluster.drover({"predict", file, "--model", model}),
                           {"bad-data", "trainer-1", "host2", 3}),
             has("embeddings-2.safetensors is damaged"));
}

TEST_CASE("Hosts get copies of what they lack, and clean lists and removes what no kept job uses") {
  need_namespaces();
  const Cluster cluster;
  const std::string file = teams_job(cluster);
  make_directories(cluster.files().path("out"));
  for (const int host : {1, 2}) {
    cluster.host(host).shell(
        strf("mount -t tmpfs none {0}/data; mount -t tmpfs none {0}/out", cluster.files().path()));
  }
  const fs::path model = train(cluster, file)["output"].get<std::string>();
  const std::string trained = cluster.status()["job"];
  predict(cluster, file, {});
  const fs::path scratch = cluster.host(1).home() + "/.cache/drover";
  const auto kept = [&] {
    return std::vector{
        list_directory(cluster.files().path("state/jobs")).size(),
        list_directory(cluster.host(1).home() + "/.local/state/drover/checkpoints").size(),
        list_directory(scratch / "graphs").size(), list_directory(scratch / "models").size()};
  };
  using Counts = std::vector<size_t>;

  CHECK_THAT(cluster.drover({"clean", "--yes"}).out, has("no job ended more than 7d ago"));
  CHECK_THAT(cluster.drover({"clean", "--older-than", "0s"}).out,
             has("the record and logs of " + trained) && has("host[1-2]") &&
                 has("checkpoints/" + trained) && has("/graphs/") && has("/models/") &&
                 has("nothing was removed"));
  CHECK(kept() == Counts{2, 1, 1, 1});
  CHECK(cluster.drover({"clean", trained, "--yes"}).code == 0);
  CHECK(kept() == Counts{1, 0, 1, 1});

  cluster.configure_ssh("Host host2\n  Port 23");
  CHECK(cluster.drover({"clean", "last", "--yes"}).code == 1);
  CHECK(kept() == Counts{1, 0, 0, 0});
  CHECK(cluster.drover({"clean", "last", "--yes", "--force"}).code == 0);
  CHECK(kept() == Counts{0, 0, 0, 0});
  CHECK(path_exists(model / "model.safetensors"));
}

}  // namespace
}  // namespace drover::testing
