#include "budget/footprint.hpp"
#include "launcher/job/tuning.hpp"
#include "launcher/plan/explain.hpp"
#include "launcher/plan/fitness.hpp"
#include "launcher/plan/gpus.hpp"
#include "protocol/gpu_survey.hpp"
#include "tests/harness/checks.hpp"
#include "tests/harness/plans.hpp"

namespace drover::testing {
namespace {

using namespace launcher;
using namespace protocol;

constexpr const char* least = "graph.path = 'g'\ncluster.hosts = ['a']\n";

Config parse(const std::string& text, const Words& overrides = {}) {
  return parse_config(text, "/jobs/job.toml", overrides);
}

Words names(const std::vector<HostSpec>& hosts) {
  Words all(hosts.size());
  std::ranges::transform(hosts, all.begin(), &HostSpec::name);
  return all;
}

TEST_CASE("A cluster file's defaults are filled in, and its paths start at the file") {
  const Config config = parse(std::string(least) + "job.output = '../results/./a'");
  CHECK(config.name == "job");
  CHECK(config.graph == "/jobs/g");
  CHECK(config.workspace == "/jobs");
  CHECK(config.output == "/results/a");
  CHECK(config.access.scratch == "~/.cache/drover");
  CHECK(config.train.eval_fanout == std::vector{-1, -1});
  CHECK(config.timeouts.host == 10s);
  CHECK(config.timeouts.learn_stall);
}

TEST_CASE("A bad key or value is refused with the file, the line and the nearest spelling") {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"[trian]", "job.toml:3: unknown key trian; did you mean train?"},
      {"[train]\nbatchsize = 1",
       "job.toml:4: unknown key train.batchsize; did you mean train.batch_size?"},
      {"[train]\nsamplers = 1",
       "job.toml:4: unknown key train.samplers; did you mean roles.samplers?"},
      {"[train]\nmodel = 'sgae'", "did you mean \"sage\"?"},
      {"[train]\nepochs = 2.5", "job.toml:4: train.epochs must be a whole number"},
      {"[train]\nepochs = '3'", "not \"3\""},
      {"[train]\nfanout = [10,\n0]", "job.toml:5: train.fanout must be"},
      {"[train]\nfanout = [1, 1, 1, 1, 1, 1, 1, 1, 1]", "at most 8 numbers"},
      {"[train]\nedge_split = [0.9, 0.2, 0]", "add up to 1"},
      {"[train]\nmetric = 'mmr'", "did you mean \"mrr\"?"},
      {"[train]\neval_fanout = [1]", "must have 2 numbers"},
      {"[train]\ndropout = 1.0", "below 1"},
      {"[train]\nlr = nan", "must be a number"},
      {"[job]\ncheckpoint_dir = './out/'", "must not be job.output"},
      {"[roles]\ntrainers = 0", "roles.trainers must be a whole number from 1"},
      {"[timeouts]\nhost = 10", "a duration with its unit"},
      {"[env]\nA = { prepnd = 'x' }", "did you mean env.A.prepend?"},
      {"[command]\nrun = 'x'\n[train]\nlr = 0.1", "cannot go with [command]"},
      {"[command]\nrun = 'x'\n[roles]\nsamplers = 0", "roles.samplers must be at least 1"},
      {"[command]\nrun = 'x'\ncheckpoint_steps = 0", "command.checkpoint_steps must be"},
      {"train = 3", "train must be a table"},
      {"[train\n", "job.toml:3: "},
  };
  for (const auto& [text, message] : cases) CHECK_THROWS_WITH(parse(least + text), has(message));
  CHECK_THROWS_WITH(parse("graph.path = 'g'"),
                    has("job.toml: cluster.hosts or cluster.hostfile is needed"));
  CHECK_THROWS_WITH(parse("graph.path = 'g'\ncluster.hosts = ['a[1-2]', 'a2']"),
                    has("job.toml:2: cluster.hosts names a2 twice"));
}

TEST_CASE("An accented letter is not taken for white space") {
  CHECK(parse(least, {"env.A=ú"}).environment[0].value == "ú");
  CHECK(parse(std::string(least) + "env.A = \"\"\"\\\n  Ярослав\"\"\"").environment[0].value ==
        "Ярослав");
  CHECK_THROWS_WITH(parse(std::string(least) + "job.name = é"), has("job.toml:3: "));
}

