// Diagnoses each process's end by itself.

#include <algorithm>
#include <csignal>

#include "base/format.hpp"
#include "base/text.hpp"
#include "launcher/diagnosis/devices.hpp"
#include "launcher/diagnosis/findings.hpp"
#include "launcher/diagnosis/last_words.hpp"
#include "launcher/diagnosis/stacks.hpp"

namespace drover::launcher {
namespace {

void quote(const LastWords& words, Verdict& verdict) {
  if (words.lines.empty()) return;
  verdict.evidence.emplace_back("its last output:");
  for (const std::string& line : words.lines) verdict.evidence.push_back("  " + line);
}

/// Mentions the children that ended just before the process, but not a shell script's small ones.
void mention_children(const protocol::Circumstances& seen, Verdict& verdict) {
  std::vector<protocol::Descendant> children = seen.ended;
  std::erase_if(children, [](const protocol::Descendant& child) {
    return !child.status && child.memory < 256 * kib;
  });
  std::ranges::stable_sort(children, std::greater(), &protocol::Descendant::memory);
  children.resize(std::min<size_t>(children.size(), 3));
  for (const protocol::Descendant& child : children)
    verdict.evidence.push_back(describe_end(child));
}

std::string signal_advice(ProcessTraits traits, int signal) {
  if (signal == SIGKILL || signal == SIGTERM || signal == SIGINT || signal == SIGHUP) {
    return "find out who sent it: a person, a scheduler, or a daemon such as earlyoom or "
           "systemd-oomd";
  }
  if (signal == SIGBUS) {
    return "look for a mapped file that was cut short or replaced, or a file system that failed";
  }
  if (signal == SIGILL) return "a build of the program that suits this host's CPU";
  return !traits.is_user_code
             ? "report it to Drover's maintainers, with the log"
             : "a core file or a debugger; for Python, PYTHONFAULTHANDLER = \"1\" under [env]";
}

Verdict examine_signal(const Plan& plan, const protocol::Exited& end, int signal) {
  Verdict verdict =
      about(plan, end.process, protocol::Cause::signal,
            strf("was {}killed by {}", end.status.signal ? "" : "probably ", signal_name(signal)));
  verdict.evidence = {describe_end(end.status)};
  const protocol::Circumstances& seen = end.circumstances;
  if (signal == SIGKILL) {
    verdict.evidence.emplace_back(
        seen.cgroup_oom_kills || seen.machine_oom_kills
            ? "the kernel's oom_kill counts did not rise, so something else sent it"
            : "this kernel does not count OOM kills; `dmesg` on the host may show one");
  } else if (signal == SIGBUS) {
    verdict.evidence.push_back(strf("/dev/shm was not seen to be full: {} of {} in use",
                                    format_size(seen.memory.shm_used),
                                    format_size(seen.memory.shm_size)));
  }
  verdict.advice = signal_advice(plan.processes[end.process].traits, signal);
  return verdict;
}

/// For a process that DGL's handler of SIGTERM and SIGINT has ended, or should have.
Finding examine_handler(const Plan& plan, size_t process, const std::string& what,
                        std::string evidence) {
  Verdict verdict = about(plan, process, protocol::Cause::signal, what);
  verdict.evidence = {std::move(evidence)};
  verdict.advice = signal_advice(plan.processes[process].traits, SIGTERM);
  return {.weight = Weight::crash, .process = process, .verdict = std::move(verdict)};
}

Verdict examine_exit(const Plan& plan, const protocol::Exited& end, const LastWords& words) {
  if (words.no_space && end.circumstances.shm_full) {
    return shm_verdict(plan, end.process, end.circumstances, true);
  }
  Verdict verdict =
      about(plan, end.process, words.no_space ? protocol::Cause::disk_full : protocol::Cause::exit,
            end.status.describe());
  if (end.status.success()) verdict.summary += " before the job was over";
  if (!words.error.empty()) verdict.summary += ": " + words.error;
  verdict.evidence = {describe_end(end.status) +
                      (words.lines.empty() ? ", and printed nothing" : "")};
  if (end.circumstances.cgroup_oom_kills.value_or(protocol::Counter{}).rose()) {
    verdict.evidence.emplace_back("the OOM killer had just ended some process in its cgroup");
  }
  verdict.advice = words.lines.empty()
                       ? "running its command by hand on that host, to see what that status means"
                       : "its log, for what led to this";
  if (end.status.success() && plan.processes[end.process].traits.is_user_code &&
      !words.ends_in_traceback)
    verdict.advice =
        "with a [graph], every rank must call drover.init(), and end as Python programs do, not by "
        "os._exit";
  if (words.error.starts_with("ModuleNotFoundError"))
    verdict.advice =
        "activating your environment in job.setup, as in \"source ~/venv/bin/activate\"; or "
        "installing that module on the host";
  if (words.port_taken)
    verdict.advice =
        "`ss -tanp` on that host, to see what has the port. Drover reserves MASTER_PORT unless you "
        "set it; a socket of your own needs SO_REUSEADDR to listen there";
  if (words.no_space) verdict.advice = "freeing space on that host";
  return verdict;
}

/// ", among gpu1 (10.1.0.1) and gpu3 (10.1.0.3)"; nothing where they are too many to be a hint.
std::string among_others(const Case& evidence, size_t host) {
  const size_t hosts = evidence.plan.hosts.size();
  if (hosts < 2 || hosts > 7) return "";
  std::vector<std::string> others;
  for (size_t other = 0; other < hosts; ++other) {
    if (other != host) others.push_back(evidence.host_with_address(other));
  }
  return ", among " + listed(others);
}

Finding examine_reported_failure(const Case& evidence, const ReportedFailure& complaint) {
  const auto& [process, failure] = complaint;
  const std::string message = with_nccl_cause(failure.message);
  Finding finding{
      .weight = Weight::reported_failure,
      .process = process,
      .verdict = about(evidence.plan, process, failure.cause, "failed: " + printable(message))};
  finding.verdict.evidence = {"it said so itself before it exited"};
  finding.verdict.advice =
      failure.advice.empty() ? "its log, for what led to this" : failure.advice;
  recognise_device_fault(evidence.plan.trainers(), message, finding.verdict);
  const bool nccl_lost_peer = failure.cause == protocol::Cause::exit && tells_of_lost_peer(message);
  if (failure.cause != protocol::Cause::network && !nccl_lost_peer) {
    return finding;
  }

  // This is the verdict only when every process was sound.
  finding.weight = Weight::lost_peer;
  finding.verdict.cause = protocol::Cause::network;
  const auto peer = evidence.plan.find(failure.peer);
  const size_t host = evidence.plan.processes[process].host;
  finding.verdict.summary =
      strf("{} on {} lost its connection to {}", evidence.plan.processes[process].name,
           evidence.host_with_address(host),
           peer ? strf("{} on {}", failure.peer,
                       evidence.host_with_address(evidence.plan.processes[*peer].host))
                : "another trainer" + among_others(evidence, host));
  finding.verdict.evidence = {printable(message),
                              "no process had died, and every host still answered the launcher"};
  if (is_nccl_error(message)) return finding;
  finding.verdict.advice =
      "check the network and the firewalls between the hosts, or choose another with "
      "cluster.network";
  return finding;
}

/// A rank that leaves early, even with code 0, takes the others' connections with it.
std::optional<size_t> early_leaver(const Case& evidence) {
  std::optional<size_t> first;
  for (const protocol::Exited& end : evidence.all<protocol::Exited>()) {
    if (end.status.success() && !end.asked && !end.premature &&
        evidence.plan.processes[end.process].role == protocol::Role::trainer) {
      first = std::min(first.value_or(end.process), end.process);
    }
  }
  return first;
}

void blame(const Plan& plan, std::optional<size_t> leaver, Finding& finding) {
  if (!leaver) {
    // NCCL's errors have these causes, and advice of their own.
    const protocol::Cause cause = finding.verdict.cause;
    if (cause == protocol::Cause::network || cause == protocol::Cause::stalled) return;
    finding.verdict.advice = "check what it was connected to, and the network on the way there";
    return;
  }
  Verdict verdict = about(plan, *leaver, protocol::Cause::exit,
                          "exited with code 0, probably while its peers still needed it");
  verdict.evidence = {finding.verdict.summary};
  verdict.advice =
      plan.workload().has_graph()
          ? "make every rank take the same number of steps, and call job.log on all of them"
          : "make every rank take the same number of steps, and end with a barrier";
  finding.verdict = std::move(verdict);
}

std::optional<Finding> examine_end(const Plan& plan, const protocol::Exited& end,
                                   std::optional<size_t> leaver) {
  if (!end.start_error.empty()) {
    Verdict verdict = about(plan, end.process, protocol::Cause::exit, "could not be started");
    verdict.evidence = {printable(end.start_error)};
    verdict.advice = "run the program by hand on that host";
    return Finding{
        .weight = Weight::reported_failure, .process = end.process, .verdict = std::move(verdict)};
  }
  if (!end.asked && is_ordinary_end(plan, end)) return std::nullopt;
  if (!end.asked && signal_behind(end.status).value_or(SIGKILL) != SIGKILL &&
      contains(end.body, "User pressed Ctrl+C, Exiting")) {
    return examine_handler(plan, end.process, "was ended by SIGTERM or SIGINT",
                           "DGL's handler for both printed \"User pressed Ctrl+C\", and crashed");
  }

  const LastWords words = read_last_words(end.body);
  const auto status = end.asked ? std::nullopt : std::optional(end.status);
  auto finding =
      examine_exhaustion(plan, end.process, status, end.circumstances, end.last.doing.activity);
  // A peer of the victim sees the same counters, and takes its own children down as it goes.
  if (finding && words.lost_peer && !signal_behind(end.status)) {
    finding->weight = std::max(finding->weight, Weight::crash);
  }
  // A process that was told to stop also takes its children down.
  if (finding && end.asked &&
      (finding->weight == Weight::probably_out_of_memory ||
       finding->weight == Weight::probably_shm_full)) {
    finding->weight = Weight::stuck_after_error;
  }
  if (!finding) {
    finding = Finding{.process = end.process};
    const auto signal = signal_behind(end.status);
    if (end.asked) {
      // A sampler of DGL's shares its output with its trainer.
      if (!words.ends_in_traceback || words.lost_peer ||
          plan.processes[end.process].role == protocol::Role::sampler) {
        return std::nullopt;
      }
      finding->weight = Weight::stuck_after_error;
      finding->verdict = about(plan, end.process, protocol::Cause::exit, "failed: " + words.error);
      finding->verdict.evidence = {
          "it had printed a traceback, and was still running when the job was stopped"};
      finding->verdict.advice = "its log, for what led to this";
    } else if (signal) {
      // C++ libraries abort when a peer goes away.
      const bool follows = *signal == SIGPIPE || (*signal == SIGABRT && words.lost_peer);
      finding->weight = follows ? Weight::lost_peer : Weight::crash;
      finding->verdict = examine_signal(plan, end, *signal);
    } else {
      finding->weight = words.lost_peer ? Weight::broken_connection : Weight::plain_exit;
      if (words.lost_peer_for_certain) finding->weight = Weight::lost_peer;
      finding->verdict = examine_exit(plan, end, words);
    }
    if (end.asked || !signal || signal == SIGABRT) {
      recognise_device_fault(plan.trainers(), words.error, finding->verdict);
    }
    mention_children(end.circumstances, finding->verdict);
  }
  quote(words, finding->verdict);
  if (finding->weight >= Weight::broken_connection) blame(plan, leaver, *finding);
  return finding;
}

Finding examine_uncaught(const Case& evidence, const protocol::ProcessWait& wait,
                         std::optional<size_t> leaver) {
  const std::string error = printable(wait.exception);
  Finding finding{
      .process = wait.process,
      .verdict = about(evidence.plan, wait.process, protocol::Cause::exit, "failed: " + error)};
  Verdict& verdict = finding.verdict;
  verdict.evidence = {"the exception ended its program, and it was left " + describe_wait(wait)};
  verdict.advice = "its log, for what led to this";
  recognise_device_fault(evidence.plan.trainers(), error, verdict);
  for (const protocol::Exited& end : evidence.all<protocol::Exited>()) {
    if (end.process == wait.process) quote(read_last_words(end.body), verdict);
  }
  if (tells_of_lost_peer(error)) {
    finding.weight = Weight::broken_connection;
    blame(evidence.plan, leaver, finding);
  }
  return finding;
}

}  // namespace

bool is_ordinary_end(const Plan& plan, const protocol::Exited& end) {
  if (const ProcessTraits traits = plan.processes[end.process].traits; traits.passes_gates())
    return traits.is_user_code && !end.premature && end.status.success();
  if (end.status.success()) return true;
  // A DGL sampler is its trainer's child. The trainer may reap it unseen, or terminate it at exit.
  const bool unknown = !end.status.code && !end.status.signal;
  const bool exhausted = end.circumstances.cgroup_oom_kills.value_or(protocol::Counter{}).rose() ||
                         end.circumstances.shm_full;
  return plan.processes[end.process].role == protocol::Role::sampler &&
         (unknown ? !exhausted : end.status.signal == SIGTERM);
}

std::optional<int> signal_behind(const ExitStatus& status) {
  if (status.signal) return status.signal;
  const int signal = status.code.value_or(0) - 128;
  for (const int known : {SIGILL, SIGABRT, SIGBUS, SIGFPE, SIGKILL, SIGSEGV, SIGPIPE, SIGTERM}) {
    if (signal == known) return signal;
  }
  return std::nullopt;
}

std::string describe_end(const ExitStatus& status) {
  if (status.signal) return "killed by " + signal_name(*status.signal);
  const auto signal = signal_behind(status);
  return status.describe() +
         (signal ? ", which is how a shell reports a child's " + signal_name(*signal) : "");
}

std::string describe_end(const protocol::Descendant& descendant) {
  return strf("its child {} ({}) {}", descendant.pid, printable(descendant.command),
              descendant.status ? descendant.status->describe() : "ended, status unknown");
}

std::vector<Finding> examine_deaths(const Case& evidence) {
  std::map<size_t, Finding> best;
  const auto consider = [&](size_t process, std::optional<Finding> finding) {
    if (!finding) return;
    const auto [held, fresh] = best.try_emplace(process, *finding);
    if (!fresh && finding->weight < held->second.weight) held->second = std::move(*finding);
  };
  for (const ReportedFailure& complaint : evidence.all<ReportedFailure>()) {
    consider(complaint.process, examine_reported_failure(evidence, complaint));
  }
  for (const auto& [end] : evidence.all<Termination>()) {
    consider(end.process, Finding{.weight = Weight::crash,
                                  .process = end.process,
                                  .verdict = examine_signal(evidence.plan, end, SIGTERM)});
  }
  for (const HungHandler& hung : evidence.all<HungHandler>()) {
    consider(hung.process,
             examine_handler(
                 evidence.plan, hung.process,
                 strf("got {}, and hung on its way out", signal_name(hung.signal)),
                 "it stayed in DGL's handler for that signal for " + format_duration(hung.length)));
  }
  for (const protocol::ChildLost& loss : evidence.all<protocol::ChildLost>()) {
    auto finding =
        examine_exhaustion(evidence.plan, loss.process, std::nullopt, loss.circumstances);
    if (finding) {
      finding->verdict.evidence.emplace_back("the process itself lived on, and did nothing more");
    }
    consider(loss.process, std::move(finding));
  }
  const auto leaver = early_leaver(evidence);
  for (const auto& [wait] : evidence.all<Uncaught>()) {
    consider(wait.process, examine_uncaught(evidence, wait, leaver));
  }
  for (const protocol::Exited& end : evidence.all<protocol::Exited>()) {
    // A process that has reported its failure adds nothing by exiting.
    if (!best.contains(end.process) || end.status.signal) {
      consider(end.process, examine_end(evidence.plan, end, leaver));
    }
  }
  std::vector<Finding> findings;
  findings.reserve(best.size());
  for (auto& [process, finding] : best) findings.push_back(std::move(finding));
  return findings;
}

}  // namespace drover::launcher
