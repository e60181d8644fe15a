// Deaths from a lack of memory or of /dev/shm. The kernel names no victim, so a verdict needs both
// the right signal and evidence from the host's memory history.

#include <algorithm>
#include <csignal>

#include "base/format.hpp"
#include "base/text.hpp"
#include "launcher/diagnosis/findings.hpp"
#include "launcher/plan/fitness.hpp"

namespace drover::launcher {
namespace {

/// The process or descendant that may have died of a signal.
struct Victim {
  std::string end;
  bool certain = true;  ///< Whether this signal is known to be the cause.
};

std::optional<Victim> find_victim(const std::optional<ExitStatus>& status,
                                  const protocol::Circumstances& seen, int signal) {
  if (status && signal_behind(*status) == signal) return Victim{.end = describe_end(*status)};
  if (status && !status->code && !status->signal) {
    return Victim{.end = "it ended, status unknown", .certain = false};
  }
  // A process's own crash is not explained by what happened to its child.
  if (status && status->signal) return std::nullopt;
  const protocol::Descendant* best = nullptr;
  const auto likelihood = [](const protocol::Descendant& child) {
    return std::pair(child.status.has_value(), child.memory);
  };
  for (const protocol::Descendant& child : seen.ended) {
    if (child.status && signal_behind(*child.status) != signal) continue;
    if (best == nullptr || likelihood(child) > likelihood(*best)) best = &child;
  }
  if (best == nullptr) return std::nullopt;
  return Victim{.end = describe_end(*best), .certain = best->status.has_value()};
}

bool rose(const std::optional<protocol::Counter>& counter) {
  return counter && counter->rose();
}

std::string describe_rise(std::string_view whose, const std::optional<protocol::Counter>& counter) {
  return strf("the {}'s oom_kill count rose from {} to {}", whose,
              counter.value_or(protocol::Counter{}).before,
              counter.value_or(protocol::Counter{}).after);
}

std::string describe_growth(size_t process, const protocol::Circumstances& seen) {
  const auto use = std::ranges::find(seen.uses, process, &protocol::MemoryUse::process);
  const uint64_t last = use == seen.uses.end() ? 0 : use->bytes;
  if (last == 0) return "it died before its memory was first measured";
  if (last < seen.grown_from + seen.grown_from / 10) {
    return strf("it held {} when last measured", format_size(last));
  }
  return strf("it had grown from {} to {} in {}", format_size(seen.grown_from), format_size(last),
              format_duration(seen.grown_over));
}

std::string describe_uses(const Plan& plan, std::vector<protocol::MemoryUse> uses) {
  std::ranges::stable_sort(uses, std::greater(), &protocol::MemoryUse::bytes);
  std::vector<std::string> items;
  items.reserve(uses.size());
  for (const protocol::MemoryUse& use : uses) {
    items.push_back(strf("{} {}", plan.processes[use.process].name, format_size(use.bytes)));
  }
  return "memory by process: " + listed(items);
}

/// What a process of the runtime was doing, and the settings that make that take less memory.
struct MemoryPhase {
  std::string name;
  std::string advice;
};

MemoryPhase phase_of(const Plan& plan, size_t process, protocol::Activity activity) {
  if (plan.processes[process].traits.is_user_code)
    return {.advice = "a smaller batch, fewer worker processes, or fewer roles.trainers"};
  const std::string model = plan.spec->trains() ? "a smaller train.hidden, or fewer roles.trainers"
                                                : "more hosts, or fewer roles.trainers";
  switch (activity) {
    case protocol::Activity::evaluating:
    case protocol::Activity::reducing_evaluation:
      return {" in evaluation", plan.spec->trains()
                                    ? model
                                    : "more hosts, fewer roles.trainers, or a train.eval_fanout"};
    case protocol::Activity::saving:
    case protocol::Activity::checkpointing:
    case protocol::Activity::awaiting_piece:
    case protocol::Activity::reducing_checkpoint:
      return {" while saving", model};
    case protocol::Activity::restoring:
      return {" while reading a checkpoint", model};
    case protocol::Activity::starting:
    case protocol::Activity::at_gate:
    case protocol::Activity::loading:
      return {" while loading", "a smaller graph.cache, more hosts, or fewer roles.trainers"};
    default:
      break;
  }
  if (!plan.spec->trains()) return {.advice = model};
  const bool known = activity != protocol::Activity::unknown &&
                     activity != protocol::Activity::serving &&
                     activity != protocol::Activity::finished;
  return {known ? " in training" : "",
          "a smaller train.batch_size or train.fanout, or fewer roles.samplers or roles.trainers"};
}

std::optional<Finding> examine_memory(const Plan& plan, size_t process,
                                      const std::optional<ExitStatus>& status,
                                      const protocol::Circumstances& seen,
                                      protocol::Activity activity) {
  const bool in_cgroup = rose(seen.cgroup_oom_kills);
  const auto victim = find_victim(status, seen, SIGKILL);
  // A child of unknown end, and a kill somewhere on the machine, are too little to go on.
  if (!victim || !(in_cgroup || (victim->certain && rose(seen.machine_oom_kills)))) {
    return std::nullopt;
  }

