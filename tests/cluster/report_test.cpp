#include "base/text.hpp"
#include "tests/cluster/drill.hpp"
#include "tests/harness/checks.hpp"

namespace drover::testing {
namespace {

TEST_CASE("A report has a job's result, curves, times, memory and events, and loads nothing",
          "[control]") {
  const Cluster cluster;
  Program launch = cluster.start(launch_with(
      cluster.job_file(short_training(small_graph(cluster, 2))), {"train.epochs=100000"}));
  const auto page = [&] { return cluster.drover({"report", "last", "--out", "-"}).out; };
  await_training(cluster);
  eventually("the report has memory and a metric", [&] {
    const std::string now = page();
    return contains(now, "held by the job") && contains(now, "</i>valid");
  });
  CHECK_THAT(page(), has("<strong>running</strong>"));
  cluster.drover({"kill", "last"});
  launch.wait();
  CHECK_THAT(page(), has("<strong>killed</strong>") && has("a checkpoint of step"));

  const double test = train(cluster, "job.toml")["test"];
  const std::string name = cluster.status()["job"].get<std::string>() + ".html";
  CHECK(cluster.drover({"report", "last"}).out == name + "\n");
  const std::string written = read_file(cluster.files().path(name));
  CHECK_THAT(written, has(strf("test accuracy {:.4f}", test)) && has("<figcaption>loss") &&
                          has("waiting for batches") && has("the barrier opened") &&
                          has("epochs 1 to 3 were done"));
  CHECK_THAT(written, !has("src=") && !has("href=") && !has("url(") && !has("<script"));

  CHECK(cluster.drover({"report", "last"}).code == 0);
  CHECK_THAT(cluster.drover({"report", "last", "-o", "job.toml"}).err, has("is not a report"));
}

TEST_CASE("In a report, the verdict comes first, and what a process printed stays text",
          "[control]") {
  const Cluster cluster;
  const std::string file = cluster.job_file(shell_job(
      R"([ $RANK = 0 ] && exec $MISBEHAVE hang; printf 'Error: </pre><script>go("x")</script>&amp;\377\033]0;t\a\n' >&2; exit 3)"));
  REQUIRE(cluster.drover({"launch", file}).code == 1);
  const std::string page = cluster.drover({"report", "last", "-o", "-"}).out;
  CHECK(page.find("trainer-1 on host2 exited with code 3") < page.find("<h2>"));
  CHECK_THAT(page, has("<details open><summary>trainer-1</summary><pre>Error: "
                       "&#60;/pre&#62;&#60;script&#62;go(&#34;x&#34;)") &&
                       has("&#38;amp;"));
  CHECK_THAT(page, !has("<script") && !has("\377") && !has("\033"));
}

}  // namespace
}  // namespace drover::testing
