#include "launcher/diagnosis/diagnosis.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "launcher/diagnosis/findings.hpp"

namespace drover::launcher {
namespace {

std::optional<Verdict> examine_alarms(const Case& evidence) {
  if (const auto pauses = evidence.all<Pause>(); !pauses.empty()) {
    return examine(evidence.plan, pauses[0]);
  }
  if (const auto stalls = evidence.all<Stall>(); !stalls.empty()) {
    return examine(evidence.plan, stalls[0]);
  }
  if (const auto hangs = evidence.all<Hang>(); !hangs.empty()) return examine(evidence, hangs[0]);
  if (const auto absences = evidence.all<Absence>(); !absences.empty()) {
    return examine(evidence, absences[0]);
  }
  if (const auto failures = evidence.all<NcclFailure>(); !failures.empty()) {
    return examine(evidence, failures[0]);
  }
  if (const auto faults = evidence.all<LocalFault>(); !faults.empty()) {
    const auto host = faults[0].host;
    return Verdict{.cause = faults[0].cause,
                   .host = host ? std::optional(evidence.plan.host_name(*host)) : std::nullopt,
                   .summary = faults[0].problem.what,
                   .advice = faults[0].problem.advice};
  }
  return examine_start(evidence);
}

/// Adds the processes that failed as badly as the first, when nothing tells which was the cause.
void add_equals(const Plan& plan, std::span<const Finding> findings, Verdict& verdict) {
  std::vector<size_t> equals;
  for (const Finding& other : findings.subspan(1)) {
    if (other.weight == findings[0].weight && other.process) equals.push_back(*other.process);
  }
  if (equals.empty() || findings[0].weight == Weight::lost_peer) return;
  verdict.evidence.push_back(
      strf("{} failed too, and nothing shows which was first", plan.process_names(equals)));
}

/// What may lie behind a hang: an error that was printed, or a rank that has left.
void add_earlier_errors(const Case& evidence, std::span<const Finding> findings, Verdict& verdict) {
  if (verdict.cause != protocol::Cause::stalled && verdict.cause != protocol::Cause::rendezvous)
    return;
  std::vector<size_t> gone;
  for (const protocol::Exited& end : evidence.all<protocol::Exited>()) {
    if (!end.asked && end.status.success()) gone.push_back(end.process);
  }
  std::ranges::sort(gone);
  if (!gone.empty()) {
    verdict.evidence.push_back(
        strf("{} had already exited with code 0", evidence.plan.process_names(gone)));
  }
  const auto stuck = std::ranges::find(findings, Weight::stuck_after_error, &Finding::weight);
  if (stuck == findings.end()) return;
  verdict.evidence.push_back(stuck->verdict.summary);
  verdict.evidence.insert(verdict.evidence.end(), stuck->verdict.evidence.begin(),
                          stuck->verdict.evidence.end());
}

std::string describe_aftermath(const Case& evidence, std::span<const Finding> findings) {
  std::set<size_t> lost_peer;
  for (const Finding& other : findings.subspan(1)) {
    if (other.weight >= Weight::broken_connection && other.process) {
      lost_peer.insert(*other.process);
    }
  }
  const auto stopped = static_cast<size_t>(
      std::ranges::count_if(evidence.all<protocol::Exited>(), [&](const protocol::Exited& end) {
        return end.asked && !lost_peer.contains(end.process) && end.process != findings[0].process;
      }));
  std::vector<std::string> clauses;
  if (!lost_peer.empty()) clauses.push_back(counted(lost_peer.size(), "process") + " lost a peer");
  if (stopped > 0) {
    clauses.push_back(
        strf("{} {} stopped", counted(stopped, "other process"), stopped == 1 ? "was" : "were"));
  }
  return join(clauses, " and ");
}

}  // namespace

std::string Case::host_with_address(size_t host) const {
  if (host >= sites.size() || sites[host].data.address.empty()) return plan.host_name(host);
  return strf("{} ({})", plan.host_name(host), sites[host].data.address);
}

Verdict about(const Plan& plan, size_t process, protocol::Cause cause, std::string_view what) {
  return {.cause = cause,
          .process = plan.processes[process].name,
          .host = plan.host_name(plan.processes[process].host),
          .summary = strf("{} {}", plan.where(process), what)};
}

Verdict diagnose(const Case& evidence) {
  std::vector<Finding> findings = examine_deaths(evidence);
  if (auto verdict = examine_alarms(evidence)) {
    const auto process = evidence.plan.find(verdict->process.value_or(""));
    findings.push_back(
        {.weight = Weight::alarm, .process = process, .verdict = std::move(*verdict)});
  }
  if (auto verdict = examine_links(evidence)) {
    findings.push_back({.weight = Weight::lost_host, .verdict = std::move(*verdict)});
  }
  if (findings.empty()) {
    return {.cause = protocol::Cause::supervisor_lost,
            .summary = "a supervisor ended the job's processes, and gave no reason",
            .advice = "report it to Drover's maintainers, with the logs"};
  }
  std::ranges::stable_sort(findings, {}, [](const Finding& finding) {
    return std::pair(finding.weight, finding.process);
  });

  Verdict verdict = findings[0].verdict;
  add_equals(evidence.plan, findings, verdict);
  add_earlier_errors(evidence, findings, verdict);
  suspect_strangers(evidence, verdict);
  verdict.aftermath = describe_aftermath(evidence, findings);
  return verdict;
}

}  // namespace drover::launcher
