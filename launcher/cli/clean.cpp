// `clean` removes jobs that have ended, with what they have left on their hosts' disks.

#include <unistd.h>

#include <algorithm>
#include <iostream>

#include "base/exit_code.hpp"
#include "base/table.hpp"
#include "base/text.hpp"
#include "launcher/cli/commands.hpp"
#include "launcher/display/descriptions.hpp"
#include "launcher/record/reader.hpp"
#include "launcher/session/sweeping.hpp"
#include "launcher/session/visits.hpp"

namespace drover::launcher {
namespace {

struct Candidate {
  RecordPaths record;
  Status status;
  bool reached = true;
};

/// What is to be removed from one host.
struct Place {
  Created job;  ///< A job whose access settings reach the host.
  HostSpec host;
  std::vector<std::string> paths;
  std::vector<Candidate*> owners;
  std::vector<std::string> unswept;  ///< Jobs whose directories may still be there.
  std::vector<uint64_t> sizes;
};

std::vector<std::string> paths_of(const Created& job) {
  std::vector<std::string> paths;
  if (!job.lineage.root.empty()) paths.push_back(job.lineage.directory(job.job));
  for (const std::string& staged : job.staged) paths.push_back(job.access.scratch + "/" + staged);
  return paths;
}

/// A key for a path on one host. The hosts of a Slurm job or a local job count as this machine.
std::string on_host(const Created& job, const HostSpec& host, const std::string& path) {
  const bool here = job.access.traits().one_machine || job.access.traits().scheduled;
  return strf("{}:{}", here ? "" : host.name, path);
}

/// Splits the recorded jobs into those to remove, and the paths that the others still use.
std::vector<Candidate> choose(const CleanRequest& request, std::set<std::string>& used) {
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
      status = RecordReader(record).refresh();
    } catch (const Error& error) {
      if (!request.force)
        fail("{}; nothing tells what that job uses, so only --force goes on", error.what());
      continue;
    }
    if (!status.over() && named.contains(record.directory)) {
      fail("job {0} is still running; `drover kill {0}` stops it", status.created.job);
    }
    if (wanted && status.over() && wall_time() - status.last_at >= age->count()) {
      chosen.push_back({.record = record, .status = std::move(status)});
      continue;
    }
    const Created& job = status.created;
    if (!job.lineage.root.empty()) used.insert(job.lineage.directory(job.job));
    // A running job's copies are kept, whatever name others use for its hosts or scratch directory.
    if (!status.over()) used.insert(job.staged.begin(), job.staged.end());
    for (const HostSpec& host : status.all_hosts()) {
      for (const std::string& path : paths_of(job)) used.insert(on_host(job, host, path));
    }
    used.insert(status.created.lineage.earlier.begin(), status.created.lineage.earlier.end());
  }
  return chosen;
}

bool is_used(const std::string& path, const Place& place, const std::set<std::string>& used) {
  const std::string scratch = place.job.access.scratch + "/";
  return used.contains(path) || used.contains(on_host(place.job, place.host, path)) ||
         (path.starts_with(scratch) && used.contains(path.substr(scratch.size())));
}

std::vector<Place> find_places(std::vector<Candidate>& jobs, std::set<std::string>& used) {
  std::map<std::string, Place> places;
  for (Candidate& candidate : jobs) {
    Created job = candidate.status.created;
    used.insert(job.access.scratch + "/" + SupervisorBuild::load().copy_path());
    // An allocation ends with its job. Files that its nodes share with this machine can be removed.
    const bool allocated = job.access.traits().scheduled;
    if (allocated) {
      job.access.transport = Transport::local;
      job.access.prefix.clear();
      job.machine = host_name();
    }
    const bool here = job.access.traits().one_machine;

    for (HostSpec host : candidate.status.all_hosts()) {
      const bool unswept = !allocated && candidate.status.in_doubt(host);
      if (here) host.name = job.machine;
      // The key has the host's number because a sweep needs it.
      Place& place = places[strf("{} {} {} {} {} {}", name(job.access.transport),
                                 job.access.ssh_config, job.access.prefix, job.access.scratch,
                                 host.name, here && !unswept ? 0 : host.number)];
      place.job = job;
      place.host = host;
      place.owners.push_back(&candidate);
      if (unswept) place.unswept.push_back(job.job);
      std::vector<std::string> paths = paths_of(job);
      paths.insert(paths.end(), job.lineage.earlier.begin(), job.lineage.earlier.end());
      std::ranges::move(partial_results(candidate.status), std::back_inserter(paths));
      // If a model was never downloaded, the hosts have the only copy.
      if (candidate.status.state() == JobState::succeeded && !job.output.empty()) {
        paths.push_back(strf("{}/{}/{}", job.access.scratch, protocol::kept_directory, job.job));
      }
      for (std::string& path : paths) {
        if (is_used(path, place, used) || std::ranges::count(place.paths, path) > 0) continue;
        place.paths.push_back(std::move(path));
      }
    }
  }
  std::vector<Place> all;
  for (auto& [key, place] : places) {
    if (!place.paths.empty() || !place.unswept.empty()) all.push_back(std::move(place));
  }
  return all;
}

