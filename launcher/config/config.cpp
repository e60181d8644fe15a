#include "launcher/config/config.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/text.hpp"
#include "launcher/config/train_section.hpp"

namespace drover {
namespace {

using Words = std::vector<std::string>;

const std::map<std::string, Words>& section_keys() {
  static const std::map<std::string, Words> keys = {
      {"job", {"name", "workspace", "output", "restarts", "setup", "checkpoint_dir", "on_exit"}},
      {"cluster",
       {"hosts", "hostfile", "transport", "scratch", "ssh_config", "ssh_user", "ssh_port",
        "accept_new_host_keys", "network"}},
      {"roles", {"servers", "trainers", "samplers", "threads"}},
      {"graph", {"path", "cache"}},
      {"train",
       {"task",
        "decoder",
        "negatives",
        "model",
        "hidden",
        "fanout",
        "batch_size",
        "epochs",
        "eval_every",
        "eval_fanout",
        "lr",
        "weight_decay",
        "dropout",
        "normalize_features",
        "seed",
        "device",
        "precision",
        "checkpoint_every",
        "checkpoint_steps",
        "embedding_dim",
        "embedding_lr",
        "ring_size",
        "gpu_cache",
        "nccl_fallback"}},
      {"command",
       {"run", "protocol", "local_rank_flag", "ip_config", "part_config", "graph_format",
        "server_threads"}},
      {"timeouts", {"rendezvous", "host", "stall", "paused", "stop"}},
  };
  return keys;
}

/// Refuses a key of the table that is right for another section.
void refuse_misplaced(const Value& table, const Words& own) {
  for (const Value& child : table.table()) {
    if (std::ranges::count(own, child.key) > 0 || nearest(child.key, own)) continue;
    for (const auto& [section, keys] : section_keys()) {
      if (std::ranges::count(keys, child.key) == 0) continue;
      fail("{}: unknown key {}; did you mean {}.{}?", child.origin, child.path, section, child.key);
    }
  }
}

/// Comes first, since a misspelt key would otherwise be reported as a missing one.
void check_keys(const Value& root) {
  Words sections{"env"};
  for (const auto& [section, keys] : section_keys()) sections.push_back(section);
  refuse_misplaced(root, sections);
  root.allow_only(sections);
  for (const auto& [name, keys] : section_keys()) {
    if (const Value* section = root.find(name)) {
      refuse_misplaced(*section, keys);
      section->allow_only(keys);
    }
  }
}

/// An array is executed as it is; a string goes to a shell.
Words read_program(const Value& value) {
  if (!value.is<Value::Array>()) {
    if (trim(value.text()).empty()) value.refuse("is empty");
    return {"bash", "--norc", "-o", "pipefail", "-c", value.text()};
  }
  Words argv;
  for (const Value& word : value.children) argv.push_back(word.text());
  if (argv.empty() || argv[0].empty()) value.refuse("names no program");
  return argv;
}

std::string slurm_variable(const Value& transport, const char* name) {
  const auto value = environment_variable(name);
  if (!value) {
    transport.refuse(strf(
        "= \"slurm\" works inside an allocation, under sbatch or salloc; {} is not set", name));
  }
  return *value;
}

class Reader {
 public:
  Reader(Value root, const fs::path& file)
      : root_(std::move(root)), directory_(fs::absolute(file).parent_path()) {
    config_.file = fs::absolute(file).lexically_normal();
    config_.name = file.stem();
  }

  Config read() {
    check_keys(root_);
    read_job(section("job"));
    if (const Value* command = root_.find("command")) {
      read_command(*command);
    } else {
      read_graph(section("graph"));
      read_train(section("train"), config_);
    }
    read_cluster(section("cluster"));
    read_roles(section("roles"));
    read_timeouts(section("timeouts"));
    for (const Value& variable : section("env").table()) read_variable(variable);
    return config_;
  }

 private:
  const Value& section(std::string_view name) const {
    const Value* found = root_.find(name);
    return found != nullptr ? *found : absent_;
  }

