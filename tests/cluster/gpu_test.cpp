// The launcher's and the supervisor's part in GPU jobs, on hosts that have no GPU.

#include <catch2/generators/catch_generators.hpp>

#include "launcher/bundle/libraries.hpp"
#include "tests/cluster/drill.hpp"

namespace drover::testing {
namespace {

Outcome launch_with_trainer(const Cluster& cluster, const std::string& trainer,
                            const Words& settings) {
  Spawn request = cluster.command({"launch", cluster.job_file(endless_training(cluster)), "--set",
                                   "train.device=cuda", "--set", "roles.samplers=0"});
  std::ranges::replace(request.argv, built("drover"), with_trainer(cluster, trainer));
  for (const std::string& setting : settings) request.argv = request.argv + Words{"--set", setting};
  return Program(request).wait();
}

Outcome pretend(const Cluster& cluster, const Words& settings) {
  return launch_with_trainer(cluster, built("fake-gpu-trainer"), settings);
}

/// Gives a host device files, in a /dev of its own.
void plant_gpus(const FakeHost& host) {
  host.shell(
      "mkdir /run/dev; mount -t tmpfs dev /run/dev; cp -a /dev/null /dev/zero /dev/urandom "
      "/run/dev; mkdir /run/dev/shm; "
      "touch /run/dev/nvidia0 /run/dev/nvidia1; mount --bind /dev/shm /run/dev/shm; mount --rbind "
      "/run/dev /dev");
}

TEST_CASE("Each trainer gets a GPU of its own, and more trainers than GPUs are refused") {
  const Cluster cluster;
  const Outcome outcome = pretend(cluster, {});
  check_success(cluster, outcome);
  CHECK_THAT(outcome.out, has("[trainer-0] GPU 0") && has("[trainer-1] GPU 1") &&
                              has("[trainer-2] GPU 0") && has("[trainer-3] GPU 1"));
  CHECK_THAT(
      check_failure(cluster, pretend(cluster, {"roles.trainers=3"}), {"preflight", {}, "host1", 3}),
      has("host[1-2]: 3 trainers need a GPU each, and it has 2"));
}

TEST_CASE("A build without CUDA refuses device = cuda, and auto on a host that has GPUs") {
  need_namespaces();
  const Cluster cluster;
  const std::string file = cluster.job_file(endless_training(cluster));
  CHECK_THAT(check_failure(cluster, cluster.drover({"launch", file, "--set", "train.device=cuda"}),
                           {"preflight", {}, "host1", 3}),
             has("train.device is \"cuda\", but this build of Drover has no CUDA"));
  plant_gpus(cluster.host(2));
  CHECK_THAT(check_failure(cluster, cluster.drover({"launch", file, "--set", "train.device=auto"}),
                           {"preflight", {}, "host1", 3}),
             has("host1: it has no GPU, and other hosts have") &&
                 has("host2: it has 2 GPUs, but this build of Drover has no CUDA"));
}

TEST_CASE(
    "The CUDA build's trainer refuses cleanly where there is no driver, and trains on the CPU",
    "[cuda]") {
  const std::string trainer = source_path("build/cuda/bin/drover-trainer");
  need(path_exists(trainer) && !path_exists("/dev/nvidiactl"),
       "`./dev build --cuda drover-trainer`, on a machine without a GPU");
  const Cluster cluster({.hosts = 1});
  CHECK_THAT(check_failure(cluster, launch_with_trainer(cluster, trainer, {}),
                           {"preflight", {}, "host1", 3}),
             has("no GPU and no NVIDIA driver"));
  check_success(cluster,
                launch_with_trainer(cluster, trainer, {"train.device=auto", "train.epochs=1"}));
}

TEST_CASE(
    "Pending in loss.backward: a hanging NCCL is probed again, and the setting that works is named",
    "[drill]") {
  const Cluster cluster;
  const auto verdict = [&](const std::string& needed) {
    return check_failure(cluster,
                         pretend(cluster, {"env.NEEDED=" + needed, "timeouts.rendezvous=3s"}),
                         {"network", {}, "host1", 3});
  };
  SECTION("InfiniBand") {
    CHECK_THAT(verdict("NCCL_IB_DISABLE"), has("and works with NCCL_IB_DISABLE=1\n") &&
                                               has("it failed again with the same settings") &&
                                               has("train.nccl_fallback"));
    CHECK(cluster.status()["attempt"] == 3);
  }
  SECTION("A slow first start blames nothing") {
    check_success(cluster, pretend(cluster, {"env.COLD_FILE=" + cluster.files().path("warm"),
                                             "timeouts.rendezvous=3s"}));
    CHECK(cluster.status()["attempt"] == 2);
  }
  SECTION("The job carries on if it is told to") {
    const Outcome outcome = pretend(
        cluster,
        {"env.NEEDED=NCCL_IB_DISABLE", "timeouts.rendezvous=3s", "train.nccl_fallback=true"});
    check_success(cluster, outcome);
    CHECK_THAT(outcome.err, has("NCCL works with NCCL_IB_DISABLE=1, so the job carries on"));
  }
}

TEST_CASE("An error in NCCL's probe climbs the ladder too", "[drill]") {
  const Cluster cluster;
  const auto verdict = [&](const std::string& needed) {
    return check_failure(cluster,
                         pretend(cluster, {"env.NEEDED=" + needed, "env.PROBE_ERROR=no fabric"}),
                         {"network", {}, "host1", 3});
  };
  CHECK_THAT(verdict("NCCL_NET"),
             has("and works with NCCL_NET=Socket\n") && has("EFA") && has("2.29.3: no fabric"));
  CHECK_THAT(verdict("NCCL_NVLS_ENABLE"),
             has("and works with NCCL_NVLS_ENABLE=0\n") && has("Fabric Manager"));
  CHECK_THAT(verdict("NEVER"),
             has("it failed again with NCCL_P2P_DISABLE=1") && !has("works with"));
}

TEST_CASE("A user's model takes along the libraries that LibTorch opens by name", "[cuda]") {
  const std::vector<fs::path> trainer{source_path("build/cuda/bin/drover-trainer")};
  need(path_exists(trainer[0]), "`./dev build --cuda drover-trainer`");
  for (const char* name : {"libtorch_cuda_linalg.so", "libcudnn_adv.so.9"}) {
    CHECK(launcher::find_libraries(trainer, true).files.contains(name));
    CHECK_FALSE(launcher::find_libraries(trainer).files.contains(name));
  }
}

TEST_CASE("CUDA's and NCCL's errors become device verdicts", "[drill]") {
  const Cluster cluster({.hosts = 1});
  const auto [error, advice] = GENERATE(table<std::string, std::string>(
      {{"CUDA out of memory. Tried to allocate 2.00 GiB", "train.gpu_cache"},
       {"CUDA error: device-side assert triggered", "CUDA_LAUNCH_BLOCKING"},
       {"NCCL error in: NCCLUtils.cpp:94, unhandled system error", "NCCL_DEBUG"}}));
  CHECK_THAT(check_failure(cluster, pretend(cluster, {"env.FAILURE=" + error}),
                           {"device", "trainer-1", "host1"}),
             has(error) && has(advice));
  const Outcome command = cluster.drover(
      {"launch",
       cluster.job_file(shell_job(strf("echo 'RuntimeError: {}' >&2; kill -ABRT $$", error)))});
  CHECK_THAT(check_failure(cluster, command, {"device", "trainer-0", "host1"}), has(error));
}

TEST_CASE("status shows each process's GPU memory where the driver's tool is present") {
  need_namespaces();
  const Cluster cluster({.hosts = 1});
  plant_gpus(cluster.host(1));
  fs::permissions(
      cluster.files().write("tools/nvidia-smi",
                            "#!/bin/sh\necho '1, [N/A]'\nsed 's/$/, 1536/' pid-1 pid-1\n"),
      fs::perms::owner_all);
  Program job = cluster.start(
      {"launch", cluster.job_file(
                     shell_job(R"(echo $$ > "pid-$RANK"; exec "$MISBEHAVE" await=go)") +
                     strf("[env]\nPATH = {{ prepend = '{}' }}", cluster.files().path("tools")))});
  const Json status = cluster.await("GPU memory is shown", [](const Json& now) {
    return now["processes"].size() == 2 &&
           process_in(now, "trainer-1")["gpu_memory_bytes"] == 3 * gib;
  });
  CHECK(process_in(status, "trainer-0")["gpu_memory_bytes"] == 0);
  CHECK_THAT(cluster.drover({"status", "last"}).out, has("GPU MEMORY") && has("3 GiB"));
  cluster.files().write("go", "");
  check_success(cluster, job.wait());
}

TEST_CASE("A restart waits until the GPUs' memory is free again") {
  need_namespaces();
  const Cluster cluster({.hosts = 1});
  plant_gpus(cluster.host(1));
  // The first attempt leaves memory in use, and the driver frees some at each look. GPU 0 is
  // another tenant's, who takes more and more.
  fs::permissions(cluster.files().write("tools/nvidia-smi", R"(#!/bin/sh
      case $1 in --query-gpu=*) ;; *) exit ;; esac
      echo "0, GPU-a, $(echo >> looks; wc -l < looks)000"
      used=$(cat used); echo "1, GPU-b, $used"; echo $((used > 500 ? used - 1000 : used)) > used)"),
                  fs::perms::owner_all);
  cluster.files().write("used", "500");
  const std::string file = cluster.job_file(
      "job.restarts = 1\nroles.trainers = 1\n" +
      shell_job(
          R"([ "$TORCHELASTIC_RESTART_COUNT" = 1 ] && echo $(cat used; wc -l < looks) && exit; echo 3500 > used; exit 1)") +
      strf("[env]\nCUDA_VISIBLE_DEVICES = '1'\nPATH = {{ prepend = '{}' }}",
           cluster.files().path("tools")));
  const Outcome outcome = cluster.drover({"launch", file});
  check_success(cluster, outcome);
  CHECK_THAT(outcome.out, has("[trainer-0] 500 5\n"));
}

}  // namespace
}  // namespace drover::testing