Task<> work_on(Dialer& dialer, Place& place, bool remove) {
  Remote remote(dialer, place.host);
  if (remove) {
    for (const std::string& job : place.unswept) co_await remote.sweep(job);
  }
  if (!place.paths.empty()) place.sizes = co_await remote.measure(place.paths, remove);
  remote.close();
}

/// Drops the places that cannot be reached, and marks their jobs.
void visit_places(std::vector<Place>& places, bool remove) {
  const auto way = [](const Place& place) {
    const Access& access = place.job.access;
    return std::tuple(access.transport, access.ssh_config, access.scratch, access.prefix,
                      place.job.machine);
  };
  std::ranges::stable_sort(places, {}, way);
  std::vector<Place> reached;
  for (std::span<Place> rest = places; !rest.empty();) {
    std::vector<HostSpec> hosts;
    while (hosts.size() < rest.size() && way(rest[hosts.size()]) == way(rest[0])) {
      hosts.push_back(rest[hosts.size()].host);
    }
    const auto failures = visit_hosts(rest[0].job, hosts, [&](Dialer& dialer, size_t at) {
      return work_on(dialer, rest[at], remove);
    });
    for (size_t at = 0; at < hosts.size(); ++at) {
      if (!failures.contains(at)) {
        reached.push_back(rest[at]);
        continue;
      }
      show(2, describe_notice("drover", strf("{}: {}", hosts[at].name, failures.at(at))));
      for (Candidate* owner : rest[at].owners) owner->reached = false;
    }
    rest = rest.subspan(hosts.size());
  }
  places = std::move(reached);
}

std::string list(const std::vector<Candidate>& jobs, const std::vector<Place>& places) {
  Table table({"WHERE", "SIZE", "WHAT"});
  for (const Candidate& job : jobs) {
    table.add(
        {"here", format_size(tree_bytes(job.record.directory)),
         strf("the record and logs of {} ({} {} ago)", job.status.created.job,
              name(job.status.state()),
              format_duration(Duration(std::max<WallTime>(wall_time() - job.status.last_at, 0))))});
  }
  std::map<std::pair<std::string, uint64_t>, std::vector<std::string>> folded;
  for (const Place& place : places) {
    for (size_t at = 0; at < place.paths.size(); ++at) {
      auto& names = folded[{place.paths[at], place.sizes[at]}];
      if (std::ranges::count(names, place.host.name) == 0) names.push_back(place.host.name);
    }
  }
  for (const auto& [what, hosts] : folded) {
    if (what.second > 0) table.add({fold_hosts(hosts), format_size(what.second), what.first});
  }
  return table.text();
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
  std::set<std::string> used;
  std::vector<Candidate> jobs = choose(request, used);
  if (jobs.empty()) {
    show(1, strf("no job ended more than {} ago; name jobs, or give --older-than\n",
                 request.older_than.empty() ? "7d" : printable(request.older_than)));
    return exit_code::succeeded;
  }
  std::vector<Place> places = find_places(jobs, used);
  visit_places(places, false);
  show(1, list(jobs, places));
  for (const Candidate& candidate : jobs) {
    const Created& job = candidate.status.created;
    if (!job.lineage.root.empty() && used.contains(job.lineage.directory(job.job))) {
      show(1, strf("the checkpoints of {} stay, for a job that was resumed from it\n", job.job));
    }
  }
  if (!confirmed(request)) {
    show(1, "nothing was removed; --yes removes all of this\n");
    return exit_code::succeeded;
  }
  choose(request, used);  // A job may have been launched during the prompt.
  for (Place& place : places) {
    std::erase_if(place.paths, [&](const std::string& path) { return is_used(path, place, used); });
  }
  visit_places(places, true);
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
