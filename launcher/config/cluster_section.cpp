#include <algorithm>

#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "launcher/config/sections.hpp"

namespace drover::launcher {
namespace {

using Words = std::vector<std::string>;

std::string slurm_variable(const Value& transport, const char* name) {
  const auto value = environment_variable(name);
  if (!value) {
    transport.refuse(strf(
        "= \"slurm\" works inside an allocation, under sbatch or salloc; {} is not set", name));
  }
  return *value;
}

void read_host_entry(const Value& entry, Config& config) {
  const Value* address = &entry;
  if (entry.is<Value::Table>()) {
    entry.allow_only(Words{"address", "trainers", "threads"});
    address = entry.find("address");
    if (address == nullptr) entry.refuse("has an entry without an address");
  }
  const std::string pattern = address->text();
  std::vector<HostSpec> hosts;
  try {
    hosts = parse_hosts(pattern);
  } catch (const Error& error) {
    throw error.within(address->origin);
  }
  for (HostSpec& host : hosts) {
    if (std::ranges::count(config.hosts, host.name, &HostSpec::name) > 0) {
      entry.refuse(strf("names {} twice", host.name));
    }
    if (const Value* value = entry.find("trainers")) {
      host.trainers = value->count(1, max_per_host);
    }
    if (const Value* value = entry.find("threads")) host.threads = value->count(1, max_per_host);
    config.hosts.push_back(std::move(host));
  }
}

void read_hosts(const ConfigFile& source, const Value& cluster, Config& config) {
  const Value* hosts = cluster.find("hosts");
  const Value* hostfile = cluster.find("hostfile");
  if (hosts != nullptr && hostfile != nullptr) {
    if (hosts->overridden() == hostfile->overridden()) {
      hostfile->refuse("and cluster.hosts cannot both be given");
    }
    (hosts->overridden() ? hostfile : hosts) = nullptr;
  }
  if (hostfile != nullptr) {
    const std::string file = source.path(*hostfile);
    if (!path_exists(file)) hostfile->refuse(strf("names {}, which does not exist", file));
    config.hosts = parse_hostfile(read_text_file(file), file);
    // MPICH and Slurm write process counts as HOST:N, which parses as a port.
    const auto counts = [](const HostSpec& host) {
      return host.port && host.port != 22 && host.port <= 256 && !host.trainers;
    };
    if (const auto host = std::ranges::find_if(config.hosts, counts); host != config.hosts.end()) {
      config.notices.push_back(strf(
          "{0}: in {1}, {2} is taken for SSH's port; for {2} trainers, write \"{3} slots={2}\"",
          file, in_quotes(host->name), host->port.value_or(0), host->address));
    }
    return;
  }
  if (hosts == nullptr && config.access.transport == Transport::slurm) {
    config.hosts = parse_hosts(slurm_variable(*cluster.find("transport"), "SLURM_JOB_NODELIST"));
    return;
  }
  if (hosts == nullptr && dgl_of(config) != nullptr) {
    for (const protocol::Endpoint& machine : dgl_of(config)->machines) {
      config.hosts.push_back({.name = machine.address, .address = machine.address});
    }
    return;
  }
  if (hosts == nullptr) {
    fail("{}: cluster.hosts or cluster.hostfile is needed", source.place_of(cluster));
  }
  if (hosts->is<Value::Array>()) {
    for (const Value& entry : hosts->children) read_host_entry(entry, config);
  } else {
    read_host_entry(*hosts, config);
  }
  if (config.hosts.empty()) hosts->refuse("names no host");
}

void read_spares(const Value& spares, Config& config) {
  if (dgl_of(config) != nullptr) {
    spares.refuse("cannot stand in under protocol \"dgl\", whose ip_config names the hosts");
  }
  for (const Value& entry :
       spares.is<Value::Array>() ? std::span(spares.children) : std::span(&spares, 1)) {
    if (entry.is<Value::Table>()) {
      entry.expected("a host's name: a spare takes the trainers of the host that it replaces");
    }
    read_host_entry(entry, config);
  }
  if (config.restarts == 0) {
    config.notices.emplace_back("cluster.spares has no effect while job.restarts is 0");
  } else if (config.access.traits().scheduled) {
    // Slurm neither shows this option of a job nor lets it be changed.
    config.notices.emplace_back(
        "cluster.spares needs an allocation made with --no-kill; without that, Slurm ends all of "
        "it when one node fails");
  }
}

void read_min_hosts(const Value& value, Config& config) {
  if (dgl_of(config) != nullptr)
    value.refuse("cannot go with protocol \"dgl\", which needs a host for each part");
  config.min_hosts = value.count(1, static_cast<int>(config.hosts.size()));
  if (config.restarts == 0)
    config.notices.emplace_back("cluster.min_hosts has no effect while job.restarts is 0");
}

void complete_login(const Value& cluster, HostSpec& host) {
  if (const Value* value = cluster.find("ssh_port"); value != nullptr && !host.port) {
    host.port = value->count(1, 65535);
  }
  if (const Value* value = cluster.find("ssh_user"); value != nullptr && host.user.empty()) {
    host.user = value->text();
  }
}

}  // namespace

Access read_access(const ConfigFile& source) {
  const Value& cluster = source.section("cluster");
  Access access;
  if (const Value* value = cluster.find("transport")) {
    access.transport =
        static_cast<Transport>(value->choice(Words{"ssh", "local", "slurm", "openssh"}));
  }
  if (const Value* value = cluster.find("accept_new_host_keys")) {
    access.accept_new_host_keys = value->boolean();
  }
  if (const Value* value = cluster.find("scratch")) {
    access.scratch = source.path_on_hosts(*value);
  }
  if (const Value* value = cluster.find("prefix")) {
    if (value->text().starts_with('~')) value->expected("a path that is the same on all hosts");
    access.prefix = source.path_on_hosts(*value);
  }
  if (const Value* value = cluster.find("ssh_config")) {
    access.ssh_config = source.path(*value);
    if (!path_exists(access.ssh_config)) {
      value->refuse(strf("names {}, which does not exist", access.ssh_config));
    }
  } else if (const auto file = environment_variable("DROVER_SSH_CONFIG")) {
    access.ssh_config = fs::absolute(*file);
  }
  return access;
}

std::optional<HostSpec> read_coordinator(const ConfigFile& source) {
  const Value& cluster = source.section("cluster");
  const Value* value = cluster.find("coordinator");
  if (value == nullptr || value->text().empty()) return std::nullopt;
  Config named;
  read_host_entry(*value, named);
  if (named.hosts.size() != 1) value->expected("one host");
  complete_login(cluster, named.hosts[0]);
  return named.hosts[0];
}

void read_cluster(const ConfigFile& source, Config& config) {
  const Value& cluster = source.section("cluster");
  config.access = read_access(source);
  if (config.access.transport == Transport::slurm)
    config.access.slurm_job = slurm_variable(*cluster.find("transport"), "SLURM_JOB_ID");
  read_hosts(source, cluster, config);
  const Value* spares = cluster.find("spares");
  if (spares != nullptr && cluster.find("hosts") == nullptr &&
      cluster.find("hostfile") == nullptr) {
    // An allocation's nodes include its spares.
    Config held_back;
    read_spares(*spares, held_back);
    std::erase_if(config.hosts, [&](const HostSpec& host) {
      return std::ranges::count(held_back.hosts, host.name, &HostSpec::name) > 0;
    });
    if (config.hosts.empty()) spares->refuse("leaves no host to begin with");
  }
  const auto working = std::ssize(config.hosts);
  if (spares != nullptr) read_spares(*spares, config);
  for (HostSpec& host : config.hosts) {
    host.number = &host - config.hosts.data();
    complete_login(cluster, host);
  }
  config.spares.assign(config.hosts.begin() + working, config.hosts.end());
  config.hosts.resize(working);
  if (const Dgl* dgl = dgl_of(config);
      dgl != nullptr && dgl->machines.size() != config.hosts.size()) {
    fail("{}: the job has {}, and {} has {}", source.place_of(cluster),
         counted(config.hosts.size(), "host"), dgl->ip_config, dgl->machines.size());
  }
  if (const Value* value = cluster.find("min_hosts")) read_min_hosts(*value, config);
  config.coordinator = read_coordinator(source);
  if (const Value* value = cluster.find("encryption")) {
    if (!value->is<std::string>() || (value->text() != "tls" && value->text() != "off"))
      value->expected(R"("tls" or "off")");
    config.encrypted = value->text() == "tls";
  }
  if (const Value* value = cluster.find("network")) {
    config.network = Subnet::parse(value->text());
    if (!config.network) value->expected(R"(a subnet, as in "10.1.0.0/16")");
  }
}

}  // namespace drover::launcher
