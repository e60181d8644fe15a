#include "supervisor/service/preparation.hpp"

#include <unistd.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "supervisor/host/graph_copy.hpp"
#include "supervisor/host/survey.hpp"
#include "supervisor/host/tenancy.hpp"
#include "supervisor/process/environment.hpp"
#include "supervisor/process/ledger.hpp"

namespace drover {
namespace {

Task<> run_setup(Errands& errands, const Prepare& order, Preparation& preparation) {
  const Fd left_behind = make_memfd("drover-setup-environment");
  Spawn request = preparation.base;
  // The set-up comes in a variable, so that a script that it sources sees no arguments. Afterwards
  // this program writes out the environment that it left, to a descriptor that it could not touch.
  request.environment["DROVER_SETUP"] = order.setup;
  request.environment["DROVER_SUPERVISOR"] = strf("/proc/{}/exe", getpid());
  request.argv = {"bash", "--norc", "-c",
                  R"({ eval "$DROVER_SETUP"; } 3>&- && exec "$DROVER_SUPERVISOR" environment >&3)",
                  "job.setup"};
  const auto [status, output] =
      co_await errands.run(request, order.setup_timeout, left_behind.get());

  Environment left = parse_environment(read_back(left_behind, 16 * mib));
  if (status && status->success() && !left.empty()) {
    left.erase("DROVER_SETUP");
    left.erase("DROVER_SUPERVISOR");
    left["PWD"] = preparation.base.directory;
    preparation.base.environment = std::move(left);
    co_return;
  }
  std::string what = status ? "job.setup " + status->describe()
                            : "job.setup did not finish within timeouts.rendezvous";
  if (status && status->success()) what += " before its environment could be read";
  if (const auto printed = lines(trim(output)); !printed.empty()) {
    what += strf(": {}", printed.back().substr(0, 500));
  }
  preparation.problems.push_back(
      {.what = what, .advice = "run the set-up by hand in bash on that host"});
}

}  // namespace

Task<Preparation> prepare_host(Errands& errands, Prepare order, fs::path job_directory,
                               std::string tag) {
  Preparation preparation{.base = {.directory = order.workspace}};
  Spawn& base = preparation.base;
  if (access((order.workspace + "/.").c_str(), X_OK) != 0) {
    if (order.workspace_required) {
      preparation.problems.push_back(
          {.what = system_failure(errno, "cannot enter the workspace " + order.workspace).what(),
           .advice = "create it on the host, or set job.workspace"});
    }
    base.directory = job_directory;
  }
  base.environment[tag_variable] = tag;
  base.environment["PWD"] = base.directory;
  if (!order.setup.empty()) co_await run_setup(errands, order, preparation);
  apply_edits(order.environment, base.environment);
  base.environment[tag_variable] = tag;

  // Without its set-up or workspace, a program's absence says nothing new.
  if (!preparation.problems.empty()) order.programs.clear();
  for (Problem& problem : check_requirements(order, base.environment, base.directory)) {
    preparation.problems.push_back(std::move(problem));
  }

  if (order.graph) {
    const fs::path scratch = job_directory.parent_path().parent_path();
    preparation.graph = find_graph(*order.graph, scratch, preparation.problems);
  }
  if (order.tenancy) {
    for (Problem& problem : check_tenancy(*order.tenancy, ProcFs())) {
      preparation.problems.push_back(std::move(problem));
    }
    preparation.stale_segments = stale_segments(*order.tenancy);
  }

  preparation.gpus = count_gpus(base.environment);
  if (!order.gpu_survey.empty() && (preparation.gpus > 0 || order.gpus_required)) {
    Spawn request = base;
    request.argv = order.gpu_survey;
    preparation.gpu_survey = co_await errands.run(request, order.setup_timeout);
  }
  co_return preparation;
}

}  // namespace drover
