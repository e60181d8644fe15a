#include "launcher/config/dgl_flags.hpp"

#include "launcher/plan/orders.hpp"
#include "launcher/workload/torchrun.hpp"
#include "supervisor/host/sockets.hpp"
#include "tests/harness/checks.hpp"
#include "tests/harness/plans.hpp"

namespace drover::testing {
namespace {

using namespace launcher;
using namespace protocol;
using namespace supervisor;

struct Workspace : TemporaryDirectory {
  Workspace() {
    write("ip.txt", "10.0.0.1\n10.0.0.2 40000\n");
    const std::string part = R"({"node_feats": "n", "edge_feats": "e", "part_graph": "g"})";
    write("g.json",
          strf(R"({{"graph_name": "g", "num_parts": 2, "part-0": {0}, "part-1": {0}}})", part));
  }
  Plan plan(const Words& more) const {
    const Words flags{"--workspace",   path(),   "--num_trainers",    "2",
                      "--part_config", "g.json", "--ip_config=ip.txt"};
    return make_plan(make_spec(
        parse_config(must(translate_dgl_flags(flags + more)).cluster_file, "/elsewhere/job.toml")));
  }
};

Environment environment_of(const Plan& plan, const std::string& process) {
  const std::vector<Site> sites(2, Site{.data = {.name = "ib0", .address = "10.0.0.1"}});
  Environment environment;
  for (const ProcessSpec& spec :
       start_order({plan, {}, sites}, plan.processes[must(plan.find(process))].host).processes) {
    for (const EnvironmentEdit& edit :
         spec.name == process ? spec.environment : std::vector<EnvironmentEdit>()) {
      environment[edit.name] = edit.value;
    }
  }
  return environment;
}

TEST_CASE("launch.py's flags give servers and trainers launch.py's environment") {
  const Workspace workspace;
  const std::string command = "A=1 python3 'my train.py' --x \"a\\b\"\n| tee log";
  const Plan plan =
      workspace.plan({"--num_servers", "2", "--num_samplers", "3", "--num_server_threads", "4",
                      "--graph_format", "csc,coo", "--ssh_port", "2222", "--ssh_username", "me",
                      "--set", "job.setup=source env", "--extra_envs", "A=$B", "C=d", command});
  CHECK(must(plan.config().command).argv.back() == command);
  CHECK(plan.config().setup == "{ source env\n} && export A=$B C=d");
  CHECK(std::tuple(plan.machines[1].address, plan.machines[1].user, must(plan.machines[1].port)) ==
        std::tuple("10.0.0.2", "me", 2222));
  CHECK(plan.workload().server_endpoints(plan).back().port == 40001);

  Environment server = environment_of(plan, "server-3");
  CHECK(Words{server["DGL_ROLE"], server["DGL_SERVER_ID"], server["DGL_NUM_CLIENT"],
              server["OMP_NUM_THREADS"], server["DGL_GRAPH_FORMAT"],
              server["RANK"]} == Words{"server", "3", "16", "4", "csc,coo", ""});
  Environment trainer = environment_of(plan, "trainer-3");
  CHECK(Words{trainer["DGL_ROLE"], trainer["DGL_DIST_MODE"], trainer["DGL_NUM_SAMPLER"],
              trainer["LOCAL_RANK"],
              trainer["GLOO_SOCKET_IFNAME"]} == Words{"client", "distributed", "3", "1", "ib0"});
  CHECK(trainer["TP_SOCKET_IFNAME"] == "ib0");
  CHECK(trainer["DGL_CONF_PATH"] == workspace.path("g.json"));
  CHECK_FALSE(trainer.contains("TORCHELASTIC_USE_AGENT_STORE"));
}

TEST_CASE("All that follows a script is the script's, and GraphStorm's files are appended") {
  const Workspace workspace;
  const Words own{"--cf", "a b.yaml", "--verbose", "--num-trainers", "9", "-d", "--set", "--help"};
  const Words files{"--ip-config", workspace.path("ip.txt"), "--part-config",
                    workspace.path("g.json")};
  for (const Words& start : {Words{"main.py"}, Words{"-m", "graphstorm.run.launch", "main.py"}}) {
    const Plan plan = workspace.plan(Words{"--do-nid-remap", "false"} + start + own);
    CHECK(must(plan.config().command).argv == Words{"python3", "-u", "main.py"} + own + files);
    CHECK(plan.ranks() == 4);
    CHECK_FALSE(plan.workload().has_after_step());
  }
  CHECK(workspace.plan({"main.py"}).workload().has_after_step());
}

TEST_CASE(
    "GraphStorm's modules run their own scripts, with the flags that are not the launcher's") {
  const Workspace workspace;
  const Words files{"--ip-config", workspace.path("ip.txt"), "--part-config",
                    workspace.path("g.json")};
  for (const auto& [flags, module] : std::vector<std::pair<Words, std::string>>{
           {{"graphstorm.run.gs_node_classification"}, "gsgnn_np.gsgnn_np"},
           {{"graphstorm.run.gs_node_regression", "--inference", "--lm-encoder-only"},
            "gsgnn_np.np_infer_gnn"},
           {{"graphstorm.run.gs_edge_regression", "--lm-encoder-only"}, "gsgnn_ep.gsgnn_lm_ep"},
           {{"graphstorm.run.gs_link_prediction", "--lm-encoder-only", "--inference"},
            "gsgnn_lp.lp_infer_lm"},
           {{"graphstorm.run.gs_multi_task_learning", "--inference"}, "gsgnn_mt.mt_infer_gnn"},
           {{"graphstorm.run.gs_gen_node_embedding", "--inference"}, "gsgnn_emb.gsgnn_node_emb"}}) {
    const Plan plan = workspace.plan(
        Words{"-m"} + flags +
        Words{"--cf", "$a.yaml", "--num-samplers", "1", "--lr=1", "--extra-envs", "A=1", "B=2"});
    const Words arguments = Words{"--cf", "$a.yaml", "--lr=1"} + files;
    CHECK(must(plan.config().command).argv ==
          Words{"python3", "-u", "-m", "graphstorm.run." + module} + arguments);
    CHECK(plan.clients() == 8);
    CHECK(plan.config().setup == "export A=1 B=2");
    CHECK(dgl_of(plan.config())->graph_format ==
          (contains(module, "_lp") || contains(module, "_mt") ? "csc,coo" : "csc"));
    CHECK_THAT(join(must(plan.config().command).after, " "),
               has("-m graphstorm.gconstruct.remap_result " + join(arguments, " ") +
                   " --with-shared-fs True --num-processes 2"));
  }
  CHECK_THROWS_WITH(workspace.plan({"-m", "graphstorm.run.gs_node_clasification"}),
                    has("did you mean graphstorm.run.gs_node_classification?"));
}

TEST_CASE("Flags that drover dgl does not take are refused by name") {
  const Workspace workspace;
  CHECK_THROWS_WITH(workspace.plan({"--num_sampler", "1", "python x.py"}),
                    has("did you mean --num-samplers?"));
  CHECK_THROWS_WITH(workspace.plan({"--num_servers", "0", "python x.py"}),
                    has("--num-servers cannot be"));
  CHECK_THROWS_WITH(workspace.plan({"python", "x.py"}), has("in quotes"));
}

TEST_CASE(
    "An ip_config that DGL cannot parse, or that does not match the parts, is refused by line") {
  const Workspace workspace;
  for (const auto& [text, message] : std::vector<std::pair<std::string, std::string>>{
           {"10.0.0.1\n\n10.0.0.2\n", "ip.txt:2: DGL cannot parse a blank line"},
           {"10.0.0.1 # head\n", "ip.txt:1: DGL cannot parse a comment"},
           {"\xef\xbb\xbf"
            "10.0.0.1\n10.0.0.2\n",
            "byte-order mark"},
           {"10.0.0.1\ngpu2\n", "ip.txt:2: \"gpu2\" is not an IPv4 address"},
           {"10.0.0.1\n10.0.0.1 5\n", "ip.txt:2: 10.0.0.1 is there twice"},
           {"10.0.0.1 x\n", "is not a port"},
           {"10.0.0.1\n", "has 2 parts, and "}}) {
    workspace.write("ip.txt", text);
    CHECK_THROWS_WITH(workspace.plan({"python x.py"}), has(message));
  }
}

TEST_CASE("A shell command's interpreter is checked only where it is certain") {
  const auto checked = [](const std::string& script) {
    return programs_of({.argv = {"bash", "-c", script}, .shell = true}).back();
  };
  CHECK(checked("python3.11 a.py | tee log") == "python3.11");
  CHECK(checked("cd 'my dir' && A=1 exec \"/opt/my env/python\" a.py") == "/opt/my env/python");
  for (const char* script :
       {"source env && python a.py", "cd x; ./run", "$PYTHON a.py", "~/bin/python a.py",
        "PATH=/a python a.py", "conda run python", "A=1", "cd"}) {
    CHECK(checked(script) == "bash");
  }
}

TEST_CASE("Connections are read from both of the kernel's socket tables") {
  const TemporaryDirectory root;
  root.write("proc/net/tcp",
             "  sl local rem st\n 0: 0100000A:9C40 0200000A:7562 01 0:0 0:0 0 0 0 71 1\n 1: "
             "0100000A:9C41 0300000A:7562 06 0:0 0:0 0 0 0 72 1\n");
  root.write("proc/net/tcp6",
             " 0: 0000000000000000FFFF00000100000A:7562 00000000000000000000000000000000:0000 0A "
             "0:0 0:0 0 0 0 73 1\n");
  make_directories(root.path("proc/7/fd"));
  for (const int inode : {71, 72, 73}) {
    fs::create_symlink(strf("socket:[{}]", inode), root.path(strf("proc/7/fd/{}", inode)));
  }
  const ProcFs proc(root.path());
  CHECK(servers_reached(proc, read_sockets(proc), 7,
                        {{"10.0.0.1", 30050}, {"10.0.0.2", 30050}, {"10.0.0.3", 30050}}) ==
        std::vector{0, 1});
}

}  // namespace
}  // namespace drover::testing
