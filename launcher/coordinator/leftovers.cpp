#include "launcher/coordinator/leftovers.hpp"

#include "base/terminal.hpp"
#include "launcher/display/descriptions.hpp"
#include "launcher/session/sweeping.hpp"

namespace drover::launcher {
namespace {

std::vector<std::string> under_scratch(const Access& access, std::vector<std::string> paths) {
  for (std::string& path : paths) path.insert(0, access.scratch + "/");
  return paths;
}

std::vector<std::string> paths_of(const Created& job) {
  std::vector<std::string> paths = under_scratch(job.access, job.staged);
  if (!job.lineage.root.empty()) paths.insert(paths.begin(), job.lineage.directory(job.job));
  return paths;
}

bool is_snapshot_of(const std::string& path, const Candidate& owner) {
  return path.ends_with(strf("/{}/{}", protocol::workspaces_directory, owner.status.created.job));
}

/// A key for a path on one host. The hosts of a Slurm job or a local job count as this machine.
std::string on_host(const Access& access, const HostSpec& host, const std::string& path) {
  const bool here = access.traits().one_machine || access.traits().scheduled;
  return strf("{}:{}", here ? "" : host.name, path);
}

std::string key_of(const Access& access, const Coordinator* through, const std::string& machine) {
  return strf("{} {} {} {} {} {} {}", static_cast<const void*>(through), name(access.transport),
              access.ssh_config, access.prefix, access.scratch, access.own_host, machine);
}

}  // namespace

void PathsInUse::add(const RecordPaths& record, const Status& status) {
  const Created& job = status.created;
  if (!job.lineage.root.empty()) keys_.insert(job.lineage.directory(job.job));
  keys_.insert(job.lineage.earlier.begin(), job.lineage.earlier.end());
  // A running job's copies are kept, whatever name others use for its hosts or scratch directory.
  if (!status.over()) keys_.insert(job.staged.begin(), job.staged.end());
  for (const HostSpec& host : status.all_hosts()) {
    for (const std::string& path : paths_of(job)) keys_.insert(on_host(job.access, host, path));
  }
  if (const auto coordinated = read_coordinated(record)) {
    const CoordinatorAddress& address = coordinated->address;
    for (const std::string& path : under_scratch(address.access, coordinated->staged))
      keys_.insert(on_host(address.access, address.host, path));
  }
}

bool PathsInUse::has(const Access& access, const HostSpec& host, const std::string& path) const {
  const std::string scratch = access.scratch + "/";
  return has(path) || has(on_host(access, host, path)) ||
         (path.starts_with(scratch) && has(path.substr(scratch.size())));
}

Leftovers::Leftovers(JobDirectory& directory, std::span<Candidate> jobs, const PathsInUse& used) {
  for (Candidate& candidate : jobs) {
    const Created& job = candidate.status.created;
    Route route{.access = job.access, .machine = job.machine};
    if (const auto coordinated = read_coordinated(candidate.record)) {
      const CoordinatorAddress& address = coordinated->address;
      add_place(candidate, {.access = address.access}, address.host,
                under_scratch(address.access, coordinated->staged), used);
      // If the coordinator is gone, this machine may still reach the hosts.
      if (candidate.status.is_stale()) {
        route.access = address.access;
      } else {
        route.through = directory.coordinator_at(address);
      }
    }
    add_hosts(candidate, std::move(route), used);
  }
  for (const bool through_coordinators : {true, false}) {
    visit(through_coordinators, [](const Place& place) {
      return Errand{.host = place.errand.host, .paths = place.errand.paths};
    });
  }
}

void Leftovers::add_hosts(Candidate& candidate, Route route, const PathsInUse& used) {
  const Status& status = candidate.status;
  const Created& job = status.created;
  // An allocation ends with its job. Files that its nodes share with its launcher can be removed.
  const bool allocated = job.access.traits().scheduled;
  if (status.is_stale() && (allocated || job.access.traits().one_machine)) return;
  if (allocated) {
    route.access.transport = Transport::local;
    route.access.prefix.clear();
    if (!route.through) route.machine = host_name();
  }
  if (!route.access.traits().one_machine) route.machine.clear();
  for (HostSpec host : status.all_hosts()) {
    const bool unswept = !allocated && status.in_doubt(host);
    std::vector<std::string> paths = paths_of(job);
    paths.insert(paths.end(), job.lineage.earlier.begin(), job.lineage.earlier.end());
    std::ranges::move(partial_results(status), std::back_inserter(paths));
    // An upload of the supervisor that the job's end has cut short.
    std::vector own{strf("{}.{}.{}", supervisor_, job.job, host.number)};
    // If a model or the outputs were never downloaded, the hosts have the only copy.
    if (status.state() == JobState::succeeded && !job.output.empty())
      own.push_back(strf("{}/{}", protocol::kept_directory, job.job));
    if (!job.coordinator.empty()) own.push_back(strf("{}/{}", protocol::fences_directory, job.job));
    std::ranges::move(under_scratch(job.access, own), std::back_inserter(paths));
    if (route.access.traits().one_machine) host.name = route.machine;
    // A sweep needs the host's number.
    if (route.access.traits().one_machine && !unswept) host.number = 0;
    Place& place = add_place(candidate, route, host, std::move(paths), used);
    if (unswept) place.errand.swept.push_back(job.job);
  }
}

Leftovers::Place& Leftovers::add_place(Candidate& owner, const Route& route, const HostSpec& host,
                                       std::vector<std::string> paths, const PathsInUse& used) {
  Place& place = places_[strf("{} {} {}", key_of(route.access, route.through.get(), route.machine),
                              host.name, host.number)];
  place.route = route;
  place.errand.host = host;
  place.owners.push_back(&owner);
  // This build's supervisor does the removing, so it goes last, and by itself.
  const std::string supervisor = route.access.scratch + "/" + supervisor_;
  place.errand.uninstalls = !used.has(route.access, host, supervisor);
  for (std::string& path : paths) {
    if (path != supervisor && !used.has(route.access, host, path) &&
        std::ranges::count(place.errand.paths, path) == 0)
      place.errand.paths.push_back(std::move(path));
  }
  return place;
}

void Leftovers::visit(bool through_coordinators,
                      const std::function<std::optional<Errand>(const Place&)>& task) {
  std::map<std::string, std::pair<Errands, std::vector<std::string>>> by_route;
  for (const auto& [key, place] : places_) {
    const auto& [through, access, machine] = place.route;
    const std::optional<Errand> errand = task(place);
    if (!errand || (through != nullptr) != through_coordinators) continue;
    auto& [errands, keys] = by_route[key_of(access, through.get(), machine)];
    errands.access = access;
    errands.machine = machine;
    errands.all.push_back(*errand);
    keys.push_back(key);
  }
  for (const auto& [route, batch] : by_route) {
    const auto& [errands, keys] = batch;
    const auto through = places_.at(keys[0]).route.through;
    std::vector<ErrandOutcome> outcomes;
    try {
      outcomes = through ? through->run_errands(errands) : run_errands(errands);
    } catch (const Error& error) {
      outcomes.assign(keys.size(), {.failure = strf("its coordinator: {}", error.what())});
    }
    for (size_t at = 0; at < keys.size(); ++at) {
      Place& place = places_.at(keys[at]);
      place.sizes = outcomes.at(at).sizes;
      note_kept(place, errands.all[at]);
      if (outcomes[at].failure.empty()) continue;
      show(2,
           describe_notice("drover", strf("{}: {}", place.errand.host.name, outcomes[at].failure)));
      for (Candidate* owner : place.owners) owner->reached = false;
      places_.erase(keys[at]);
    }
  }
}

void Leftovers::note_kept(const Place& place, const Errand& errand) {
  for (size_t at = 0; at < place.sizes.size(); ++at) {
    if (place.sizes[at]) continue;
    const std::string& path = errand.paths.at(at);
    show(2, describe_notice("drover", strf("{}: kept {}, which has files that were too large to "
                                           "fetch; move them away, or delete them with --force",
                                           errand.host.name, path)));
    for (Candidate* owner : place.owners) owner->reached &= !is_snapshot_of(path, *owner);
  }
}

std::map<std::pair<std::string, uint64_t>, std::vector<std::string>> Leftovers::list() const {
  std::map<std::pair<std::string, uint64_t>, std::vector<std::string>> folded;
  for (const auto& [key, place] : places_) {
    for (size_t at = 0; at < place.sizes.size(); ++at) {
      const uint64_t size = place.sizes[at].value_or(0);
      if (size == 0) continue;
      auto& names = folded[{place.errand.paths.at(at), size}];
      if (std::ranges::count(names, place.errand.host.name) == 0)
        names.push_back(place.errand.host.name);
    }
  }
  return folded;
}

void Leftovers::remove(const PathsInUse& used, bool force) {
  // A coordinator's own files go last: it needs them to reach its hosts, and keeps the record of
  // any job whose hosts it could not reach.
  for (const bool through_coordinators : {true, false}) {
    visit(through_coordinators, [&](const Place& place) {
      Errand errand = place.errand;
      errand.removes = true;
      errand.forced = force;
      errand.uninstalls = false;
      std::erase_if(errand.paths, [&](const std::string& path) {
        // Its snapshot may have files that could not be fetched.
        const auto is_still_needed = [&](const Candidate* owner) {
          return !owner->reached && !force &&
                 (is_snapshot_of(path, *owner) ||
                  path.ends_with(
                      strf("{}/jobs/{}", coordinator::state_directory, owner->status.created.job)));
        };
        return used.has(place.route.access, errand.host, path) ||
               std::ranges::any_of(place.owners, is_still_needed);
      });
      return errand;
    });
    visit(through_coordinators, [](const Place& place) {
      return place.errand.uninstalls
                 ? std::optional(Errand{.host = place.errand.host, .uninstalls = true})
                 : std::nullopt;
    });
  }
}

}  // namespace drover::launcher
