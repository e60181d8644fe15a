// Code goes out to hosts that share no file system with the launch machine, and outputs come back.

#include <catch2/generators/catch_generators.hpp>

#include <csignal>

#include "base/hash.hpp"
#include "base/procfs.hpp"
#include "tests/cluster/laptop.hpp"

namespace drover::testing {
namespace {

/// What a host's network interface has received.
uint64_t bytes_received(const FakeHost& host) {
  const std::string table = ProcFs().read(strf("/proc/{}/net/dev", host.init()));
  for (const std::string_view line : lines(table)) {
    if (words(line).at(0) == "eth0:") return must(parse_number<uint64_t>(words(line).at(1)));
  }
  return 0;
}

TEST_CASE("An edit is what runs at the next launch, and only it is sent", "[control]") {
  const LaptopCluster cluster({.hosts = 2});
  const std::string file = cluster.job("command.run = './train.sh'");
  const auto launch_saying = [&](const std::string& word) {
    fs::permissions(cluster.write("train.sh", strf("#!/bin/sh\necho {} $(ls . *s)\n", word)),
                    fs::perms::owner_all);
    const Outcome outcome = cluster.drover({"launch", file});
    check_success(cluster, outcome);
    return outcome.out;
  };
  cluster.write("tables/large.txt", random_hex(8 * mib));
  cluster.write("tables/skipped.csv", "");
  cluster.write("tables/wanted.csv", "");
  cluster.write(".gitignore", "*.csv\n");
  cluster.write(".droverignore", "!wanted.csv\n");
  CHECK_THAT(launch_saying("first"),
             has("[trainer-1] first .: job.toml tables train.sh tables: large.txt wanted.csv\n"));

  const uint64_t before = bytes_received(cluster.host(2));
  CHECK_THAT(launch_saying("second"), has("[trainer-0] second") && has("[trainer-1] second"));
  CHECK(bytes_received(cluster.host(2)) - before < mib);
  CHECK(cluster.host(2).shell("ls -A " + cluster.path("")).empty());

  CHECK(cluster.drover({"clean", "--older-than", "0", "--yes"}).code == 0);
  CHECK_THAT(join(cluster.stored_on_hosts(), " "), Catch::Matchers::Equals(""));
}

TEST_CASE("A restart runs the launch's snapshot, also on a spare", "[drill]") {
  const LaptopCluster cluster;
  cluster.write("train.sh", strf(R"(echo "original $TORCHELASTIC_RESTART_COUNT on $DROVER_HOST"
                        [ $TORCHELASTIC_RESTART_COUNT = 1 ] || exec {} hang)",
                                 built("misbehave")));
  Program launch = cluster.start(
      {"launch", cluster.job("job.restarts = 1\ntimeouts.host = '3s'\ncommand.run = 'sh train.sh'",
                             "spares = ['host3']")});
  await_output(launch, "original 0 on host2");
  cluster.write("train.sh", "echo edited");
  cluster.host(2).set_link(false);
  CHECK_THAT(launch.wait().out, has("original 1 on host3") && !has("edited"));
}

TEST_CASE("A host's own workspace is used and never written, and its other script is pointed out") {
  const LaptopCluster cluster({.hosts = 2});
  const std::string file = cluster.job("command.run = 'sh train.sh'");
  const std::string script = cluster.write("train.sh", "echo new\n");
  cluster.host(2).shell("echo 'echo old' > " + script);
  const Outcome mixed = cluster.drover({"launch", file});
  CHECK_THAT(mixed.out, has("[trainer-0] new") && has("[trainer-1] old"));
  CHECK_THAT(mixed.err,
             has("on host2 is its own, and lacks the launch machine's version of train.sh") &&
                 has("job.sync"));

  const Outcome synced = cluster.drover(launch_with(file, {"job.sync=true"}));
  CHECK_THAT(synced.out, has("[trainer-0] new") && has("[trainer-1] new"));
  CHECK_THAT(synced.err, !has("warning"));
  CHECK(cluster.host(2).shell(strf("cat {}/*", cluster.path(""))) == "echo old\n");

  const Outcome unsynced = cluster.drover(launch_with(file, {"job.sync=false"}));
  CHECK(unsynced.code != 0);
  CHECK(cluster.status()["verdict"]["host"] == "host1");
}

TEST_CASE("A workspace that is too large is refused with its largest files") {
  const LaptopCluster cluster({.hosts = 2});
  fs::resize_file(cluster.write("data/huge.bin", ""), 50 * gib);
  const std::string file = cluster.job("command.run = ['true']");
  CHECK_THAT(check_failure(cluster, cluster.drover({"launch", file}), {"bad-data", {}, "host1", 3}),
             has("data/huge.bin (50") && has(".droverignore"));
  cluster.write(".droverignore", "data/");
  check_success(cluster, cluster.drover({"launch", file}));
}

TEST_CASE("Outputs arrive after a failure too, and two hosts' files of one name are both kept",
          "[control]") {
  const LaptopCluster cluster({.hosts = 2});
  const Outcome outcome =
      cluster.drover({"launch", cluster.job(shell_job(strf(R"(
      cd "$DROVER_OUTPUT" && mkdir plots && echo $RANK > plots/loss.txt && touch "empty $RANK"
      ln -s plots latest && ln -s .. plots/loop && touch $(printf '%0254d' 0)
      [ $RANK = 0 ] && touch {0} && exec $MISBEHAVE hang
      $MISBEHAVE await={0}; exit 3)",
                                                           cluster.files().path("written"))))});
  CHECK_THAT(check_failure(cluster, outcome, {"exit", "trainer-1", "host2"}), has("results"));
  CHECK(cluster.result("plots/loss.txt") == "0\n");
  CHECK(cluster.result("plots/loss.host2.txt") == "1\n");
  CHECK(cluster.result("empty 1").empty());
  CHECK(cluster.result("latest/loss.host2.txt") == "1\n");
  CHECK(cluster.result(std::string(249, '0') + ".host2").empty());
  CHECK(list_directory(cluster.path("out")).size() == 1);
  CHECK(list_directory(cluster.scratch(2) / "outputs").empty());
}

