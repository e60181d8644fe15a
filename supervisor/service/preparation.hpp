#pragma once

#include "base/files.hpp"
#include "supervisor/host/storage.hpp"
#include "supervisor/service/gpu_watch.hpp"
#include "supervisor/service/workspace.hpp"

namespace drover::supervisor {

/// Makes the host ready for each of the job's attempts.
class Preparation {
 public:
  /// Every process of the job gets `tag`, by which a sweep recognises it.
  Preparation(HelperCommands& helpers, GpuWatch& gpus, fs::path job_directory, std::string tag)
      : helpers_(helpers),
        gpus_(gpus),
        directory_(std::move(job_directory)),
        tag_(std::move(tag)) {}

  /// Runs the user's set-up unless it has already worked, and finds what keeps the job's processes
  /// from starting. It leaves memory, addresses and ports to the caller.
  Task<protocol::Prepared> run(protocol::Prepare order);

  /// The environment and the directory that every process of the job starts from.
  const Spawn& base() const { return base_; }

  /// Gives the user's processes this host's paths for the launch machine's.
  protocol::Start relocate(protocol::Start order) const;
  /// Whether the launcher should look for outputs. Walking a snapshot would hold up this loop.
  bool has_outputs() const { return uses_snapshot_ || !list_directory(places_.outputs()).empty(); }

  /// Locks the artifact copies that have arrived by now against `drover clean`.
  void hold_copies();
  /// Removes the job's directories for checkpoints and outputs if they are empty.
  void tidy() const;

 private:
  Task<> set_up(const protocol::Prepare& order, protocol::Prepared& prepared);
  /// Also changes the order's paths to this host's.
  void choose_workspace(protocol::Prepare& order, protocol::Prepared& prepared);
  void make_outputs(protocol::Prepared& prepared) const;
  Task<> run_setup(const protocol::Prepare& order, std::vector<protocol::Problem>& problems);
  void check_storage(const protocol::Prepare& order, protocol::Prepared& prepared);

  HelperCommands& helpers_;
  GpuWatch& gpus_;
  fs::path directory_;
  JobPlaces places_{directory_};
  std::string tag_;
  bool uses_snapshot_ = false;
  Workspace workspace_;
  Spawn base_;
  bool is_set_up_ = false;
  std::string checkpoint_dir_;
  std::map<std::string, Fd> copies_;
};

}  // namespace drover::supervisor
