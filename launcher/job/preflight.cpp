#include "launcher/job/preflight.hpp"

#include <algorithm>

#include "base/format.hpp"
#include "base/text.hpp"
#include "launcher/plan/fitness.hpp"
#include "launcher/plan/gpus.hpp"
#include "launcher/plan/nccl.hpp"

namespace drover::launcher {

Preflight::Preflight(Plan draft, Identity identity, bool placed, std::vector<Choice> choices)
    : plan_(std::move(draft)),
      identity_(std::move(identity)),
      placed_(placed),
      choices_(std::move(choices)),
      sites_(plan_.hosts.size()) {}

std::optional<protocol::Probe> Preflight::note(size_t host, const protocol::Prepared& prepared) {
  if (answered_.contains(host)) return std::nullopt;
  sites_[host].prepared = prepared;
  prepared_.insert(host);
  return answered(host);
}

std::optional<protocol::Probe> Preflight::note(const Obstacle& obstacle) {
  problems_.emplace_back(obstacle);
  return answered(obstacle.host);
}

std::optional<protocol::Probe> Preflight::answered(size_t host) {
  answered_.insert(host);
  if (answered_.size() < sites_.size()) return std::nullopt;
  std::vector<HostResources> resources(sites_.size());
  std::ranges::transform(sites_, resources.begin(), resources_of, &Site::prepared);
  if (!placed_) plan_ = place(plan_.spec, plan_.machines, resources);
  for (protocol::HostLayout& layout : plan_.hosts) {
    layout.cache_limit = plan_.config().cache_bytes.value_or(0);
    layout.parts_fit = true;
    layout.disk_backlog.reset();
  }
  for (const size_t ready : prepared_) {
    const Choice* kept = choices_.size() == sites_.size() ? &choices_[ready] : nullptr;
    std::ranges::move(fit_to_host(plan_, ready, sites_[ready].prepared, kept),
                      std::back_inserter(warnings_));
  }
  const budget::Footprint total = total_footprint(plan_);
  for (const size_t ready : prepared_) examine(ready, total);
  return next_round();
}

std::vector<std::string> Preflight::script_warnings() const {
  std::vector<std::string> texts;
  std::map<std::vector<std::string>, std::vector<size_t>> hosts_by_scripts;
  for (const size_t host : prepared_) {
    if (const auto& scripts = sites_[host].prepared.other_scripts; !scripts.empty())
      hosts_by_scripts[scripts].push_back(host);
  }
  texts.reserve(hosts_by_scripts.size());
  for (const auto& [scripts, hosts] : hosts_by_scripts) {
    texts.push_back(strf(
        "the workspace on {} is its own, and lacks the launch machine's version of {}; job.sync = "
        "true runs the launch machine's files",
        plan_.host_names(hosts), listed(scripts)));
  }
  return texts;
}

void Preflight::examine(size_t host, const budget::Footprint& total) {
  const protocol::Prepared& prepared = sites_[host].prepared;
  for (const auto& found : {prepared.problems, check_fitness(plan_, host, prepared, total)}) {
    for (const protocol::Problem& problem : found) {
      problems_.emplace_back(Obstacle{.host = host, .problem = problem});
    }
  }
  if (auto warning = fitness_warning(plan_, host, prepared)) {
    warnings_.push_back(std::move(*warning));
    plan_.hosts[host].parts_fit = false;
  }

  std::ranges::move(nccl_warnings(plan_, host, prepared), std::back_inserter(warnings_));

  if (!prepared.stale_segments.empty()) {
    warnings_.push_back(
        strf("{} has stale files of DGL's in /dev/shm, which are left as they are: {}",
             plan_.host_name(host), listed(prepared.stale_segments, 3)));
  }

  std::optional<Subnet> network = plan_.config().network;
  if (auto problem = plan_.workload().check_address(host, prepared)) {
    problems_.emplace_back(Obstacle{.host = host, .problem = std::move(*problem)});
    return;
  }
  if (const auto address = plan_.workload().fixed_address(host); address && !network)
    network = Subnet::parse(*address + "/32");
  auto candidates = AddressSearch::candidates(sites_, host, network);
  if (on_one_machine(plan_) && !network)
    candidates = {{.interface = {.name = "lo", .address = "127.0.0.1"}}};
  if (candidates.empty()) {
    std::vector<std::string> addresses(prepared.interfaces.size());
    std::ranges::transform(prepared.interfaces, addresses.begin(), &protocol::Interface::address);
    problems_.emplace_back(Obstacle{
        .host = host,
        .problem = {.what = strf("no address {}; it has {}",
                                 network ? "in " + network->text() : "that others could use",
                                 listed(addresses)),
                    .advice = "set cluster.network to a subnet that all hosts are on"}});
  } else if (on_one_machine(plan_)) {
    sites_[host].data = candidates[0].interface;
  } else {
    probers_.insert(host);
    search_.add(host, std::move(candidates),
                {.host = host,
                 .port = prepared.probe_port,
                 .token = probe_token(identity_, plan_.machines[host])});
  }
}

std::optional<protocol::Probe> Preflight::note(size_t host, const protocol::Probed& probed) {
  if (!search_.awaits(host)) return std::nullopt;
  search_.note(host, probed);
  sites_[host].seen_as.insert(probed.seen_as.begin(), probed.seen_as.end());
  return search_.round_complete() ? next_round() : std::nullopt;
}

std::optional<protocol::Probe> Preflight::next_round() {
  if (auto probe = search_.begin_round()) return probe;
  for (const size_t host : probers_)
    sites_[host].data = search_.chosen(host).value_or(protocol::Interface{});
  for (const BrokenPath& path : search_.broken_paths()) problems_.emplace_back(path);
  if (problems_.empty() && !on_one_machine(plan_)) check_exposure();
  done_ = true;
  return std::nullopt;
}

void Preflight::check_exposure() {
  const std::optional<Subnet>& network = plan_.config().network;
  if (const auto faster =
          network || plan_.workload().fixed_address(0) ? std::nullopt : find_faster_link(sites_)) {
    warnings_.push_back(
        strf("data goes over the private {}, though the public {} is faster; cluster.network = "
             "\"{}/{}\" "
             "chooses that",
             sites_[0].data.name, faster->name, faster->address, faster->prefix_bits));
  }
  const bool is_builtin = plan_.workload().has_builtin_trainer();
  const auto exposure = find_exposure(sites_, !is_builtin || plan_.on_gpus(), network);
  if (!exposure) return;
  const auto& [host, address] = *exposure;
  const protocol::Interface& data = sites_[host].data;
  const std::string what = strf(
      "{} would cross a public network unencrypted: {}",
      plan_.workload().has_graph() ? "the model's gradients" : "what the command sends",
      address == data.address
          ? strf("the hosts reach one another only over addresses such as {}, which are not on one "
                 "subnet",
                 address)
          : strf("Gloo and NCCL take the first address of {}, which is {}", data.name, address));
  const std::string advice = strf(
      "give the hosts an interface on a private network, as with WireGuard; or allow this one with "
      "cluster.network = \"{}\", or a narrower subnet",
      contains(address, ":") ? "::/0" : "0.0.0.0/0");
  if (is_builtin) {
    problems_.emplace_back(Obstacle{.host = host, .problem = {what, advice}});
  } else {
    warnings_.push_back(strf("{}; {}", what, advice));
  }
}

}  // namespace drover::launcher
