// `clean` removes jobs that have ended, with what they have left on their hosts' disks.

#include <unistd.h>

#include <iostream>

#include "base/exit_code.hpp"
#include "base/table.hpp"
#include "base/text.hpp"
#include "launcher/cli/commands.hpp"
#include "launcher/coordinator/leftovers.hpp"
#include "launcher/display/descriptions.hpp"
#include "launcher/session/sweeping.hpp"

namespace drover::launcher {
namespace {

Duration age_of(const Status& status) {
  return Duration(std::max<WallTime>(wall_time() - status.last_at, 0));
}

/// Splits the recorded jobs into those to remove, and the paths that the others still use.
std::vector<Candidate> choose(const CleanRequest& request, JobDirectory& directory,
                              PathsInUse& used) {
  const std::string fallback = request.jobs.empty() ? "7d" : "0s";
  const auto age = request.older_than == "0"
                       ? 0ms
                       : parse_duration(request.older_than.empty() ? fallback : request.older_than);
  if (!age)
    fail("--older-than takes a duration such as 12h or 30d, not {}", in_quotes(request.older_than));
  std::set<fs::path> named;
  for (const std::string& job : request.jobs) named.insert(find_job(job).directory);

  std::vector<Candidate> chosen;
  for (const RecordPaths& record : list_jobs()) {
    const bool wanted = named.empty() || named.contains(record.directory);
    Status status;
    try {
      const auto job = directory.open(record);
      status = wanted ? job->refresh(JobHandle::Detail::state) : RecordReader(record).refresh();
    } catch (const Error& error) {
      if (!request.force)
        fail("{}; nothing tells what that job uses, so only --force goes on", error.what());
      continue;
    }
    const bool is_named = named.contains(record.directory);
    const bool given_up = is_named && request.force && status.is_stale();
    if (!status.over() && is_named && !given_up) {
      if (status.is_stale())
        fail("{}; --force removes job {} all the same", trim(describe_outage(status)),
             status.created.job);
      fail("job {0} is still running; `drover kill {0}` stops it", status.created.job);
    }
    if (wanted && (status.over() || given_up) && age_of(status) >= *age) {
      chosen.push_back({.record = record, .status = std::move(status)});
    } else {
      used.add(record, status);
    }
  }
  return chosen;
}

std::string list(const std::vector<Candidate>& jobs, const Leftovers& leftovers) {
  Table table({"WHERE", "SIZE", "WHAT"});
  for (const Candidate& job : jobs) {
    table.add({"here", format_size(tree_bytes(job.record.directory)),
               strf("the record and logs of {} ({} {} ago)", job.status.created.job,
                    name(job.status.state()), format_duration(age_of(job.status)))});
  }
  for (const auto& [what, hosts] : leftovers.list())
    table.add({fold_hosts(hosts), format_size(what.second), what.first});
  return table.text();
}

/// Brings the results and outputs that exist only on hosts. False if some could not be.
bool rescue(JobDirectory& directory, const Candidate& candidate) {
  const Status& status = candidate.status;
  if (status.over() && !status.awaits_fetch() && !status.may_have_outputs()) return true;
  std::vector<std::string> failures;
  try {
    const auto job = directory.open(candidate.record);
    // One that is not over has been given up with its coordinator.
    failures = status.over() ? job->fetch(true) : job->sweep(true);
  } catch (const Error& error) {
    failures = {error.what()};
  }
  for (const std::string& failure : failures) show(2, describe_notice("drover", failure));
  return failures.empty();
}

bool confirmed(const CleanRequest& request) {
  if (request.dry_run) return false;
  if (request.yes) return true;
  if (isatty(STDIN_FILENO) == 0) return false;
  show(2, "Remove these? [y/N] ");
  std::string answer;
  std::getline(std::cin, answer);
  return lowercase(trim(answer)) == "y" || lowercase(trim(answer)) == "yes";
}

}  // namespace

int clean_command(const CleanRequest& request) {
  JobDirectory directory;
  PathsInUse used;
  std::vector<Candidate> jobs = choose(request, directory, used);
  if (jobs.empty()) {
    show(1, strf("no job ended more than {} ago; name jobs, or give --older-than\n",
                 request.older_than.empty() ? "7d" : printable(request.older_than)));
    return exit_code::succeeded;
  }
  Leftovers leftovers(directory, jobs, used);
  show(1, list(jobs, leftovers));
  for (const Candidate& candidate : jobs) {
    const Created& job = candidate.status.created;
    if (!job.lineage.root.empty() && used.has(job.lineage.directory(job.job))) {
      show(1, strf("the checkpoints of {} stay, for a job that was resumed from it\n", job.job));
    }
  }
  if (!confirmed(request)) {
    show(1, "nothing was removed; --yes goes ahead\n");
    return exit_code::succeeded;
  }
  choose(request, directory, used);  // A job may have been launched during the prompt.
  for (Candidate& job : jobs) {
    if (!rescue(directory, job)) job.reached = false;
  }
  leftovers.remove(used, request.force);
  size_t removed = 0;
  for (const Candidate& job : jobs) {
    if (!job.reached && !request.force) continue;
    remove_drafts(job.status.created);
    remove_tree(job.record.directory);
    ++removed;
  }
  show(1, strf("removed {}; results in job.output are untouched\n", counted(removed, "job")));
  if (removed == jobs.size()) return exit_code::succeeded;
  show(
      2,
      strf("drover: kept the record of {}, since it says where the rest lies; --force removes it\n",
           counted(jobs.size() - removed, "job")));
  return exit_code::failed;
}

}  // namespace drover::launcher
