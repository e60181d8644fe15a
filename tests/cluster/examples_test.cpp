// The files in configs/, and those that `drover init` writes. Their hosts are never contacted.

#include <catch2/generators/catch_generators_all.hpp>

#include "base/text.hpp"
#include "launcher/config/config.hpp"
#include "tests/cluster/drill.hpp"
#include "tests/harness/checks.hpp"
#include "tests/harness/graphs.hpp"

namespace drover::testing {
namespace {

using namespace launcher;

/// Launches a copy of the example, on the fake hosts.
Json run_example(const Cluster& cluster, const std::string& name, const Words& settings) {
  const std::string file = cluster.files().write(name, read_file(source_path("configs/" + name)));
  return train(cluster, file, Words{"cluster.hosts=host[1-2]", "cluster.transport=ssh"} + settings);
}

void check_training(const Cluster& cluster, const std::string& name, const Config& config) {
  Words brief{"graph.path=" + small_graph(cluster, 2), "train.device=cpu", "train.batch_size=50",
              "train.epochs=3"};
  if (!config.spares.empty()) brief.emplace_back("cluster.spares=host3");
  CHECK(run_example(cluster, name, brief)["test"] > 0.8);
  CHECK(cluster.status()["clients"] == 2 * config.trainers.value_or(1) * (1 + config.samplers));
}

void check_command(const Cluster& cluster, const std::string& name) {
  cluster.files().write("home/venv/bin/activate", "PATH=~/venv/bin:$PATH\n");
  fs::permissions(
      cluster.files().write("home/venv/bin/python", "#!/bin/sh\necho $RANK $NCCL_DEBUG \"$@\"\n"),
      fs::perms::owner_all);
  run_example(cluster, name, {});
  CHECK_THAT(cluster.drover({"logs", "last"}).out, has("[trainer-7] 7 WARN train.py --epochs 20"));
  CHECK(Json::parse(read_file(cluster.files().path("last-status.json")))["state"] == "succeeded");
}

// The standards have a test of their own, and so has Slurm's script.
TEST_CASE("Each cluster file in configs/ runs") {
  const std::string name =
      GENERATE(filter([](const std::string& file) { return file.ends_with(".toml"); },
                      from_range(list_directory(source_path("configs")))));
  CAPTURE(name);
  const Cluster cluster({.hosts = 3});
  const Config config = load_config(source_path("configs/" + name));
  config.command ? check_command(cluster, name) : check_training(cluster, name, config);
}

TEST_CASE(
    "What init writes trains as it is, and is valid with every key taken out of its comment") {
  const Cluster cluster({.transport = "local"});
  const std::string graph = fs::relative(small_graph(cluster, 1), cluster.files().path());
  make_directories(cluster.files().path("jobs"));
  REQUIRE(cluster.drover({"init", "jobs/a.toml", "--graph", graph}).code == 0);
  CHECK(train(cluster, "jobs/a.toml", {"train.device=cpu"})["test"] > 0.9);

  for (const Words& flags :
       {Words{"--graph", graph}, Words{"--graph", graph, "--hosts", "a[1-3]"},
        Words{"--command", "true"}, Words{"--command", "true", "--graph", graph}}) {
    const std::string text = cluster.drover(Words{"init", "-"} + flags).out;
    std::string open;
    for (const std::string_view line : lines(text)) {
      const auto pieces = words(line);
      open += strf("{}\n",
                   line.substr(pieces.size() > 2 && pieces[0] == "#" && pieces[2] == "=" ? 2 : 0));
    }
    CHECK_THAT(open, has("\nrestarts = 0"));
    CHECK(contains(open, "[graph]") == (std::ranges::count(flags, "--graph") > 0));
    const Outcome plan = cluster.drover({"plan", cluster.files().write("open.toml", open)});
    INFO(plan.err);
    CHECK(plan.code == 0);
  }
}

TEST_CASE("init keeps a command's text, and replaces a file only when told to", "[control]") {
  const Cluster cluster;
  const Words init{"init", "--hosts", "host[1-2]", "--command",
                   R"(printf '%s\n' "rank $RANK # \"")"};
  REQUIRE(cluster.drover(init).code == 0);
  CHECK_THAT(cluster.drover({"launch", "job.toml"}).out, has("[trainer-1] rank 1 # \""));
  CHECK_THAT(cluster.drover({"init"}).err, has("job.toml is already there"));
  CHECK_THAT(cluster.drover({"init", "--force", "--hosts", "a[1-"}).err,
             has("has a [ without its ]"));
  CHECK_THAT(read_file(cluster.files().path("job.toml")), has("printf"));
  CHECK(cluster.drover({"init", "--force"}).code == 0);
  CHECK_THAT(read_file(cluster.files().path("job.toml")), has("[train]"));
}

}  // namespace
}  // namespace drover::testing
