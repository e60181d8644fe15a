#include "launcher/plan/fitness.hpp"

#include <bit>

#include "base/format.hpp"
#include "base/text.hpp"
#include "budget/footprint.hpp"
#include "launcher/plan/gpus.hpp"
#include "launcher/plan/orders.hpp"

namespace drover::launcher {
namespace {

/// Under the local transport, all hosts draw on one machine's memory.
bool one_memory(const Plan& plan) {
  return plan.config().access.traits().one_machine;
}

budget::Footprint machine_footprint(const Plan& plan, size_t host) {
  return one_memory(plan) ? total_footprint(plan) : plan.needs(host);
}

std::string describe_room(const HostMemory& memory) {
  return strf("{} is free {}", format_size(memory.room()),
              memory.cgroup_limit ? "under a cgroup limit of " + format_size(*memory.cgroup_limit)
                                  : "of " + format_size(memory.total));
}

/// The memory left for each host's cache, once its parts and everything else are loaded.
uint64_t spare_memory(const Plan& plan, size_t host, const HostMemory& memory) {
  const budget::Footprint needed = machine_footprint(plan, host);
  if (needed.embeddings_on_disk) return 0;
  const uint64_t sharing = one_memory(plan) ? plan.hosts.size() : 1;
  const uint64_t taken = needed.required() - needed.cache + needed.graph +
                         sharing * budget::ranking_bytes * plan.spec->sums.nodes();
  return (memory.room() - std::min(memory.room(), taken)) / sharing;
}

/// Returns a notice if the embeddings go to the disk.
std::optional<std::string> place_embeddings(Plan& plan, size_t host,
                                            const protocol::Prepared& prepared) {
  const budget::Footprint needed = machine_footprint(plan, host);
  const uint64_t rest = needed.required() - (needed.embeddings_on_disk ? 0 : needed.embeddings);
  const uint64_t room = prepared.memory.room();
  // Page tables, and the files on their way to the disk, need memory too.
  const uint64_t margin = needed.embeddings / 64 + 32 * mib;
  if (needed.embeddings == 0 || rest + needed.embeddings + margin <= room) return std::nullopt;
  const uint64_t writers = plan.config().servers * (one_memory(plan) ? plan.hosts.size() : 1);
  plan.hosts[host].disk_backlog = std::max((room - std::min(room, rest)) / 4 / writers, 8 * mib);
  if (rest > room) return std::nullopt;
  return strf(
      "{} keeps {} of embeddings and their state in a file under {}, which is slower: the "
      "rest of the job needs {} of memory, and {}",
      plan.host_name(host), format_size(needed.embeddings), plan.config().access.scratch,
      format_size(rest), describe_room(prepared.memory));
}

/// Returns a notice if the cache that the user asked for does not fit.
std::optional<std::string> shrink_cache(Plan& plan, size_t host, const HostMemory& memory) {
  if (!plan.config().cache_bytes) return std::nullopt;
  const uint64_t wanted = plan.needs(host).cache;
  const budget::Footprint needed = machine_footprint(plan, host);
  const uint64_t sharing = one_memory(plan) ? plan.hosts.size() : 1;
  const uint64_t rest = needed.required() - needed.cache;
  if (wanted <= (memory.room() - std::min(memory.room(), rest)) / sharing) return std::nullopt;
  plan.hosts[host].cache_limit = 0;
  plan.hosts[host].cache_limit = std::bit_floor(std::min(spare_memory(plan, host, memory), wanted));
  return strf(
      "{} has no room for a cache of {}, and keeps {}: the rest of the job needs {} of memory, and "
      "{}",
      plan.host_name(host), format_size(wanted), format_size(plan.needs(host).cache),
      format_size(rest), describe_room(memory));
}

/// The settings that shrink the largest of the needs.
std::string memory_advice(const Plan& plan, const budget::Footprint& needed) {
  if (plan.trainers().is_user_code) return "fewer roles.trainers or roles.samplers, or more memory";
  const bool predicts = plan.config().train.predicts;
  const uint64_t batches =
      needed.rings + needed.batches + (needed.is_step_largest() ? needed.step : 0);
  const uint64_t model = needed.model + (needed.is_step_largest() ? 0 : needed.work);
  const uint64_t most = std::max({batches, model, needed.tables, needed.programs});
  if (most == needed.tables)
    return predicts ? "more hosts; or --only predictions" : "more hosts, or a smaller train.hidden";
  if (most == needed.programs || predicts)
    return "fewer roles.trainers or roles.samplers, or more memory";
  if (most == model) return "a smaller train.hidden, or fewer roles.trainers";
  return plan.config().train.ring_size && needed.rings > batches / 2
             ? "a smaller train.ring_size"
             : "a smaller train.batch_size or train.fanout, or fewer roles.trainers";
}

std::optional<protocol::Problem> check_memory(const Plan& plan, size_t host,
                                              const HostMemory& memory) {
  const budget::Footprint needed = machine_footprint(plan, host);
  if (needed.required() <= memory.room()) return std::nullopt;
  std::vector<std::string> shares;
  const char* work = needed.is_step_largest()            ? "a training step"
                     : needed.saving > needed.evaluation ? "saving or loading the model"
                                                         : "evaluation";
  for (const auto& [bytes, what] : {std::pair(needed.programs, "programs"),
                                    {needed.model, "the model"},
                                    {needed.work, work},
                                    {needed.rings + needed.batches, "batches"},
                                    {needed.tables, "tables"},
                                    {needed.cache, "the cache"}}) {
    if (bytes > 0) shares.push_back(strf("{} for {}", format_size(bytes), what));
  }
  if (needed.embeddings > 0)
    shares.push_back(strf("none for its {} of embeddings", format_size(needed.embeddings)));
  return protocol::Problem{
      .what = strf("the job needs {} of memory ({}), and {}", format_size(needed.required()),
                   listed(shares, SIZE_MAX), describe_room(memory)),
      .advice = memory_advice(plan, needed)};
}

/// On a file system that the hosts may share, each host must find room for all hosts' files.
budget::Footprint disk_footprint(const Plan& plan, size_t host, const protocol::Disk& disk,
                                 const budget::Footprint& total) {
  return one_memory(plan) || disk.kind == protocol::Disk::Kind::network ? total : plan.needs(host);
}

uint64_t scratch_bytes(const Plan& plan, size_t host, const protocol::Prepared& prepared,
                       const budget::Footprint& total) {
  const budget::Footprint needed = disk_footprint(plan, host, prepared.scratch_disk, total);
  uint64_t bytes = needed.best + (needed.embeddings_on_disk ? needed.embeddings : 0);
  for (const protocol::Staging& staging : prepared.stagings) bytes += staging.lacking_bytes;
  return bytes;
}

std::optional<protocol::Problem> check_scratch(const Plan& plan, size_t host,
                                               const protocol::Prepared& prepared,
                                               const budget::Footprint& total) {
  const protocol::Disk& disk = prepared.scratch_disk;
  const budget::Footprint needed = machine_footprint(plan, host);
  if (needed.embeddings == 0) return std::nullopt;
  const std::string advice =
      "set cluster.scratch to a local disk that has room; or more hosts, a smaller "
      "train.embedding_dim, or train.embedding_optimizer = \"adagrad\"";
  const std::string unfit = strf("{} of embeddings and their state do not fit in memory, where {}",
                                 format_size(needed.embeddings), describe_room(prepared.memory));
  if (needed.embeddings_on_disk && disk.kind != protocol::Disk::Kind::local) {
    return protocol::Problem{
        .what = strf("{}, and {} is not on a local disk", unfit, plan.config().access.scratch),
        .advice = advice};
  }
  const uint64_t bytes = scratch_bytes(plan, host, prepared, total);
  if (bytes <= disk.free) return std::nullopt;
  return protocol::Problem{
      .what = strf("{} {} in {}, which has {} free",
                   needed.embeddings_on_disk ? unfit + ", and on disk the job needs"
                                             : "the best model's embeddings need",
                   format_size(bytes), plan.config().access.scratch, format_size(disk.free)),
      .advice = advice};
}

std::optional<protocol::Problem> check_checkpoint_disk(const Plan& plan, size_t host,
                                                       const protocol::Prepared& prepared,
                                                       const budget::Footprint& total) {
  const protocol::Disk& disk = prepared.checkpoint_disk;
  // The last two checkpoints, and the one that is being written.
  const uint64_t bytes = 3 * disk_footprint(plan, host, disk, total).checkpoint;
  const uint64_t taken =
      disk.device == prepared.scratch_disk.device ? scratch_bytes(plan, host, prepared, total) : 0;
  const uint64_t free = disk.free - std::min(disk.free, taken);
  if (bytes <= free) return std::nullopt;
  return protocol::Problem{
      .what = strf("three checkpoints need {} in {}, which has {} free for them",
                   format_size(bytes), plan.spec->lineage.root, format_size(free)),
      .advice =
          "set job.checkpoint_dir to a larger disk, make room with `drover clean`, "
          "or train.checkpoint_every = \"off\""};
}

std::optional<protocol::Problem> check_descriptors(const Plan& plan, size_t host, uint64_t limit) {
  const protocol::HostLayout& layout = plan.hosts[host];
  const int processes = layout.servers.size() + layout.ranks.size() * (1 + plan.samplers);
  // The supervisor holds a few descriptors for each process, a server one for each client, and a
  // trainer one for each rank and each host.
  const int needed =
      32 + std::max(4 * processes, plan.clients()) + static_cast<int>(plan.hosts.size());
  if (std::cmp_less_equal(needed, limit)) return std::nullopt;
  return protocol::Problem{
      .what = strf("a process may open {} files, and the job needs {}", limit, needed),
      .advice = "raise the hard limit (ulimit -Hn), as in /etc/security/limits.conf"};
}

}  // namespace

budget::Footprint total_footprint(const Plan& plan) {
  budget::Footprint all;
  for (size_t host = 0; host < plan.hosts.size(); ++host) {
    all += plan.needs(host);
  }
  return all;
}

uint64_t automatic_cache_limit(const Plan& plan, size_t host, const HostMemory& memory) {
  // A power of two, so that a little more or less free memory does not change the result's bits.
  // The needs of the user's code are not known, so most is left to that.
  return std::bit_floor(spare_memory(plan, host, memory) / (plan.trainers().is_user_code ? 4 : 2));
}

std::vector<std::string> fit_to_host(Plan& plan, size_t host, const protocol::Prepared& prepared,
                                     const Choice* kept) {
  const Config& config = plan.config();
  protocol::HostLayout& layout = plan.hosts[host];

  const bool threads_set = config.threads || plan.machines[host].threads;
  layout.threads = kept != nullptr && !threads_set
                       ? kept->threads
                       : threads_per_trainer(plan, host, prepared.cores);
  std::vector<std::string> notices;
  if (!plan.workload().has_graph()) return notices;
  if (auto notice = shrink_cache(plan, host, prepared.memory))
    notices.push_back(std::move(*notice));
  if (auto notice = place_embeddings(plan, host, prepared)) notices.push_back(std::move(*notice));
  if (config.cache_bytes) return notices;

  layout.cache_limit = automatic_cache_limit(plan, host, prepared.memory);
  if (kept == nullptr) return notices;
  if (budget::CacheLayout(plan.spec->graph, plan.spec->sums, layout.parts, kept->cache_limit)
          .bytes <= spare_memory(plan, host, prepared.memory)) {
    layout.cache_limit = kept->cache_limit;
  } else {
    notices.push_back(
        strf("{} has no room for the cache that it had before, so the result's last "
             "bits may change",
             plan.host_name(host)));
  }
  return notices;
}

std::vector<protocol::Problem> check_fitness(const Plan& plan, size_t host,
                                             const protocol::Prepared& prepared,
                                             const budget::Footprint& total) {
  std::vector<protocol::Problem> problems;
  const auto add = [&](std::optional<protocol::Problem> problem) {
    if (problem) problems.push_back(std::move(*problem));
  };
  add(check_descriptors(plan, host, prepared.descriptor_limit));
  if (plan.workload().has_graph()) {
    if (plan.on_gpus() && plan.workload().has_builtin_trainer())
      add(check_gpus(plan, host, prepared));
    add(check_memory(plan, host, prepared.memory));
    add(check_scratch(plan, host, prepared, total));
    add(check_checkpoint_disk(plan, host, prepared, total));
  }
  return problems;
}

HostResources resources_of(const protocol::Prepared& prepared) {
  return {.gpus = gpus_of(prepared), .cores = prepared.cores, .memory = prepared.memory.room()};
}

bool would_fit(const std::shared_ptr<const JobSpec>& spec, std::vector<HostSpec> machines,
               std::span<const protocol::Prepared> hosts) {
  std::vector<HostResources> resources(hosts.size());
  std::ranges::transform(hosts, resources.begin(), resources_of);
  Plan plan = place(spec, std::move(machines), resources);
  for (size_t host = 0; host < hosts.size(); ++host) fit_to_host(plan, host, hosts[host], nullptr);
  const budget::Footprint total = total_footprint(plan);
  for (size_t host = 0; host < hosts.size(); ++host) {
    if (hosts[host].memory.total > 0 && !check_fitness(plan, host, hosts[host], total).empty())
      return false;
  }
  return true;
}

std::optional<std::string> fitness_warning(const Plan& plan, size_t host,
                                           const protocol::Prepared& prepared) {
  if (!plan.workload().has_graph()) return std::nullopt;
  const budget::Footprint needed = machine_footprint(plan, host);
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

}  // namespace drover::launcher
