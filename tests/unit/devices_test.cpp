// Planning for GPUs, and verdicts on errors in the forms that CUDA, NCCL and c10d give them.

#include "launcher/diagnosis/devices.hpp"

#include <catch2/generators/catch_generators.hpp>

#include <csignal>

#include "launcher/diagnosis/diagnosis.hpp"
#include "launcher/plan/nccl.hpp"
#include "supervisor/host/gpu_memory.hpp"
#include "tests/harness/checks.hpp"
#include "tests/harness/plans.hpp"

namespace drover::testing {
namespace {

using namespace launcher;
using namespace protocol;

std::string nccl_error(std::string_view kind, std::string_view code, std::string_view cause) {
  return strf(
      "NCCL error in: /src/c10d/NCCLUtils.cpp:93, {}, NCCL version 2.29.3\n{}: A call "
      "failed.\nLast error:\n{}",
      kind, code, cause);
}

std::string remote_error(std::string_view cause) {
  return nccl_error("remote process exited or there was a network error", "ncclRemoteError", cause);
}

constexpr const char* retries_exceeded =
    "NET/IB: Got completion from peer 10.1.0.2<4411> with status=12 opcode=0 len=0 vendor err 129";

constexpr const char* timed_out =
    "[Rank 0] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=4, OpType=ALLREDUCE) "
    "ran for 600011 milliseconds before timing out.";

/// As c10d's watchdog thread ends a process.
Exited aborted(size_t process, const std::string& error) {
  const std::string what = strf(
      "[PG ID 0 PG GUID 0(default_pg) Rank 0] Process group watchdog thread terminated with "
      "exception: {}\nException raised from checkForNCCLErrorsInternal at "
      "ProcessGroupNCCL.cpp:2468 "
      "(most recent call first):\nframe #0: c10::Error::Error() + 0x9d\n\n",
      error);
  return {.process = process,
          .status = {.signal = SIGABRT},
          .body = strf("[rank0]:[E1230 10:00:00.1 ProcessGroupNCCL.cpp:2093] {0}terminate called "
                       "after throwing an instance of 'c10::DistBackendError'\n  what():  {0}",
                       what)};
}

Exited raised(const std::string& error) {
  const std::string text =
      "Traceback (most recent call last):\n  File \"train.py\", line 9\n    "
      "loss.backward()\ntorch.distributed.DistBackendError: " +
      error;
  Exited end{.status = {.code = 1}};
  for (const std::string_view line : lines(text)) end.body += strf("[rank0]: {}\n", line);
  return end;
}

Verdict verdict_on(const std::string& file, const std::vector<Incident>& incidents) {
  return diagnose({.plan = plan_of(file), .incidents = incidents});
}

TEST_CASE("NCCL's cause and its remedy are named, however the error ends a trainer") {
  const std::string cuda = "unhandled cuda error (run with NCCL_DEBUG=INFO for details)";
  const std::string system = "unhandled system error (run with NCCL_DEBUG=INFO for details)";
  const auto [error, cause, said, advice] =
      GENERATE_COPY(table<std::string, Cause, std::string, std::string>(
          {{nccl_error(cuda, "ncclUnhandledCudaError",
                       "Failed to bind NVLink SHARP (NVLS) Multicast memory: CUDA error 401"),
            Cause::device, "Failed to bind", "NCCL_NVLS_ENABLE"},
           {nccl_error(cuda, "ncclUnhandledCudaError", "Cuda failure 2 'out of memory'"),
            Cause::device, "out of memory", "smaller"},
           {nccl_error(cuda, "ncclUnhandledCudaError", ""), Cause::device, "2.29.3", "NCCL_DEBUG"},
           {nccl_error(system, "ncclSystemError",
                       "Call to ibv_reg_mr_iova2 failed with error Cannot allocate memory"),
            Cause::device, "ibv_reg_mr", "memlock"},
           {nccl_error(
                system, "ncclSystemError",
                "Error while creating shared memory segment /dev/shm/nccl-a1 (size 9637888)"),
            Cause::device, "shared memory segment", "--shm-size"},
           {nccl_error("invalid usage", "ncclInvalidUsage",
                       "Multiple Ranks are using the same GPU/Partition."),
            Cause::device, "same GPU", "a GPU of its own"},
           {remote_error(retries_exceeded), Cause::network, "status=12", "InfiniBand"}}));
  CAPTURE(error);
  for (const Verdict& verdict :
       {verdict_on(command_file(2), {aborted(0, error)}),
        verdict_on(command_file(2), {raised(error)}),
        verdict_on(runtime_file(2), {aborted(1, error)}),
        verdict_on(runtime_file(2),
                   {ReportedFailure{.process = 1, .failure = {.message = error}}})}) {
    CHECK(verdict.cause == cause);
    CHECK_THAT(verdict.summary + verdict.evidence.at(0), has(said) && !has("Exception raised"));
    CHECK_THAT(verdict.advice, has(advice));
  }
}

TEST_CASE("A collective that times out in NCCL is a stall") {
  const Verdict verdict = verdict_on(command_file(2), {aborted(0, timed_out)});
  CHECK(verdict.cause == Cause::stalled);
  CHECK_THAT(verdict.advice, has("never made the same call") && has("a longer timeout"));
}

TEST_CASE("A rank that NCCL aborts for its peer's sake is not blamed") {
  const std::string error = GENERATE(remote_error(retries_exceeded), std::string(timed_out));
  for (const ExitStatus status : {ExitStatus{.code = 3}, {.signal = SIGSEGV}, {.code = 0}}) {
    CHECK(verdict_on(command_file(2), {aborted(0, error), Exited{.process = 1, .status = status}})
              .process == "trainer-1");
  }
}

TEST_CASE("Trainers get samplers from the spare cores, within the memory") {
  const auto samplers = [](const std::string& keys, const std::vector<HostResources>& hosts) {
    const Plan draft = plan_of("graph.path = 'g'\ncluster.hosts = ['a', 'b']\n" + keys);
    const Plan plan = place(draft.spec, draft.machines, hosts);
    CHECK(std::ssize(plan.in_role(Role::sampler)) == plan.ranks() * plan.samplers);
    return plan.samplers;
  };
  const HostResources large{.gpus = 1, .cores = 64, .memory = 64 * gib};
  CHECK(samplers("", {large, large}) == 12);
  CHECK(samplers("", {large, {.gpus = 8, .cores = 64, .memory = 64 * gib}}) == 4);
  CHECK(samplers("", {large, {.gpus = 1, .cores = 2, .memory = 64 * gib}}) == 1);
  CHECK(samplers("", {large, {.gpus = 1, .cores = 64, .memory = 2 * gib}}) == 1);
  CHECK(samplers("roles.samplers = 2", {large, large}) == 2);
  CHECK(samplers("train.device = 'cpu'", {large, large}) == 12);
  CHECK(samplers("train.device = 'cpu'", {large, {.cores = 8, .memory = 64 * gib}}) == 3);
  CHECK(samplers("train.device = 'cpu'\nroles.threads = 60", {large, large}) == 3);
}

TEST_CASE("Preflight budgets CUDA's memory, and warns of the limits that NCCL may run into") {
  const Plan draft = plan_of(runtime_file(2, 4));
  const Plan plan = place(draft.spec, draft.machines, std::vector<HostResources>{{4}, {4}});
  CHECK(plan.needs(0).required() > 4 * gib);
  Prepared host{.lock_limit = 8 * mib, .memory = {.shm_size = gib}};
  CHECK(nccl_warnings(plan, 0, host).empty());
  host.has_rdma = true;
  host.memory.shm_size = 64 * mib;
  CHECK_THAT(join(nccl_warnings(plan, 0, host), "\n"),
             has("64 MiB free in /dev/shm, and NCCL may need 136 MiB") && has("lock 8 MiB"));
  CHECK(nccl_warnings(draft, 0, host).empty());
}

TEST_CASE("Only the memory of the GPUs that a job sees is counted") {
  const auto used = [](std::optional<std::string_view> visible) {
    return supervisor::parse_gpu_use("0, GPU-aa11, 1\n1, GPU-bb22, 2\n2, GPU-cc33, 3\n", visible);
  };
  CHECK(used({}) == std::vector{mib, 2 * mib, 3 * mib});
  CHECK(used("2,0") == std::vector{3 * mib, mib});
  CHECK(used("GPU-bb") == std::vector{2 * mib});
}

}  // namespace
}  // namespace drover::testing