  const bool certain = in_cgroup && victim->certain;
  const MemoryPhase phase = phase_of(plan, process, activity);
  Verdict verdict =
      about(plan, process, protocol::Cause::out_of_memory,
            (certain ? "ran out of memory" : "probably ran out of memory") + phase.name);
  verdict.evidence = {strf("{}; {}", victim->end,
                           in_cgroup ? describe_rise("cgroup", seen.cgroup_oom_kills)
                                     : describe_rise("machine", seen.machine_oom_kills) +
                                           ", which counts other people's processes too"),
                      strf("{}; {}", describe_growth(process, seen), describe_limit(seen.memory)),
                      describe_uses(plan, seen.uses)};
  if (seen.memory.shm_used > seen.memory.limit() / 20) {
    verdict.evidence.push_back(strf("files in /dev/shm held {}, which counts as memory",
                                    format_size(seen.memory.shm_used)));
  }
  verdict.advice = phase.advice;
  if (seen.memory.cgroup_limit) verdict.advice += "; or ask for a higher memory limit";
  return Finding{.weight = certain ? Weight::out_of_memory : Weight::probably_out_of_memory,
                 .process = process,
                 .verdict = std::move(verdict)};
}

std::optional<Finding> examine_shm(const Plan& plan, size_t process,
                                   const std::optional<ExitStatus>& status,
                                   const protocol::Circumstances& seen) {
  const auto victim = find_victim(status, seen, SIGBUS);
  if (!victim || !(seen.shm_full || (victim->certain && seen.shm_filling))) return std::nullopt;
  const bool certain = seen.shm_full && victim->certain;
  Verdict verdict = shm_verdict(plan, process, seen, certain);
  verdict.evidence.insert(verdict.evidence.begin(), victim->end);
  return Finding{.weight = certain ? Weight::shm_full : Weight::probably_shm_full,
                 .process = process,
                 .verdict = std::move(verdict)};
}

}  // namespace

Verdict shm_verdict(const Plan& plan, size_t process, const protocol::Circumstances& seen,
                    bool certain) {
  Verdict verdict = about(plan, process, protocol::Cause::shm_full,
                          certain ? "ran out of shared memory: /dev/shm is full"
                                  : "probably ran out of shared memory in /dev/shm");
  verdict.evidence = {strf("/dev/shm has {}, and {} was in use{}",
                           format_size(seen.memory.shm_size), format_size(seen.memory.shm_used),
                           seen.shm_full ? "" : " a moment before, growing fast"),
                      strf("`free` shows nothing wrong ({} is available) because /dev/shm has a "
                           "size limit of its own",
                           format_size(seen.memory.available))};
  verdict.advice =
      "a larger /dev/shm (docker run --shm-size, or mount -o remount,size=... /dev/shm), or "
      "removing stale files from it";
  return verdict;
}

std::optional<Finding> examine_exhaustion(const Plan& plan, size_t process,
                                          const std::optional<ExitStatus>& status,
                                          const protocol::Circumstances& seen,
                                          protocol::Activity activity) {
  // The process's own SIGBUS says more than a child's unknown end.
  if (!status || signal_behind(*status) != SIGBUS) {
    if (auto finding = examine_memory(plan, process, status, seen, activity)) return finding;
  }
  return examine_shm(plan, process, status, seen);
}

}  // namespace drover::launcher
