// Telling runs apart: their settings, their metrics, and TensorBoard's events.

#include "tests/cluster/drill.hpp"
#include "tests/harness/python.hpp"

namespace drover::testing {
namespace {

TEST_CASE("Runs are compared by the settings that differ, and their curves are overlaid",
          "[control]") {
  const Cluster cluster({.transport = "local"});
  const std::string file = cluster.job_file(short_training(small_graph(cluster, 2)));
  Words jobs;
  std::vector<Json> results;
  for (const char* rate : {"train.lr=0.02", "train.lr=0.0001"}) {
    results.push_back(train(cluster, file, {rate}));
    jobs.push_back(cluster.status()["job"]);
  }
  CHECK(cluster.status()["settings"]["train.lr"] == 0.0001);
  const Json stored =
      Json::parse(read_file(results[0]["output"].get<std::string>() + "/metrics.json"));
  CHECK(stored["settings"]["train.lr"] == 0.02);

  const Json rows = Json::parse(cluster.drover(Words{"compare", "--json"} + jobs).out);
  CHECK(rows[0]["settings"] == Json{{"train.lr", 0.02}});
  CHECK(rows[1]["metrics"]["test accuracy"] == results[1]["test"]);
  CHECK(rows[1]["best_epoch"] == results[1]["best_epoch"]);
  const std::string table = cluster.drover(Words{"compare"} + jobs).out;
  CHECK(lines(table).size() == 3);
  CHECK_THAT(table, has("train.lr") && has("valid accuracy") && !has("train.hidden"));

  CHECK(cluster.drover(Words{"report"} + jobs).out == "comparison.html\n");
  CHECK_THAT(read_file(cluster.files().path("comparison.html")),
             has(jobs[0]) && has(jobs[1]) && has("best epoch") && !has("<script"));
}

/// Rank 0 reports three steps, and the job then fails.
constexpr const char* reporting_command = R"([ $RANK = 0 ] || exit 0
    for step in 1 2 3; do echo "$step loss=0.$step val/auc=$step" > "$DROVER_PROGRESS"; done; exit 3)";

TEST_CASE("A command's named metrics are kept when it fails", "[control]") {
  const Cluster cluster({.transport = "local"});
  REQUIRE(cluster.drover({"launch", cluster.job_file(shell_job(reporting_command))}).code == 1);
  const Json status = cluster.status();
  CHECK(status["metrics"] == Json{{"loss", 0.3}, {"val/auc", 3}});
  const Json stored = Json::parse(read_file(
      cluster.files().path(strf("out/{}/metrics.json", status["job"].get<std::string>()))));
  CHECK(stored["state"] == "failed");
  CHECK(stored["steps"]["loss"] == Json::parse("[[1, 0.1], [2, 0.2], [3, 0.3]]"));
  CHECK_THAT(cluster.drover({"report", "last", "-o", "-"}).out, has("val/auc"));
}

TEST_CASE("After a restart the metrics are the last attempt's, and a step may begin anew") {
  const Cluster cluster({.transport = "local"});
  const Outcome outcome =
      cluster.drover({"launch", cluster.job_file("job.restarts = 1\n" + shell_job(R"(
      [ $RANK = 0 ] || exit 0
      report() { for pair; do echo "${pair%:*} loss=${pair#*:}" > "$DROVER_PROGRESS"; done; }
      [ $TORCHELASTIC_RESTART_COUNT = 0 ] && report 1:11 2:12 3:13 4:14 5:15 && exit 1
      report 1:21 2:22 1:23)"))});
  CHECK_THAT(outcome.out, has("succeeded in") && has("loss 23"));
  const fs::path out = cluster.files().path("out/" + cluster.status()["job"].get<std::string>());
  CHECK(Json::parse(read_file(out / "metrics.json"))["steps"]["loss"] ==
        Json::parse("[[1, 21], [2, 22], [3, 23]]"));
}

TEST_CASE("TensorBoard reads a job's events while it runs, and a command's", "[python]") {
  need(path_exists(python_of("torch")), "TensorBoard, which `./dev test --all` installs");
  const Cluster cluster({.transport = "local"});
  const auto directory = [&] {
    return cluster.files().path("out/" + cluster.status()["job"].get<std::string>());
  };
  const auto scalars = [&] {
    return Json::parse(must_run(
        {python_of("torch"), source_path("tests/python/scripts/read_events.py"), directory()}));
  };
  Program launch = cluster.start(launch_with(
      cluster.job_file(short_training(small_graph(cluster, 2))), {"train.epochs=1000000"}));
  cluster.await("some epochs are done", [](const Json& job) { return job["epoch"] > 4; });
  const Json running = scalars();
  cluster.drover({"kill", "last"});
  launch.wait();
  const Json epochs = Json::parse(read_file(directory() + "/metrics.json"))["epochs"];
  CHECK(running["valid/accuracy"][0][0] == 2);
  CHECK(running["valid/accuracy"][0][1] == epochs[1]["valid"].get<float>());
  CHECK(running["train/loss"][2][1] == epochs[2]["loss"].get<float>());

  cluster.drover({"launch", cluster.job_file(shell_job(reporting_command))});
  CHECK(scalars()["val/auc"] == Json::parse("[[1, 1], [2, 2], [3, 3]]"));
}

}  // namespace
}  // namespace drover::testing
