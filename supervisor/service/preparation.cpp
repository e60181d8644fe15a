#include "supervisor/service/preparation.hpp"

#include <unistd.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "supervisor/host/dgl_resources.hpp"
#include "supervisor/host/staging.hpp"
#include "supervisor/host/survey.hpp"
#include "supervisor/process/environment.hpp"
#include "supervisor/process/ledger.hpp"

namespace drover::supervisor {

Task<> Preparation::run_setup(const protocol::Prepare& order,
                              std::vector<protocol::Problem>& problems) {
  const Fd left_behind = make_memfd("drover-setup-environment");
  Spawn request = base_;
  // The set-up comes in a variable, so that a script that it sources sees no arguments. Afterwards
  // this program writes the resulting environment to a descriptor that the set-up cannot touch.
  request.environment["DROVER_SETUP"] = order.setup;
  request.environment["DROVER_SUPERVISOR"] = strf("/proc/{}/exe", getpid());
  request.argv = {"bash", "--norc", "-c",
                  R"({ eval "$DROVER_SETUP"; } 3>&- && exec "$DROVER_SUPERVISOR" environment >&3)",
                  "job.setup"};
  const auto [status, output] =
      co_await helpers_.run(request, order.setup_timeout, left_behind.get());

  Environment left = parse_environment(read_back(left_behind, 16 * mib));
  if (status && status->success() && !left.empty()) {
    left.erase("DROVER_SETUP");
    left.erase("DROVER_SUPERVISOR");
    left["PWD"] = base_.directory;
    base_.environment = std::move(left);
    co_return;
  }
  std::string what = status ? "job.setup " + status->describe()
                            : "job.setup did not finish within timeouts.rendezvous";
  if (status && status->success()) what += " before its environment could be read";
  if (const auto printed = lines(trim(output)); !printed.empty()) {
    what += strf(": {}", printed.back().substr(0, 500));
  }
  problems.push_back({.what = what, .advice = "run the set-up by hand in bash on that host"});
}

Task<> Preparation::set_up(const protocol::Prepare& order, protocol::Prepared& prepared) {
  std::vector<protocol::Problem> problems;
  base_ = {.directory = uses_snapshot_ ? prepared.snapshot : order.workspace};
  if (access((base_.directory + "/.").c_str(), X_OK) != 0) {
    if (order.workspace_required) {
      problems.push_back(
          {.what = system_failure(errno, "cannot enter the workspace " + base_.directory).what(),
           .advice = "create it on the host, set job.workspace, or let job.sync send a snapshot"});
    }
    base_.directory = directory_;
  }
  if (!uses_snapshot_) prepared.other_scripts = find_other_scripts(order.scripts);
  base_.environment[tag_variable] = tag_;
  base_.environment["PWD"] = base_.directory;
  if (!order.setup.empty()) co_await run_setup(order, problems);
  std::vector<protocol::EnvironmentEdit> edits = order.environment;
  workspace_.relocate(edits);
  apply_edits(edits, base_.environment);
  base_.environment[tag_variable] = tag_;
  if (order.has_outputs) base_.environment["DROVER_OUTPUT"] = places_.outputs();
  is_set_up_ = problems.empty();
  std::ranges::move(problems, std::back_inserter(prepared.problems));
}

void Preparation::choose_workspace(protocol::Prepare& order, protocol::Prepared& prepared) {
  if (!is_set_up_) uses_snapshot_ = Workspace::needs_snapshot(order);
  if (uses_snapshot_) prepared.snapshot = places_.snapshot();
  prepared.lacks_snapshot = uses_snapshot_ && !path_exists(prepared.snapshot);
  workspace_ = Workspace(order, prepared.stagings, places_.snapshot(), uses_snapshot_);
  workspace_.relocate(order.programs);
  if (prepared.is_provisional()) order.files.clear();
  for (protocol::RequiredFile& file : order.files) file.path = workspace_.locate(file.path);
  if (!order.dgl_resources) return;
  for (const auto& [path, share] : std::exchange(order.dgl_resources->shared_files, {}))
    order.dgl_resources->shared_files[workspace_.locate(path)] = share;
}

void Preparation::make_outputs(protocol::Prepared& prepared) const {
  try {
    make_directories(places_.outputs().parent_path());
    if (!path_exists(places_.outputs())) make_private_directory(places_.outputs());
  } catch (const Error& error) {
    prepared.problems.push_back(
        {.what = error.what(), .advice = "set cluster.scratch to a directory that has room"});
  }
}

void Preparation::check_storage(const protocol::Prepare& order, protocol::Prepared& prepared) {
  remove_tree(directory_ / protocol::results_directory);  // Left by an earlier attempt.
  const fs::path scratch = places_.scratch();
  for (const protocol::Artifact& artifact : order.artifacts) {
    const protocol::Staging& staging =
        prepared.stagings.emplace_back(find_artifact(artifact, scratch));
    if (staging.is_copy()) copies_.try_emplace(staging.path);
  }
  hold_copies();
  prepared.shares_scratch_with = places_.find_neighbour();
  if (order.has_outputs) make_outputs(prepared);
  if (auto problem = check_room(prepared.stagings, scratch)) prepared.problems.push_back(*problem);
  prepared.scratch_disk = describe_disk(directory_);
  for (const std::string& checkpoint_dir : order.checkpoint_dirs)
    prepared.checkpoint_dirs.push_back(expand_home(checkpoint_dir));
  if (prepared.checkpoint_dirs.empty()) return;
  checkpoint_dir_ = prepared.checkpoint_dirs[0];
  if (auto problem = make_checkpoint_dir(checkpoint_dir_))
    return prepared.problems.push_back(std::move(*problem));
  prepared.checkpoint_disk = describe_disk(checkpoint_dir_);
  // Skipped for a user's command, which may have any number of files there and needs no estimate.
  if (prepared.staging("graph") != nullptr)
    prepared.checkpoint_disk.free += tree_bytes(checkpoint_dir_);
}

Task<protocol::Prepared> Preparation::run(protocol::Prepare order) {
  protocol::Prepared prepared{.directory = directory_, .cores = count_cores()};
  check_storage(order, prepared);
  choose_workspace(order, prepared);
  if (!is_set_up_ && !prepared.lacks_snapshot) co_await set_up(order, prepared);
  const auto add = [&](const std::vector<protocol::Problem>& problems) {
    prepared.problems.insert(prepared.problems.end(), problems.begin(), problems.end());
  };
  // Without its set-up or workspace, a program's absence says nothing new.
  if (!is_set_up_) order.programs.clear();
  add(check_requirements(order, base_.environment, base_.directory));
  if (order.platform) {
    const protocol::HelperResult glibc = co_await helpers_.run(glibc_query(), order.setup_timeout);
    if (auto problem = check_platform(*order.platform, glibc.output)) add({*problem});
  }
  if (order.dgl_resources) {
    add(check_dgl_resources(*order.dgl_resources, ProcFs()));
    prepared.stale_segments = stale_segments(*order.dgl_resources);
  }

  prepared.gpus = count_gpus(base_.environment);
  if (prepared.gpus > 0 && order.restartable)
    co_await gpus_.await_release(base_, order.gpus_used.value_or(prepared.gpus));
  if (!order.gpu_survey.empty() && (prepared.gpus > 0 || order.gpus_required) &&
      !prepared.lacks_runtime()) {
    Spawn request = base_;
    request.argv = order.gpu_survey;
    for (size_t at = 0; at < order.artifacts.size(); ++at) {
      request.argv[0] = prepared.stagings[at].locate(order.artifacts[at], request.argv[0]);
    }
    prepared.gpu_survey = co_await helpers_.run(request, order.setup_timeout);
  }
  co_return prepared;
}

void Preparation::hold_copies() {
  for (auto& [path, lock] : copies_) {
    if (!lock) lock = hold_copy(path);
  }
}

protocol::Start Preparation::relocate(protocol::Start order) const {
  for (protocol::ProcessSpec& process : order.processes) {
    if (process.runtime && !process.handover) continue;  // It is not the user's.
    workspace_.relocate(process.argv);
    workspace_.relocate(process.environment);
  }
  return order;
}

void Preparation::tidy() const {
  rmdir(places_.outputs().c_str());
  rmdir(checkpoint_dir_.c_str());
}

}  // namespace drover::supervisor
