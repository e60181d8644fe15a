// What somebody on the hosts' network can see, and do.

#include <catch2/generators/catch_generators.hpp>

#include <csignal>

#include "base/procfs.hpp"
#include "tests/cluster/python_cluster.hpp"

namespace drover::testing {
namespace {

/// All packets that any host sends or receives.
class Capture {
 public:
  explicit Capture(const Cluster& cluster)
      : cluster_(cluster),
        path_(cluster.files().path("capture")),
        tcpdump_(
            {.argv = cluster.hub().enter() + Words{must(tool("tcpdump")), "-i", "hub", "-B",
                                                   "262144", "-Z", "root", "-U", "-w", path_}}) {
    await_output(tcpdump_, "listening on");
  }

  std::string finish() {
    constexpr const char* last = "the last packet";
    must_run(cluster_.hub().enter() +
             Words{"bash", "-c", strf("echo {} > /dev/udp/10.77.0.1/9", last)});
    eventually("all packets are written", [&] { return contains(read_file(path_), last); });
    tcpdump_.signal(SIGINT);
    CHECK_THAT(tcpdump_.wait().err, has("\n0 packets dropped by kernel"));
    return read_file(path_);
  }

 private:
  const Cluster& cluster_;
  std::string path_;
  Program tcpdump_;
};

std::string as_text(const std::vector<float>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)};
}

/// By what they stand for: texts of which an unencrypted capture has at least one.
using Marks = std::map<std::string, Words>;

const Marks graph_marks{{"features", {as_text({0.71F, -0.37F, 0.13F})}},
                        {"labels", {as_text({1.37F, -0.73F, 1.37F})}},
                        {"ids", {"customer-"}}};

/// In three parts, so that hosts ask each other for their own examples too.
std::string marked_graph(const Cluster& cluster) {
  std::string edges = "source,target\n";
  std::string features = "id,own,a,b,c\n";
  std::string labels = "id,label\n";
  constexpr int nodes = 600;
  for (int node = 0; node < nodes; ++node) {
    for (const int step : {1, 7, 101})
      edges += strf("customer-{},customer-{}\n", node, (node * step + step) % nodes);
    features += strf("customer-{},{},0.71,-0.37,0.13\n", node, node % 5);
    labels += strf("customer-{},{}\n", node, node % 2 == 0 ? 1.37 : -0.73);
  }
  const TemporaryDirectory& files = cluster.files();
  return partition(
      files, 3,
      {files.write("edges.csv", edges), "--undirected", "--features",
       files.write("features.csv", features), "--labels", files.write("labels.csv", labels),
       "--label-kind", "value", "--split-ratios", "0.6,0.2,0.2"});
}

/// The last rows of a file of embeddings.
Words last_rows(const fs::path& file, size_t floats) {
  const std::string bytes = read_file(file);
  const size_t size = floats * sizeof(float);
  Words rows;
  for (size_t row = 1; row <= 50; ++row)
    rows.push_back(bytes.substr(bytes.size() - row * size, size));
  return rows;
}

void check_marks(const std::string& packets, const Marks& marks, bool is_encrypted) {
  CHECK(packets.size() > mib);
  for (const auto& [what, texts] : marks) {
    CAPTURE(what);
    const bool is_seen = std::ranges::any_of(
        texts, [&](const std::string& text) { return contains(packets, text); });
    CHECK(is_seen == !is_encrypted);
  }
}