TEST_CASE("An override takes TOML values, and text without quotes") {
  const Config config = parse(least, {"train.fanout=[3, 4, 5]", "job.name=007", "env.A=1.10",
                                      "env.B=x=y", "cluster.hosts=n[1-2],m", "timeouts.stall=90s"});
  CHECK(config.train.fanout == std::vector{3, 4, 5});
  CHECK(config.name == "007");
  CHECK(config.environment[0].value == "1.10");
  CHECK(config.environment[1].value == "x=y");
  CHECK(names(config.hosts) == Words{"n1", "n2", "m"});
  CHECK(config.timeouts.stall == 90s);
  CHECK_THROWS_WITH(parse(least, {"train.epoch=3"}),
                    has("--set: unknown key train.epoch; did you mean train.epochs?"));
  CHECK_THROWS_WITH(parse(least, {"epochs"}), has("key=value"));
}

TEST_CASE(
    "Host patterns expand and fold, and nothing in them can be taken for an option or a command") {
  CHECK(names(parse_hosts("r[1-2]n[09-10,7]")) ==
        Words{"r1n09", "r1n10", "r1n7", "r2n09", "r2n10", "r2n7"});
  CHECK(fold_hosts({"gpu8", "gpu9", "gpu10", "big", "n01", "n02", "n04"}) ==
        "gpu[8-10],big,n[01-02],n04");
  const HostSpec full = parse_hosts("me@[fd00::1]:2222").at(0);
  CHECK(std::tuple(full.user, full.address, must(full.port)) == std::tuple("me", "fd00::1", 2222));
  CHECK(parse_hosts("fd00::1").at(0).address == "fd00::1");
  for (const char* bad : {"", "-oProxyCommand=x", "a b", "a;b", "$(a)", "a:0", "a:x", "@a",
                          "a[2-1]", "a[1", "a[1-99999]"}) {
    CHECK_THROWS_WITH(parse_hosts(bad), has("the host "));
  }
}

TEST_CASE("Files as people save them read as clean ones do") {
  const TemporaryDirectory files;
  files.write("hosts.txt",
              "\xef\xbb\xbf# ours\r\n10.0.0.1 30050\r\n\r\n  big\tslots=8  # new\r\nlast");
  const Config config = load_config(files.write(
      "job.toml", "\xef\xbb\xbfgraph.path = 'g'\r\ncluster.hostfile = 'hosts.txt'\r\n"));
  CHECK(names(config.hosts) == Words{"10.0.0.1", "big", "last"});
  CHECK_FALSE(config.hosts[0].port);
  CHECK(config.hosts[1].trainers == 8);

  files.write("hosts.txt", "a slots=4 max_slots=8\nb max_slots=2\nc:2222\nd:4\n");
  const Config counts = load_config(files.path("job.toml"));
  CHECK((counts.hosts[0].trainers == 4 && counts.hosts[1].trainers == 2));
  CHECK_THAT(counts.notices.at(0), has("write \"d slots=4\""));

  files.write("hosts.txt", "a\nb c\n");
  CHECK_THROWS_WITH(load_config(files.path("job.toml")),
                    has("hosts.txt:2: \"c\" is neither a port nor slots=N"));
  remove_tree(files.path("hosts.txt"));
  CHECK_THROWS_WITH(load_config(files.path("job.toml")),
                    has("job.toml:2: cluster.hostfile names") && has("does not exist"));
}

TEST_CASE("Clients are the sum over hosts of trainers x (1 + samplers)") {
  Plan plan = plan_of(
      "graph.path = 'g'\nroles.samplers = 2\ncluster.hosts = ['a[1-2]', {address = 'big', trainers "
      "= 8}]");
  CHECK(client_sum(plan) ==
        "30 clients = (2 hosts x 1 trainer + 1 host x 8 trainers) x (1 + 2 samplers)");
  CHECK(plan.processes.size() == 33);
  CHECK(plan.where(must(plan.find("sampler-9.1"))) == "sampler-9.1 on big");
  CHECK(std::vector{plan.hosts[0].parts.size(), plan.hosts[1].parts.size(),
                    plan.hosts[2].parts.size()} == std::vector{2, 1, 1});
  plan = place(plan.spec, plan.machines, std::vector<HostResources>{{4}, {0}, {2}});
  CHECK(plan.ranks() == 4 + 1 + 8);
}

