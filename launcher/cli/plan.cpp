
#include "base/terminal.hpp"
#include "launcher/cli/load_plan.hpp"
#include "launcher/plan/explain.hpp"
#include "protocol/cause.hpp"

namespace drover {

int plan_command(const ClusterFile& file, bool json) {
  const Plan plan = load_plan(file);
  show(1, json ? explain_as_json(plan) : explain(plan));
  return exit_code::succeeded;
}

}  // namespace drover
