#include "base/terminal.hpp"
#include "launcher/cli/load_spec.hpp"
#include "launcher/coordinator/handover.hpp"

namespace drover::launcher {

int check_command(const ClusterFile& file, bool json) {
  const OpenedFile opened = open_cluster_file(file);
  JobSpec spec = load_spec(opened);
  pack_job(spec);
  const CheckReport report = opened.coordinator ? check_on(*opened.coordinator, spec, json)
                                                : run_check(std::move(spec), json);
  show(1, report.text);
  return report.exit_code;
}

}  // namespace drover::launcher