TEST_CASE("What a script writes into its snapshot arrives too, unless it is too large",
          "[control]") {
  const LaptopCluster cluster({.hosts = 2});
  cluster.write("notes.txt", "sent\n");
  cluster.write("train.sh", R"([ $RANK = 1 ] && exit
      mkdir -p runs/1 __pycache__ dataset
      echo weights > runs/1/model.pt; echo more >> notes.txt; touch train.sh __pycache__/a.pyc
      truncate -s 2G dataset/huge; ln -s dataset link)");
  const Outcome outcome = cluster.drover({"launch", cluster.job("command.run = 'sh train.sh'")});
  check_success(cluster, outcome);
  const fs::path results = cluster.path("out/" + cluster.status()["job"].get<std::string>());
  CHECK_THAT(outcome.out + outcome.err, has(results.native()));
  CHECK(list_directory(results / "workspace") == Words{"notes.txt", "runs"});
  CHECK(read_file(results / "workspace/runs/1/model.pt") == "weights\n");
  CHECK(read_file(results / "workspace/notes.txt") == "sent\nmore\n");
  CHECK_THAT(read_file(results / "left-on-host.txt"), has("host1") && has("/dataset\n"));

  const std::string job = cluster.status()["job"];
  const fs::path snapshot = cluster.scratch(1) / "workspaces" / job;
  check_success(cluster, cluster.drover({"launch", cluster.job("command.run = 'true'")}));
  const Outcome refused = cluster.drover({"clean", "--older-than", "0", "--yes"});
  CHECK(refused.code == 1);
  CHECK_THAT(refused.out, has("removed 1 job"));
  CHECK_THAT(refused.err, has(job + ", which has files that were too large to fetch"));
  CHECK(path_exists(snapshot / "dataset/huge"));
  const bool forced = GENERATE(true, false);
  if (!forced) remove_tree(snapshot / "dataset");
  const Words again = Words{"clean", job, "--yes"} + (forced ? Words{"--force"} : Words());
  CHECK(cluster.drover(again).code == 0);
  CHECK(!path_exists(snapshot));
}

TEST_CASE("Outputs outlast a launcher that is killed, and fetch brings them once", "[drill]") {
  const LaptopCluster cluster({.hosts = 2});
  Program launch = cluster.start(
      {"launch",
       cluster.job(shell_job("echo $RANK > $DROVER_OUTPUT/$RANK; echo wrote; $MISBEHAVE hang"))});
  for (const char* line : {"[trainer-0] wrote", "[trainer-1] wrote"}) await_output(launch, line);
  await_running(cluster);
  launch.signal(SIGKILL);
  launch.wait();
  await_nothing_left(cluster);
  CHECK_THAT(cluster.drover({"status", "last"}).out, has("`drover fetch job-"));
  for (int time = 0; time < 2; ++time)
    CHECK(list_directory(trim(cluster.drover({"fetch", "last"}).out)) == Words{"0", "1"});
}

TEST_CASE("Hosts that share a home receive one compressed copy") {
  need_namespaces();
  const Cluster cluster({.hosts = 4});
  const std::string graph = make_graph(cluster.files(), 4, {"--nodes", "4000", "--features", "8"});
  hide(cluster, fs::path(built("drover-server")).parent_path(), 4);
  train(cluster, cluster.job_file(short_training(graph)), {"train.epochs=1"});
  uint64_t received = 0;
  for (int number = 1; number <= 4; ++number) received += bytes_received(cluster.host(number));
  CHECK(received < tree_bytes(cluster.files().path("home/.cache/drover/runtimes")) / 2);
}

}  // namespace
}  // namespace drover::testing
