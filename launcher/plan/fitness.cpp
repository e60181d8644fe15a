#include "launcher/plan/fitness.hpp"

#include <bit>

#include "base/format.hpp"
#include "launcher/plan/gpus.hpp"
#include "protocol/footprint.hpp"

namespace drover {
namespace {

/// Under the local transport, all hosts draw on one machine's memory.
Footprint machine_footprint(const Plan& plan, size_t host) {
  Footprint all;
  for (size_t other = 0; other < plan.hosts.size(); ++other) {
    if (other != host && plan.config.access.transport != Transport::local) continue;
    const Footprint one =
        footprint(plan.config.train, plan.graph, plan.hosts[other], plan.config.samplers);
    all.programs += one.programs;
    all.rings += one.rings;
    all.tables += one.tables;
    all.cache += one.cache;
    all.graph += one.graph;
  }
  return all;
}

std::optional<Problem> check_memory(const Plan& plan, size_t host, const HostMemory& memory) {
  const Footprint needed = machine_footprint(plan, host);
  if (needed.required() <= memory.room()) return std::nullopt;
  return Problem{.what = strf("the job needs {} of memory ({} for programs, {} for batch rings, {} "
                              "for tables, {} for the cache), "
                              "and {} is free {}",
                              format_size(needed.required()), format_size(needed.programs),
                              format_size(needed.rings), format_size(needed.tables),
                              format_size(needed.cache), format_size(memory.room()),
                              memory.cgroup_limit
                                  ? "under a cgroup limit of " + format_size(*memory.cgroup_limit)
                                  : "of " + format_size(memory.total)),
                 .advice =
                     "fewer roles.trainers, a smaller graph.cache, train.ring_size or "
                     "train.hidden, or more hosts"};
}

std::optional<Problem> check_descriptors(const Plan& plan, size_t host, uint64_t limit) {
  const HostLayout& layout = plan.hosts[host];
  const int processes = layout.servers.size() + layout.ranks.size() * (1 + plan.config.samplers);
  // The supervisor holds a few for each process, a server one for each client, and a trainer one
  // for each rank and each host.
  const int needed =
      32 + std::max(4 * processes, plan.clients()) + static_cast<int>(plan.hosts.size());
  if (std::cmp_less_equal(needed, limit)) return std::nullopt;
  return Problem{.what = strf("a process may open {} files, and the job needs {}", limit, needed),
                 .advice = "raise the hard limit (ulimit -Hn), as in /etc/security/limits.conf"};
}

}  // namespace

uint64_t automatic_cache_limit(const Plan& plan, size_t host, const HostMemory& memory) {
  const Footprint needed = machine_footprint(plan, host);
  const uint64_t sharing = plan.config.access.transport == Transport::local ? plan.hosts.size() : 1;
  const uint64_t taken = needed.required() - needed.cache + needed.graph +
                         sharing * ranking_bytes * plan.graph.nodes();
  // A power of two, so that a little more or less free memory does not change the result's bits.
  return std::bit_floor((memory.room() - std::min(memory.room(), taken)) / 2 / sharing);
}

std::vector<Problem> check_fitness(const Plan& plan, size_t host, const Prepared& prepared) {
  std::vector<Problem> problems;
  const auto add = [&](std::optional<Problem> problem) {
    if (problem) problems.push_back(std::move(*problem));
  };
  add(check_descriptors(plan, host, prepared.descriptor_limit));
  if (plan.bundled()) {
    if (plan.config.train.on_gpus) add(check_gpus(plan, host, prepared));
    add(check_memory(plan, host, prepared.memory));
  }
  return problems;
}

std::optional<std::string> fitness_warning(const Plan& plan, size_t host,
                                           const Prepared& prepared) {
  if (!plan.bundled()) return std::nullopt;
  const Footprint needed = machine_footprint(plan, host);
  const uint64_t room = prepared.memory.room();
  if (needed.required() > room || needed.required() + needed.graph <= room) return std::nullopt;
  return strf("{} has {} free for {} of graph, which will be read from disk again and again",
              plan.host_name(host), format_size(room - needed.required()),
              format_size(needed.graph));
}

std::string describe_limit(const HostMemory& memory) {
  if (!memory.cgroup_limit) return strf("the host has {} in all", format_size(memory.total));
  return strf("the limit is {} (the host has {} free)", format_size(*memory.cgroup_limit),
              format_size(memory.available));
}

}  // namespace drover
