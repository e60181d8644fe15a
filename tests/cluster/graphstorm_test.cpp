// GraphStorm's command line, on a small package that has its layout and runs real DistDGL.

#include "tests/cluster/dgl_cluster.hpp"

namespace drover::testing {
namespace {

TEST_CASE("GraphStorm's modules train, infer and remap, and a failed remapping is the verdict",
          "[dgl]") {
  DglCluster cluster;
  fs::copy(source_path("tests/dgl/graphstorm"), cluster.workspace + "/graphstorm",
           fs::copy_options::recursive);
  const Words command =
      Words{"dgl", "-m", "graphstorm.run.gs_node_classification", "--python", python()} +
      Words{"--workspace", cluster.workspace, "--num-trainers", "1", "--epochs", "1"} +
      Words{"--part-config", "parts/small.json", "--ip-config", "ip_config.txt"} +
      Words{"--extra-envs", "DGLBACKEND=pytorch"};

  const Outcome trained = cluster.drover(command);
  check_success(cluster, trained);
  CHECK_THAT(trained.out, has("[trainer-1] training with --epochs 1 --ip-config") &&
                              has("[trainer-1] epoch 0") &&
                              has("[after-0] remapping 0 of 2 after 1 epochs") &&
                              has("[after-1] remapping 1 of 2"));

  const Outcome inferred =
      cluster.drover(command + Words{"FAILING_RANK=1", "--inference", "--set", "job.restarts=1"});
  CHECK_THAT(inferred.out, has("[trainer-0] inferring"));
  CHECK_THAT(check_failure(cluster, inferred, {"exit", "after-1", "10.77.0.2"}),
             has("FileNotFoundError: no mapping") && has("every trainer had succeeded"));
  CHECK(cluster.status()["attempt"] == 1);
}

TEST_CASE("command.after runs on each host, and only once all trainers have succeeded") {
  const Cluster cluster;
  const std::string file = cluster.job_file(R"(
      roles.trainers = 2
      command.run = 'touch done-$RANK; [ $RANK != "$FAILING" ]'
      command.after = 'echo $RANK/$WORLD_SIZE sees done-*')");
  const Outcome outcome = cluster.drover({"launch", file});
  check_success(cluster, outcome);
  CHECK_THAT(outcome.out, has("[after-1] 1/2 sees done-0 done-1 done-2 done-3"));

  const Outcome failed = cluster.drover(launch_with(file, {"env.FAILING=3"}));
  check_failure(cluster, failed, {"exit", "trainer-3", "host2"});
  CHECK_THAT(failed.out, !has("sees"));
}

}  // namespace
}  // namespace drover::testing
