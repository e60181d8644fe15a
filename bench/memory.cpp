// The memory that preflight asks for, beside what a job really holds.

#include <nlohmann/json.hpp>

#include <thread>

#include "base/error.hpp"
#include "base/random.hpp"
#include "base/text.hpp"
#include "bench/bench.hpp"
#include "tests/harness/graphs.hpp"
#include "tests/harness/memory_limit.hpp"

namespace drover::bench {
namespace {

struct Case {
  std::string name;
  std::string graph;
  std::string train;  ///< Keys of [train].
  bool predicts = false;
  int hosts = 1;
};

const std::vector<Case>& cases() {
  static const std::vector<Case> all{
      {"SAGE, the defaults", "plain", ""},
      {"SAGE, 256 wide, 3 layers", "plain", "hidden = 256\nfanout = [5, 10, 15]", true},
      {"  on two hosts", "plain", "hidden = 256\nfanout = [5, 10, 15]", false, 2},
      {"SAGE, layer norm and residual", "plain", "layer_norm = true\nresidual = true"},
      {"GCN", "plain", "model = 'gcn'"},
      {"GAT", "plain", "model = 'gat'"},
      {"R-GCN, two node types", "typed", "model = 'rgcn'"},
      {"SAGE, embeddings 64 wide", "plain", "embedding_dim = 64"},
      {"  on two hosts", "plain", "embedding_dim = 64", false, 2},
      {"links, SAGE", "small",
       "task = 'link-prediction'\neval_negatives = 100\nfanout = [5, 5]\nbatch_size = 4000"},
      {"links, embeddings alone", "small",
       "task = 'link-prediction'\nfanout = []\nembedding_dim = 128\nnegatives = 1000"},
      {"regression of 200 values", "values", "task = 'node-regression'\nbatch_size = 10000"},
      {"by time, edges' values", "timed", "task = 'edge-regression'\nfanout = [10, 10]", true},
      {"by time, GCN", "timed", "task = 'edge-regression'\nfanout = [5, 10]\nmodel = 'gcn'"},
      {"by time, links", "timed", "task = 'link-prediction'\nfanout = [20]\nembedding_dim = 64"},
      {"100,000 classes", "100000", "batch_size = 200", true},
      {"ROC AUC of 5,000 classes", "5000", "metric = 'roc-auc'"},
      {"a hub of 2 million, SAGE", "hub", ""},
      {"a hub of 2 million, GCN", "hub", "model = 'gcn'", true},
      {"a hub of 2 million, GAT", "hub", "model = 'gat'", true}};
  return all;
}

std::string rows_of(int count, const std::function<std::string(int)>& row) {
  std::string text;
  for (int number = 0; number < count; ++number) text += row(number) + "\n";
  return text;
}

std::string make_timed_graph(const TemporaryDirectory& files) {
  files.write("events.csv", "user,item,time,stars\n" + rows_of(30'000, [](int row) {
                              const Key key = Key(row, Purpose::generation);
                              return strf("{},{},{},{}", key.at(0).below(1 + key.at(1).below(1000)),
                                          key.at(2).below(1 + key.at(3).below(2000)),
                                          1'700'000'000 + row, key.at(4).below(5));
                            }));
  const std::string description =
      "nodes = {user = {}, item = {}}\n[[edges]]\nsource = 'user'\nrelation = 'rates'\ntarget = "
      "'item'\n"
      "file = 'events.csv'\ncolumns = ['user', 'item']\ntime = 'time'\nlabels = 'stars'\n"
      "label_kind = 'value'\nfeatures = {stars = 'category'}";
  return partition(files, 2,
                   {files.write("events.toml", description), "--split-by-time", "0.8,0.1,0.1"});
}

std::string make_case_graph(const TemporaryDirectory& files, const std::string& name) {
  if (name == "plain") return make_graph(files, 2, {"--nodes", "200000", "--npy"});
  if (name == "timed") return make_timed_graph(files);
  if (name == "small") return make_graph(files, 2, {"--nodes", "40000", "--degree", "6", "--npy"});
  const int nodes = name == "hub" ? 2'000'000 : 100'000;
  const auto other = [&](int node, int salt) {
    return std::hash<std::string>()(strf("{} {}", node, salt)) % nodes;
  };
  const auto features = [&](int width) {
    return rows_of(nodes, [&](int node) {
      std::string row = std::to_string(node);
      for (int column = 0; column < width; ++column) row += (node >> column & 1) == 0 ? ",0" : ",1";
      return row;
    });
  };
  files.write("x.csv", features(16));
  files.write("e.csv", rows_of(name == "hub" ? nodes : 10 * nodes, [&](int edge) {
                return strf("{},{}", edge % nodes, name == "hub" ? 0 : other(edge, 0));
              }));
  const int classes = parse_number<int>(name).value_or(4);
  files.write("y.csv", rows_of(nodes, [&](int node) {
                std::string row = strf("{},{}", node, node % classes);
                for (int column = 1; column < 200 && name == "values"; ++column)
                  row += strf(",{}", node % column);
                return row;
              }));
  std::string labels = "y.csv";
  for (int column = 2; column <= 201 && name == "values"; ++column)
    labels += strf("{}{}", column == 2 ? ':' : ',', column);
  const std::string description = strf(
      "nodes.a = {{features = 'x.csv', labels = '{}', label_kind = '{}'}}\n{}edges = [{{source = "
      "'a', target = '{}', file = 'e.csv'}}]",
      labels, name == "values" ? "value" : "class",
      name == "typed" ? "nodes.b.features = 'x.csv'\n" : "", name == "typed" ? 'b' : 'a');
  const char* ratios = name == "hub"      ? "0.002,0.001,0.001"
                       : name == "100000" ? "0.01,0.01,0.01"
                                          : "0.2,0.1,0.1";
  return partition(
      files, 2, {files.write("graph.toml", description), "--undirected", "--split-ratios", ratios});
}

struct CappedRun {
  Outcome outcome;
  uint64_t peak = 0;  ///< Above what the host held before.
};

CappedRun run_under(const Cluster& cluster, const Words& arguments, uint64_t cap) {
  const MemoryLimit limit(cap);
  if (!limit.works()) fail("this needs the right to make a memory cgroup");
  limit.add(cluster.host(1).init());
  Program job = cluster.start(arguments);
  CappedRun run;
  for (; job.running(); std::this_thread::sleep_for(1ms))
    run.peak = std::max(run.peak, limit.used());
  run.outcome = job.wait();
  return run;
}

/// As preflight says it.
uint64_t planned_bytes(const Cluster& cluster, const Words& arguments) {
  const std::string said = run_under(cluster, arguments, 48 * mib).outcome.err;
  const size_t begin = said.find("drover: ", said.rfind("\ndrover: "));
  const size_t at = said.find("the job needs ", begin == std::string::npos ? 0 : begin);
  const auto found = words(std::string_view(said).substr(std::min(at, said.size())));
  const auto size = found.size() > 4 ? parse_size(strf("{}{}", found[3], found[4])) : std::nullopt;
  if (!size) fail("preflight did not refuse 48 MiB:\n{}", said);
  return *size;
}

void measure(const Cluster& cluster, const std::string& name, const Words& arguments,
             uint64_t planned) {
  const CappedRun free = run_under(cluster, arguments, 16 * gib);
  expect_clean_end(cluster, free.outcome, 0);
  // The tightest limit that preflight accepts, from below.
  CappedRun tight;
  uint64_t cap = planned * 3 / 4;
  for (; (tight = run_under(cluster, arguments, cap)).outcome.code == 3;
       cap += std::max(planned / 64, 4 * mib)) {
    if (cap < planned - planned / 16) cap = planned - planned / 16;
  }
  print(name,
        strf("{} for {}: {:.2f}; {} under {}", format_size(planned), format_size(free.peak),
             static_cast<double>(planned) / static_cast<double>(free.peak),
             tight.outcome.code == 0 ? "finishes" : "FAILS", format_size(cap)),
        "1.0 to 1.3");
}

}  // namespace

void memory() {
  const TemporaryDirectory files;
  std::map<std::string, std::string> graphs;
  const std::string only = environment_variable("MEMORY_CASE").value_or("");
  for (const Case& one : cases()) {
    if (!contains(one.name, only)) continue;
    if (!graphs.contains(one.graph)) graphs[one.graph] = make_case_graph(files, one.graph);
    const Cluster cluster({.hosts = one.hosts});
    const std::string file =
        cluster.job_file(strf("graph = {{path = '{}', cache = 'off'}}\n[train]\ndevice = "
                              "'cpu'\nepochs = 2\neval_every = 1\n{}",
                              graphs[one.graph], one.train));
    const Json plan = Json::parse(cluster.drover({"plan", file, "--json"}).out);
    measure(cluster, one.name, {"launch", file}, plan["hosts"][0]["memory_bytes"]);
    if (!one.predicts) continue;
    const Words predict{"predict", file,          "--model", cluster.status()["job"],
                        "--only",  "predictions", "--split", "test"};
    const Words everything(predict.begin(), predict.end() - (one.graph == "100000" ? 0 : 2));
    measure(cluster, "  predict", everything, planned_bytes(cluster, everything));
  }
}

}  // namespace drover::bench
