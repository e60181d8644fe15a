#pragma once

// What jobs that have ended leave on their hosts' and coordinators' disks.

#include "launcher/coordinator/job_handle.hpp"

namespace drover::launcher {

/// A job that `drover clean` is to remove.
struct Candidate {
  RecordPaths record;
  Status status;
  bool reached = true;  ///< Whether all of its hosts have answered, and have kept nothing.
};

/// The paths that the jobs which stay still use.
class PathsInUse {
 public:
  void add(const RecordPaths& record, const Status& status);
  bool has(const Access& access, const HostSpec& host, const std::string& path) const;
  /// For a path that is kept on every host.
  bool has(const std::string& path) const { return keys_.contains(path); }

 private:
  std::set<std::string> keys_;
};

/// The candidates' files, host by host.
class Leftovers {
 public:
  /// Asks the hosts what they have. Those that do not answer are named, and their jobs marked.
  Leftovers(JobDirectory& directory, std::span<Candidate> jobs, const PathsInUse& used);

  /// By path and size: the hosts that have it.
  std::map<std::pair<std::string, uint64_t>, std::vector<std::string>> list() const;
  /// Without `force`, a coordinator keeps the record of a job whose hosts were not all reached,
  /// and hosts keep the files that were too large to fetch.
  void remove(const PathsInUse& used, bool force);

 private:
  /// How some hosts are reached.
  struct Route {
    std::shared_ptr<Coordinator> through;
    Access access;
    std::string machine;
  };
  struct Place {
    Route route;
    Errand errand;
    std::vector<Candidate*> owners;
    std::vector<std::optional<uint64_t>> sizes;
  };

  void add_hosts(Candidate& candidate, Route route, const PathsInUse& used);
  Place& add_place(Candidate& owner, const Route& route, const HostSpec& host,
                   std::vector<std::string> paths, const PathsInUse& used);
  /// Does the errand that `task` gives for each place, and drops the places that cannot be reached.
  void visit(bool through_coordinators,
             const std::function<std::optional<Errand>(const Place&)>& task);

  /// Names the snapshots that the errand has left, and marks their jobs.
  static void note_kept(const Place& place, const Errand& errand);

  std::string supervisor_ = SupervisorBuild::load().copy_path();
  std::map<std::string, Place> places_;
};

}  // namespace drover::launcher
