#include "launcher/diagnosis/devices.hpp"

#include <set>

#include "base/format.hpp"
#include "base/text.hpp"
#include "launcher/diagnosis/last_words.hpp"
#include "launcher/plan/nccl.hpp"

namespace drover::launcher {
namespace {

constexpr const char* nccl_debug = "NCCL_DEBUG = \"INFO\" under [env] shows what NCCL was doing";

bool is_out_of_memory(std::string_view error) {
  return mentions(error,
                  {"cuda out of memory", "cuda error: out of memory", "cublas_status_alloc_failed",
                   "'out of memory'", "failed to cuda calloc"});
}

bool is_timeout(std::string_view error) {
  return mentions(error, {"operation timeout"});
}

std::string nccl_advice(std::string_view error) {
  if (mentions(error, {"nvls"})) {
    return "have the NVSwitches and their Fabric Manager checked; until then, NCCL_NVLS_ENABLE = "
           "\"0\" under [env]";
  }
  if (mentions(error, {"/dev/shm"})) return "a larger /dev/shm; in a container, raise --shm-size";
  if (mentions(error, {"ibv_reg_mr", "ibv_create_"}))
    return "set memlock to unlimited in /etc/security/limits.conf on the hosts";
  if (mentions(error, {"net/ib"}))
    return "have the InfiniBand or RoCE links checked; `ibstat` on the hosts shows their state";
  if (mentions(error, {"duplicate gpu", "using the same gpu"}))
    return "give each rank a GPU of its own, as torch.cuda.set_device(LOCAL_RANK) does";
  if (is_timeout(error)) {
    return "the other ranks' logs, since one of them never made the same call; if it is only slow, "
           "call init_process_group yourself, with a longer timeout";
  }
  return nccl_debug;
}

/// Whether all the missing processes wait in NCCL's probe.
bool hangs_in_nccl(const Absence& absence) {
  const auto probing =
      std::ranges::count_if(absence.snapshots, [](const protocol::ProcessSnapshot& snapshot) {
        return snapshot.doing.activity == protocol::Activity::reducing_nccl_probe &&
               snapshot.state != 'T';
      });
  return absence.gate == protocol::Gate::probed && probing == std::ssize(absence.missing);
}

}  // namespace

bool is_nccl_error(std::string_view error) {
  return mentions(error, {"nccl error", "ncclsystemerror", "ncclinternalerror", "ncclremoteerror",
                          "ncclunhandledcudaerror", "caught collective operation timeout"});
}

bool is_device_error(std::string_view error) {
  return is_nccl_error(error) ||
         mentions(error, {"cuda out of memory", "cuda error", "device-side assert", "cublas_status",
                          "cudnn_status"});
}

std::string with_nccl_cause(std::string_view error) {
  const std::vector<std::string_view> all = lines(error);
  if (all.empty() || !is_nccl_error(all[0])) return std::string(error);
  std::string text(trim(without_rank(all[0])));
  // One line that explains NCCL's code comes between.
  for (size_t at = 1; at < 3 && at + 1 < all.size(); ++at) {
    const std::string_view cause = trim(without_rank(all[at + 1]));
    if (contains(all[at], "Last error:") && !cause.empty() &&
        !cause.starts_with("Exception raised"))
      return strf("{}: {}", text, cause);
  }
  return text;
}

void recognise_device_fault(ProcessTraits traits, std::string_view error, Verdict& verdict) {
  if (!is_device_error(error)) return;
  verdict.cause = tells_of_lost_peer(error) ? protocol::Cause::network : protocol::Cause::device;
  if (is_timeout(error)) verdict.cause = protocol::Cause::stalled;
  if (is_out_of_memory(error)) {
    verdict.advice = !traits.is_user_code
                         ? "a smaller train.gpu_cache, train.batch_size or train.fanout, or "
                           "train.precision = \"bf16\""
                         : "a smaller batch; `nvidia-smi` shows who else is on that GPU";
  } else if (is_nccl_error(error)) {
    verdict.advice = nccl_advice(error);
  } else {
    verdict.advice =
        "CUDA_LAUNCH_BLOCKING = \"1\" under [env] finds the kernel; `dmesg | grep Xid` on the "
        "host shows a failing GPU";
  }
  if (!contains(verdict.summary, error)) verdict.summary += strf(": {}", printable(error));
}

std::optional<NcclFailure> as_nccl_failure(const Incident& incident) {
  if (const auto* absence = std::get_if<Absence>(&incident)) {
    if (!hangs_in_nccl(*absence)) return std::nullopt;
    return NcclFailure{.processes = absence->missing, .hung_for = absence->length};
  }
  NcclFailure failure;
  if (const auto* said = std::get_if<ReportedFailure>(&incident)) {
    failure = {.processes = {said->process}, .error = with_nccl_cause(said->failure.message)};
  } else if (const auto* end = std::get_if<protocol::Exited>(&incident)) {
    failure = {.processes = {end->process}, .error = read_last_words(end->body).error};
  }
  if (!is_nccl_error(failure.error) || is_out_of_memory(failure.error)) return std::nullopt;
  return failure;
}

Verdict examine(const Case& evidence, const NcclFailure& failure) {
  const Plan& plan = evidence.plan;
  std::set<size_t> hosts;
  for (const size_t process : failure.processes) hosts.insert(plan.processes[process].host);
  std::vector<std::string> names(hosts.size());
  std::ranges::transform(hosts, names.begin(),
                         [&](size_t host) { return evidence.host_with_address(host); });
  const bool hung = failure.error.empty();
  Verdict verdict{
      .cause = protocol::Cause::network,
      .host = plan.host_name(*hosts.begin()),
      .summary = strf("NCCL's all-reduce {} {} {}", hung ? "hangs" : "fails",
                      hosts.size() > 1 ? "between" : "on", listed(names, 3)),
      .evidence =
          {hung ? strf("the probe made no progress for {}, after one over plain TCP had worked",
                       format_duration(failure.hung_for))
                : printable(failure.error)},
      .advice = nccl_advice(failure.error)};
  const std::vector<NcclRung> ladder = nccl_ladder(plan);
  for (size_t rung = 1; rung + (failure.cured ? 1 : 0) <= failure.rung; ++rung)
    verdict.evidence.push_back("it failed again with " + ladder[rung].text());
  if (!failure.cured) return verdict;
  const NcclRung& cure = ladder[failure.rung];
  verdict.summary += ", and works with " + cure.text();
  if (verdict.advice == nccl_debug || mentions(failure.error, {"nvls", "net/ib"}))
    verdict.advice = strf("have {} checked", cure.suspect);
  verdict.advice += "; until then set that under [env], or train.nccl_fallback = true";
  return verdict;
}

}  // namespace drover::launcher