TEST_CASE("A capture shows no feature, label, id, embedding or secret, unless encryption is off") {
  need_namespaces();
  need(tool("tcpdump").has_value(), "tcpdump");
  const bool is_encrypted = GENERATE(true, false);
  const Cluster cluster({.hosts = 3});
  const std::string file = cluster.job_file(
      strf(
          "job = {{ restarts = 1, checkpoint_dir = 'checkpoints' }}\ntimeouts.host = '5s'\ngraph = "
          "{{ path = '{}', cache = 'off' }}\n[train]\ndevice = 'cpu'\nhidden = 8\nbatch_size = "
          "50\nembedding_dim = 8\ntask = 'node-regression'",
          marked_graph(cluster)),
      strf("hosts = ['host[1-2]']\nspares = ['host3']\n{}",
           is_encrypted ? "" : "encryption = 'off'"));
  auto marks = graph_marks;
  marks["the secret"] = {"drover-secret"};
  Capture capture(cluster);

  // Training, evaluation, checkpoints, and a move to a spare.
  Program launch =
      cluster.start(launch_with(file, {"train.epochs=1000000", "train.checkpoint_steps=5"}));
  cluster.await("it has evaluated and saved",
                [](const Json& job) { return job["epoch"] > 2 && !job["checkpoint"].is_null(); });
  cluster.host(2).set_link(false);
  cluster.await("the spare trains", [](const Json& job) {
    return job["attempt"] == 2 && !job["attempts"][1]["first_step_seconds"].is_null();
  });
  cluster.host(2).set_link(true);
  CHECK(cluster.drover({"kill", "last"}).code == 0);
  launch.wait();

  // Only one host still has the checkpoint, and passes the other its pieces.
  const Json stopped = cluster.status();
  const fs::path store = stopped["checkpoint"]["directory"].get<std::string>();
  const std::string step = strf("-step-{}", stopped["checkpoint"]["step"].get<int>());
  for (const std::string& name : list_directory(store)) {
    if (name.ends_with(step))
      marks["a checkpoint"] = last_rows(store / name / "embeddings-2.safetensors", 24);
  }
  REQUIRE(marks.contains("a checkpoint"));
  cluster.host(2).shell("mount -t tmpfs own " + cluster.files().path("checkpoints"));
  const Outcome resumed =
      cluster.drover(launch_with(file, {strf("train.epochs={}", stopped["epoch"].get<int>() + 2)}) +
                     Words{"--resume", "last"});
  check_success(cluster, resumed);

  const Json links = train(cluster, file, {"train.task=link-prediction", "train.epochs=2"});
  marks["embeddings"] =
      last_rows(links["output"].get<std::string>() + "/embeddings-2.safetensors", 8);
  check_success(cluster, cluster.drover({"predict", file, "--model", "last", "--top", "3"}));
  check_marks(capture.finish(), marks, is_encrypted);
}

TEST_CASE("A capture shows nothing of a Python job's graph or state, unless encryption is off",
          "[python]") {
  need(tool("tcpdump").has_value(), "tcpdump");
  const bool is_encrypted = GENERATE(true, false);
  const PythonCluster cluster;
  const std::string file = cluster.script_job(marked_graph(cluster), "marked.py",
                                              "command.checkpoint_steps = 1\ngraph.cache = 'off'");
  Capture capture(cluster);
  train(cluster, file, {is_encrypted ? "cluster.encryption=tls" : "cluster.encryption=off"});
  auto marks = graph_marks;
  marks.erase("labels");
  marks["rank 0's state"] = {"STATE-OF-RANK-0"};
  marks["rank 1's state"] = {"STATE-OF-RANK-1"};
  check_marks(capture.finish(), marks, is_encrypted);
}

TEST_CASE("No key reaches a file, an argument or a variable, and a wrong clock does no harm") {
  const Cluster cluster;
  const std::string fault = GENERATE("clock-in-1971", "clock-in-2100");
  Program launch = cluster.start(
      {"launch", cluster.job_file(preloaded("server-1", fault) + endless_training(cluster))});
  await_training(cluster);
  for (const char* process : {"server-0", "sampler-1.0", "trainer-1"}) {
    for (const char* file : {"cmdline", "environ"})
      CHECK_THAT(ProcFs().read(strf("/proc/{}/{}", cluster.pid_of(process), file)),
                 !has("-----BEGIN"));
  }
  CHECK(run({"grep", "-rlE", "--", "-----BEGIN (PRIVATE KEY|CERTIFICATE)", cluster.files().path()})
            .out.empty());
  launch.signal(SIGINT);
  CHECK(launch.wait().code == 130);
}

}  // namespace
}  // namespace drover::testing