  /// Where a key that is missing from the section should have been.
  const std::string& place_of(const Value& table) const {
    return &table == &absent_ || table.overridden() ? root_.origin : table.origin;
  }

  std::string resolve(std::string path) const {
    if (path == "~" || path.starts_with("~/")) {
      path.replace(0, 1, environment_variable("HOME").value_or("~"));
    }
    // Not lexically: ".." after a symbolic link leads elsewhere than it seems to.
    fs::path resolved;
    for (const fs::path& part : directory_ / path) {
      if (part == "..") {
        std::error_code unknown;
        resolved =
            (fs::is_symlink(resolved, unknown) ? fs::weakly_canonical(resolved, unknown) : resolved)
                .parent_path();
      } else if (part != "." && !part.empty()) {
        resolved /= part;
      }
    }
    return resolved;
  }

  std::string path(const Value& value) const {
    if (value.text().empty()) value.refuse("is empty");
    return resolve(value.text());
  }

  void read_job(const Value& job) {
    config_.workspace = resolve(".");
    config_.output = resolve("out");
    if (const Value* value = job.find("name")) config_.name = value->text();
    if (const Value* value = job.find("workspace")) config_.workspace = path(*value);
    if (const Value* value = job.find("output")) config_.output = path(*value);
    if (const Value* value = job.find("setup")) config_.setup = trim(value->text());
    if (const Value* value = job.find("on_exit")) config_.on_exit = read_program(*value);
    if (const Value* value = job.find("restarts");
        value != nullptr && value->count(0, 1'000'000) > 0) {
      refuse_as_unavailable(*value, "only 0 is");
    }
    if (const Value* value = job.find("checkpoint_dir")) {
      refuse_as_unavailable(*value, "leave it out");
    }
  }

  void read_cluster(const Value& cluster) {
    Access& access = config_.access;
    if (const Value* value = cluster.find("transport")) {
      access.transport =
          static_cast<Transport>(value->choice(Words{"ssh", "local", "slurm", "openssh"}));
      if (access.transport == Transport::slurm) {
        access.slurm_job = slurm_variable(*value, "SLURM_JOB_ID");
      }
    }
    read_hosts(cluster);
    for (HostSpec& host : config_.hosts) {
      if (const Value* value = cluster.find("ssh_port"); value != nullptr && !host.port) {
        host.port = value->count(1, 65535);
      }
      if (const Value* value = cluster.find("ssh_user"); value != nullptr && host.user.empty()) {
        host.user = value->text();
      }
    }
    if (const Dgl* dgl = this->dgl();
        dgl != nullptr && dgl->machines.size() != config_.hosts.size()) {
      fail("{}: the job has {}, and {} has {}", place_of(cluster),
           counted(config_.hosts.size(), "host"), dgl->ip_config, dgl->machines.size());
    }
    if (const Value* value = cluster.find("accept_new_host_keys")) {
      access.accept_new_host_keys = value->boolean();
    }
    if (const Value* value = cluster.find("scratch")) {
      // Each host has its own home.
      access.scratch =
          value->text() == "~" || value->text().starts_with("~/") ? value->text() : path(*value);
      if (contains(access.scratch, "\n")) value->refuse("cannot hold a line break");
    }
    if (const Value* value = cluster.find("ssh_config")) {
      access.ssh_config = path(*value);
      if (!path_exists(access.ssh_config)) {
        value->refuse(strf("names {}, which does not exist", access.ssh_config));
      }
    } else if (const auto file = environment_variable("DROVER_SSH_CONFIG")) {
      access.ssh_config = fs::absolute(*file);
    }
    if (const Value* value = cluster.find("network")) {
      config_.network = Subnet::parse(value->text());
      if (!config_.network) value->expected(R"(a subnet, as in "10.1.0.0/16")");
    }
  }

