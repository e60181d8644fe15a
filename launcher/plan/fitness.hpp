#pragma once

#include "budget/footprint.hpp"
#include "launcher/plan/plan.hpp"

namespace drover::launcher {

/// Makes the choices that depend on the host: its threads, where its embeddings lie, and its cache.
/// `kept` has an earlier attempt's choices, if there was one. Returns what the user should know.
std::vector<std::string> fit_to_host(Plan& plan, size_t host, const protocol::Prepared& prepared,
                                     const Choice* kept = nullptr);

/// For graph.cache = "auto": at most half of what is left once the job and the host's parts are in
/// memory. The other half is left to the page cache and to others.
uint64_t automatic_cache_limit(const Plan& plan, size_t host, const HostMemory& memory);

/// The footprint of all hosts together, which a shared disk must hold.
budget::Footprint total_footprint(const Plan& plan);

/// Why the host cannot run its share of the plan: devices, memory, disks, descriptors.
std::vector<protocol::Problem> check_fitness(const Plan& plan, size_t host,
                                             const protocol::Prepared& prepared,
                                             const budget::Footprint& total);
/// Why the host would run its share badly, if it would.
std::optional<std::string> fitness_warning(const Plan& plan, size_t host,
                                           const protocol::Prepared& prepared);

/// "the limit is 16 GiB (the host has 180 GiB free)".
std::string describe_limit(const HostMemory& memory);

HostResources resources_of(const protocol::Prepared& prepared);
/// Whether the job would fit on these machines, going by those that have reported.
bool would_fit(const std::shared_ptr<const JobSpec>& spec, std::vector<HostSpec> machines,
               std::span<const protocol::Prepared> hosts);

}  // namespace drover::launcher
