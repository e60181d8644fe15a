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

/// Connects to every port of the first two hosts, from the launch machine's address.
class Stranger {
 public:
  explicit Stranger(const Cluster& cluster)
      : stop_(cluster.files().path("enough")),
        scanner_({.argv = cluster.hub().enter() +
                          Words{"python3", source_path("tests/faults/stranger.py"), stop_,
                                strf("{}=10.77.0.1", cluster.host(1).init()),
                                strf("{}=10.77.0.2", cluster.host(2).init())}}) {
    await_output(scanner_, "ready");
  }

  /// Returns how many ports it has found.
  size_t finish() {
    write_file(stop_, "");
    const Outcome outcome = scanner_.wait();
    INFO(outcome.err);
    CHECK(outcome.code == 0);
    return lines(outcome.out).size() - 1;
  }

 private:
  std::string stop_;
  Program scanner_;
};

void check_ignores_strangers(const Cluster& cluster, const std::string& file,
                             const Words& settings) {
  const Json undisturbed = train(cluster, file, settings);
  Stranger stranger(cluster);
  const Outcome outcome = cluster.drover(launch_with(file, settings + Words{"job.restarts=2"}));
  CHECK(stranger.finish() >= 4);
  check_success(cluster, outcome);
  // Gloo's port is open to all for about a millisecond.
  if (cluster.status()["attempt"] > 1)
    CHECK_THAT(outcome.err, has("was probably taken for a trainer"));
  CHECK(cluster.status()["result"]["weights_digest"] == undisturbed["weights_digest"]);
  CHECK_THAT(outcome.err, !has("SSL") && !has("andshake"));
}

TEST_CASE("A stranger who connects to every port neither ends nor stalls a job") {
  need_namespaces();
  const Cluster cluster;
  check_ignores_strangers(cluster, cluster.job_file(short_training(small_graph(cluster, 2))),
                          {"train.epochs=30", "roles.trainers=2",
                           GENERATE("cluster.encryption=tls", "cluster.encryption=off")});
}

TEST_CASE("A stranger who connects to every port neither ends nor stalls a Python job",
          "[python]") {
  PythonCluster cluster;
  check_ignores_strangers(cluster, cluster.training_job(), {});
}

TEST_CASE("During training, a host's only port that takes a connection is its server's") {
  need_namespaces();
  const Cluster cluster;
  const Program launch = cluster.start({"launch", cluster.job_file(endless_training(cluster))});
  await_training(cluster);
  const std::string sockets =
      must_run({"nsenter", "--net", "--target", std::to_string(cluster.host(1).init()),
                must(tool("ss")), "-Hltnp", "sport != :22"});
  REQUIRE(lines(sockets).size() == 2);
  for (const std::string_view socket : lines(sockets)) {
    const std::string_view end = words(socket).at(3);
    const std::string answer = cluster.host(2).shell(
        strf("timeout 5 bash -c '</dev/tcp/10.77.0.1/{}' && echo open || true",
             end.substr(end.rfind(':') + 1)));
    CAPTURE(socket);
    CHECK(answer.empty() == contains(socket, "drover-trainer"));
  }
}

TEST_CASE("If Gloo takes a stranger for a peer, the verdict says so") {
  need_namespaces();
  const Cluster cluster;
  const std::string fault = GENERATE("outsider", "insider");
  const Outcome outcome =
      cluster.drover(launch_with(cluster.job_file(preloaded("", fault) + endless_training(cluster)),
                                 {"timeouts.rendezvous=10s"}));
  CHECK(outcome.code == 3);
  CHECK_THAT(outcome.err, has("port scanner") && has("nothing is left running"));
}

TEST_CASE("Trainers connect although NAT changes one host's address") {
  need_namespaces();
  const Cluster cluster;
  cluster.host(1).shell("ip route add default dev eth0");
  cluster.host(2).shell("ip route add default dev eth0");
  for (const int number : {1, 2}) {
    cluster.host(number).shell(strf(
        "ip route add local 10.78.0.{0} dev eth0 && nft 'add table ip nat; add chain ip nat out "
        "{{ type nat hook postrouting priority 100; }}; add rule ip nat out ip daddr 10.77.0.{1} "
        "snat to 10.78.0.{0}'",
        number, 3 - number));
  }
  CHECK(train(cluster, cluster.job_file(short_training(small_graph(cluster, 2))))["test"] > 0.9);
}

}  // namespace
}  // namespace drover::testing
