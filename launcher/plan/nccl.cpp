#include "launcher/plan/nccl.hpp"

#include "base/format.hpp"
#include "base/text.hpp"
#include "launcher/plan/orders.hpp"

namespace drover::launcher {

std::string NcclRung::text() const {
  std::vector<std::string> settings;
  settings.reserve(variables.size());
  for (const auto& [name, value] : variables) settings.push_back(strf("{}={}", name, value));
  return settings.empty() ? "the same settings" : listed(settings);
}

std::vector<NcclRung> nccl_ladder(const Plan& plan) {
  constexpr std::pair sockets("NCCL_NET", "Socket");
  constexpr std::pair no_nvls("NCCL_NVLS_ENABLE", "0");
  constexpr std::pair no_p2p("NCCL_P2P_DISABLE", "1");
  std::vector<NcclRung> ladder = {
      {},
      {},
      {{{"NCCL_IB_DISABLE", "1"}}, "the InfiniBand or RoCE links"},
      {{sockets}, "NCCL's network plugin and its links, such as EFA,"},
      {{no_nvls}, "the NVSwitches and their Fabric Manager"},
      {{no_p2p}, "the PCIe settings (ACS and the IOMMU)"},
      {{sockets, no_nvls, no_p2p}, "the links between the GPUs, and those between the hosts,"}};
  if (on_one_machine(plan)) ladder.erase(ladder.begin() + 2, ladder.begin() + 4);
  return ladder;
}

std::vector<std::string> nccl_warnings(const Plan& plan, size_t host,
                                       const protocol::Prepared& prepared) {
  std::vector<std::string> warnings;
  if (!plan.on_gpus() || plan.ranks() == 1) return warnings;
  const int ranks = on_one_machine(plan) ? plan.ranks() : plan.hosts[host].ranks.size();
  const uint64_t shared = 34 * mib * ranks;
  if (const uint64_t free = prepared.memory.shm_size - prepared.memory.shm_used; free < shared) {
    warnings.push_back(
        strf("{} has {} free in /dev/shm, and NCCL may need {}; in a container, raise --shm-size",
             plan.host_name(host), format_size(free), format_size(shared)));
  }
  // An RDMA adapter reaches only memory that is locked.
  if (prepared.has_rdma && !on_one_machine(plan) && prepared.lock_limit < gib) {
    warnings.push_back(
        strf("{} lets a process lock {} of memory, which may be too little for NCCL's RDMA; set "
             "memlock to unlimited in /etc/security/limits.conf",
             plan.host_name(host), format_size(prepared.lock_limit)));
  }
  return warnings;
}

}  // namespace drover::launcher
