
#include "base/exit_code.hpp"
#include "base/terminal.hpp"
#include "launcher/cli/load_spec.hpp"
#include "launcher/plan/explain.hpp"

namespace drover::launcher {

int plan_command(const ClusterFile& file, bool json) {
  const Plan plan = make_plan(load_spec(open_cluster_file(file)));
  show(1, json ? explain_as_json(plan) : explain(plan));
  return exit_code::succeeded;
}

}  // namespace drover::launcher
