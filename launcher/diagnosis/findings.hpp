#pragma once

// The parts of the diagnosis, one for each kind of incident.

#include "launcher/diagnosis/diagnosis.hpp"

namespace drover::launcher {

/// How well a finding explains a job's end, the best first. Each can be the cause of those below
/// it, and is hardly ever their effect.
enum class Weight {
  alarm,  ///< The launcher itself ended the job, before anything had died.
  out_of_memory,
  probably_out_of_memory,
  shm_full,
  probably_shm_full,
  crash,
  reported_failure,  ///< A runtime process said what was wrong.
  lost_host,
  plain_exit,
  stuck_after_error,  ///< It printed a traceback, and then hung until it was stopped.
  broken_connection,  ///< Perhaps to a peer, and perhaps to something else.
  lost_peer,
};

struct Finding {
  Weight weight = Weight::plain_exit;
  std::optional<size_t> process;
  Verdict verdict;
};

/// A verdict about one process; `what` continues "trainer-1 on gpu2".
Verdict about(const Plan& plan, size_t process, protocol::Cause cause, std::string_view what);

/// Whether a process of a user's command has ended as it would in a healthy job.
bool is_ordinary_end(const Plan& plan, const protocol::Exited& end);
/// A finding for each process whose end could explain the job's.
std::vector<Finding> examine_deaths(const Case& evidence);
/// A finding if memory or /dev/shm ran out, and this process or a descendant died of it. `status`
/// is none if the process was still running when it was told to stop.
std::optional<Finding> examine_exhaustion(
    const Plan& plan, size_t process, const std::optional<ExitStatus>& status,
    const protocol::Circumstances& seen, protocol::Activity activity = protocol::Activity::unknown);
Verdict shm_verdict(const Plan& plan, size_t process, const protocol::Circumstances& seen,
                    bool certain);
/// The signal behind a status: its own, or the one that a shell reports as 128 + N.
std::optional<int> signal_behind(const ExitStatus& status);
/// "killed by SIGKILL", "exited with code 137, which is how a shell reports SIGKILL".
std::string describe_end(const ExitStatus& status);
/// "its child 4125 (python worker.py) ended, status unknown".
std::string describe_end(const protocol::Descendant& descendant);

/// Adds what shows that a port scanner may be behind a hang, or behind an error of a transport.
void suspect_strangers(const Case& evidence, Verdict& verdict);

std::optional<Verdict> examine_start(const Case& evidence);
std::optional<Verdict> examine_links(const Case& evidence);

Verdict examine(const Plan& plan, const Pause& pause);
Verdict examine(const Plan& plan, const Stall& stall);
Verdict examine(const Case& evidence, const Hang& hang);
Verdict examine(const Case& evidence, const Absence& absence);
Verdict examine(const Case& evidence, const NcclFailure& failure);

}  // namespace drover::launcher