TEST_CASE("GPUs that cannot be used fail preflight, which says why") {
  using Obstacle = GpuSurvey::Obstacle;
  const auto problem = [](const std::string& keys, std::optional<ExitStatus> status,
                          const std::string& output) {
    const Prepared host{.gpus = 2,
                        .gpu_survey = HelperResult{status, output},
                        .descriptor_limit = 1024,
                        .memory = {.total = 8 * gib, .available = 8 * gib}};
    Plan plan = plan_of(least + keys);
    plan = place(plan.spec, plan.machines, std::vector<HostResources>{{gpus_of(host)}});
    const auto problems = check_fitness(plan, 0, host, total_footprint(plan));
    return problems.empty() ? strf("{} trainers", plan.ranks()) : problems[0].what;
  };
  const auto found = [&](const GpuSurvey& survey, const std::string& keys = "") {
    return problem(keys, ExitStatus{.code = 0}, "a warning\n" + to_line(survey));
  };
  CHECK(found({.failures = {"", "", ""}}) == "3 trainers");
  CHECK(found({.obstacle = Obstacle::no_driver}, "train.device = 'cpu'") == "1 trainers");
  CHECK(found({.obstacle = Obstacle::no_driver}) ==
        "it has 2 GPUs, but NVIDIA's driver is not installed");
  CHECK(found({.obstacle = Obstacle::old_driver, .detail = "12.2"}) ==
        "it has 2 GPUs, but its driver is too old: 12.2");
  CHECK(found({}) == "it has 2 GPUs, but CUDA sees no GPU");
  CHECK(found({.failures = {"", "uncorrectable ECC error"}}) ==
        "GPU 1 cannot be used: uncorrectable ECC error");
  CHECK(found({.failures = {"", "busy"}}, "roles.trainers = 1") == "1 trainers");
  CHECK_THAT(problem("", {}, ""), has("did not answer"));
  CHECK_THAT(problem("", ExitStatus{.code = 127}, "libcudart.so.13: not found"),
             has("code 127") && has("libcudart"));
}

TEST_CASE(
    "The cache is budgeted: a size that does not fit shrinks, and auto takes some of what is "
    "left") {
  const auto host_with = [](uint64_t free) {
    return Prepared{.descriptor_limit = 1024, .memory = {.total = gib, .available = free}};
  };
  const Plan off = plan_of(runtime_file(2) + "graph.cache = 'off'");
  const uint64_t needed = off.needs(0).required();
  CHECK(check_fitness(off, 0, host_with(needed), total_footprint(off)).empty());
  Plan sized = plan_of(runtime_file(2) + "graph.cache = '64KiB'\ntrain.batch_size = 1");
  const Prepared small = host_with(sized.needs(0).required() - 1);
  CHECK_THAT(fit_to_host(sized, 0, small).at(0), has("has no room for a cache of"));
  CHECK(check_fitness(sized, 0, small, total_footprint(sized)).empty());
  CHECK(automatic_cache_limit(off, 0, host_with(needed).memory) == 0);
  CHECK(automatic_cache_limit(off, 0, host_with(needed + 20 * mib).memory) == 8 * mib);
}

TEST_CASE("An epoch's advice names the setting for what took its time") {
  const auto advice = [](const EpochCosts& costs) {
    return tuning_advice(plan_of(runtime_file(2)), {.seconds = 10, .costs = costs});
  };
  CHECK_THAT(advice({.waiting_seconds = 6, .remote_rows = 100, .cached_rows = 10}),
             has("graph.cache"));
  CHECK_THAT(advice({.waiting_seconds = 6, .remote_rows = 100, .cached_rows = 99}),
             has("roles.samplers") && !has("graph.cache"));
  CHECK_THAT(advice({.all_reduce_seconds = 5}), has("train.batch_size"));
  CHECK_THAT(advice({.compute_seconds = 9}), has("roles.threads") && has("avx512_bf16"));
  CHECK(advice({.waiting_seconds = 2, .compute_seconds = 6, .all_reduce_seconds = 2}).empty());
}

}  // namespace
}  // namespace drover::testing