  void read_hosts(const Value& cluster) {
    const Value* hosts = cluster.find("hosts");
    const Value* hostfile = cluster.find("hostfile");
    if (hosts != nullptr && hostfile != nullptr) {
      if (hosts->overridden() == hostfile->overridden()) {
        hostfile->refuse("and cluster.hosts cannot both be given");
      }
      (hosts->overridden() ? hostfile : hosts) = nullptr;
    }
    if (hostfile != nullptr) {
      const std::string file = path(*hostfile);
      if (!path_exists(file)) hostfile->refuse(strf("names {}, which does not exist", file));
      config_.hosts = parse_hostfile(read_text_file(file), file);
      return;
    }
    if (hosts == nullptr && config_.access.transport == Transport::slurm) {
      config_.hosts = parse_hosts(slurm_variable(*cluster.find("transport"), "SLURM_JOB_NODELIST"));
      return;
    }
    if (hosts == nullptr && dgl() != nullptr) {
      for (const Endpoint& machine : dgl()->machines) {
        config_.hosts.push_back({.name = machine.address, .address = machine.address});
      }
      return;
    }
    if (hosts == nullptr) {
      fail("{}: cluster.hosts or cluster.hostfile is needed", place_of(cluster));
    }
    if (hosts->is<Value::Array>()) {
      for (const Value& entry : hosts->children) read_host_entry(entry);
    } else {
      read_host_entry(*hosts);
    }
    if (config_.hosts.empty()) hosts->refuse("names no host");
  }

  void read_host_entry(const Value& entry) {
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
      if (!host_names_.insert(host.name).second) entry.refuse(strf("names {} twice", host.name));
      if (const Value* value = entry.find("trainers")) {
        host.trainers = value->count(1, max_per_host);
      }
      if (const Value* value = entry.find("threads")) host.threads = value->count(1, max_per_host);
      config_.hosts.push_back(std::move(host));
    }
  }

  void read_graph(const Value& graph) {
    const Value* location = graph.find("path");
    if (location == nullptr) {
      fail("{}: graph.path is needed, or a [command] to run", place_of(graph));
    }
    config_.graph = path(*location);
    if (const Value* cache = graph.find("cache");
        cache != nullptr && cache->text() != "auto" && cache->text() != "off") {
      if (!parse_size(cache->text())) cache->expected(R"("auto", "off" or a size, as in "2GiB")");
      config_.notices.emplace_back("graph.cache has no effect: this release keeps no cache");
    }
  }

  void read_command(const Value& command) {
    for (const char* other : {"graph", "train"}) {
      if (const Value* found = root_.find(other)) {
        found->refuse("is for the bundled runtime, and cannot go with [command]");
      }
    }
    const Value* run = command.find("run");
    if (run == nullptr) fail("{}: command.run is needed", place_of(command));
    Command own{.argv = read_program(*run), .shell = !run->is<Value::Array>()};
    if (const Value* value = command.find("local_rank_flag")) {
      own.local_rank_flag = value->boolean();
      if (own.local_rank_flag && own.shell) value->refuse("needs command.run to be an array");
    }
    const Value* protocol = command.find("protocol");
    if (protocol != nullptr && protocol->choice(Words{"torch", "dgl"}) == 1) {
      own.dgl = read_dgl(command);
    }
    for (const char* key : {"ip_config", "part_config", "graph_format", "server_threads"}) {
      if (const Value* value = command.find(key); value != nullptr && !own.dgl) {
        value->refuse("is for protocol = \"dgl\"");
      }
    }
    config_.servers = own.dgl ? 1 : 0;
    config_.samplers = 0;
    config_.command = std::move(own);
  }

  Dgl read_dgl(const Value& command) const {
    const Value* ip_config = command.find("ip_config");
    if (ip_config == nullptr) ip_config = section("cluster").find("hostfile");
    const Value* part_config = command.find("part_config");
    if (ip_config == nullptr || part_config == nullptr) {
      fail("{}: protocol = \"dgl\" needs command.ip_config and command.part_config",
           place_of(command));
    }
    Dgl dgl{.ip_config = path(*ip_config), .part_config = path(*part_config)};
    dgl.machines = read_ip_config(dgl.ip_config);
    dgl.ip_config_hash = hash_file(dgl.ip_config);
    dgl.partition = read_part_config(dgl.part_config);
    if (dgl.partition.parts.size() != dgl.machines.size()) {
      fail("{} has {}, and {} has {}; DGL needs one part for each host", dgl.part_config,
           counted(dgl.partition.parts.size(), "part"), dgl.ip_config,
           counted(dgl.machines.size(), "host"));
    }
    if (const Value* value = command.find("server_threads")) {
      dgl.server_threads = value->count(1, max_per_host);
    }
    if (const Value* value = command.find("graph_format")) {
      dgl.graph_format = value->text();
      for (const std::string_view format : split(dgl.graph_format, ',')) {
        if (trim(format) != "csc" && trim(format) != "csr" && trim(format) != "coo") {
          value->expected("csc, csr or coo, with commas");
        }
      }
    }
    return dgl;
  }

