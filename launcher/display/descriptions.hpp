#pragma once

// A job's status, in words. All text that came from a process is made printable here.

#include "base/terminal.hpp"
#include "launcher/display/tables.hpp"
#include "launcher/record/status.hpp"

namespace drover::launcher {

/// The hosts' names folded into ranges, and cut short if still long.
std::string host_list(const std::vector<HostSpec>& hosts);

/// What the job is doing, or why it ended.
std::string reason(const Status& status);

/// The labelled lines under a verdict's summary. `job` is empty when there is no record.
std::string describe_verdict(const Verdict& verdict, const std::string& job);
/// How a job that is over has ended: the last thing on the screen.
std::string describe_ending(const Status& status, const Terminal& terminal);
/// A line that says that the coordinator cannot be reached; empty if it can, or there is none.
std::string describe_outage(const Status& status);
/// The message for a failed attempt that another attempt follows.
std::string describe_failed_attempt(int attempt, const Verdict& verdict);

/// `drover status JOB`.
std::string describe_job(const Status& status, const Terminal& terminal, Rows rows = Rows::folded);
/// `drover status`.
std::string describe_jobs(std::span<const Status> jobs);
/// `drover compare`.
std::string describe_comparison(std::span<const Status> jobs);
/// "KIND: text", with any further lines indented.
std::string describe_notice(std::string_view kind, std::string_view text);

}  // namespace drover::launcher