  const Dgl* dgl() const {
    return config_.command && config_.command->dgl ? &*config_.command->dgl : nullptr;
  }

  void read_roles(const Value& roles) {
    if (const Value* value = roles.find("trainers")) {
      config_.trainers = value->count(1, max_per_host);
    }
    if (const Value* value = roles.find("threads")) config_.threads = value->count(1, max_per_host);
    if (config_.command && dgl() == nullptr) {
      for (const char* key : {"servers", "samplers"}) {
        const Value* value = roles.find(key);
        if (value != nullptr && value->count(0, max_per_host) > 0) {
          value->expected("0 under protocol \"torch\"");
        }
      }
      return;
    }
    if (const Value* value = roles.find("servers")) config_.servers = value->count(1, max_per_host);
    if (const Value* value = roles.find("samplers")) {
      config_.samplers = value->count(0, max_per_host);
    }
  }

  void read_timeouts(const Value& table) {
    Timeouts& timeouts = config_.timeouts;
    const auto read_key = [&](const char* key, Timeout& timeout, Duration least) {
      const Value* value = table.find(key);
      if (value == nullptr) return;
      timeout = value->timeout();
      if (timeout && *timeout < least) value->expected("at least " + format_duration(least));
    };
    // Hosts report twice a second, so nothing shorter than two reports can be told from silence.
    read_key("rendezvous", timeouts.rendezvous, 2 * heartbeat_interval);
    read_key("host", timeouts.host, 2 * heartbeat_interval);
    read_key("paused", timeouts.paused, 1ms);
    read_key("stop", timeouts.stop, 0ms);
    const Value* stall = table.find("stall");
    timeouts.learn_stall =
        stall == nullptr || (stall->is<std::string>() && stall->text() == "auto");
    if (!timeouts.learn_stall) read_key("stall", timeouts.stall, 2 * heartbeat_interval);
  }

  void read_variable(const Value& variable) {
    using How = EnvironmentEdit::How;
    if (variable.key.empty() ||
        variable.key.find_first_of(std::string_view("=\0", 2)) != std::string::npos) {
      variable.refuse("is not a name that a variable can have");
    }
    const auto add = [&](const Value& value, How how) {
      const bool whole = value.is<int64_t>() && !value.typed;
      config_.environment.push_back(
          {.name = variable.key,
           .value = whole ? std::to_string(std::get<int64_t>(value.held)) : value.text(),
           .how = how});
    };
    if (!variable.is<Value::Table>()) return add(variable, How::set);
    variable.allow_only(Words{"prepend", "append"});
    for (const Value& edit : variable.children) {
      add(edit, edit.key == "prepend" ? How::prepend : How::append);
    }
  }

  Value root_;
  Value absent_{.held = Value::Table{}};
  fs::path directory_;
  Config config_;
  std::set<std::string> host_names_;
};

}  // namespace

std::string_view name(Transport transport) {
  static constexpr std::array names{"ssh", "local", "slurm", "openssh"};
  return names.at(static_cast<size_t>(transport));
}

Config parse_config(std::string_view text, const fs::path& file,
                    std::span<const std::string> overrides) {
  return Reader(parse_document(text, file, overrides), file).read();
}

Config load_config(const fs::path& file, std::span<const std::string> overrides) {
  return parse_config(read_text_file(file), file, overrides);
}

}  // namespace drover
