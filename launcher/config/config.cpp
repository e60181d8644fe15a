#include "launcher/config/config.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "catalog/settings.hpp"
#include "launcher/config/sections.hpp"

namespace drover::launcher {
namespace {

using Words = std::vector<std::string>;

Words train_keys() {
  Words keys;
  for (const catalog::Setting& setting : catalog::settings()) keys.emplace_back(setting.key);
  return keys;
}

/// Refuses a key that belongs in another section.
void refuse_misplaced(const Value& table, const Words& own) {
  for (const Value& child : table.table()) {
    if (std::ranges::count(own, child.key) > 0 || nearest(child.key, own)) continue;
    for (const auto& [section, keys] : section_keys()) {
      if (std::ranges::count(keys, child.key) == 0) continue;
      fail("{}: unknown key {}; did you mean {}.{}?", child.origin, child.path, section, child.key);
    }
  }
}

/// Runs first, since a misspelt key would otherwise be reported as a missing one.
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

class Reader {
 public:
  Reader(Value root, const fs::path& file)
      : source_{.root = std::move(root), .directory = fs::absolute(file).parent_path()} {
    config_.file = fs::absolute(file).lexically_normal();
    config_.name = file.stem();
  }

  Config read() {
    check_keys(source_.root);
    read_job(source_.section("job"));
    if (source_.root.find("command") != nullptr) {
      read_command(source_, config_);
      if (config_.train.is_command) read_graph(source_.section("graph"));
    } else {
      read_graph(source_.section("graph"));
      read_train(source_.section("train"));
    }
    read_cluster(source_, config_);
    read_checkpoint_dir();
    read_roles(source_.section("roles"));
    read_timeouts(source_.section("timeouts"));
    for (const Value& variable : source_.section("env").table()) read_variable(variable);
    return config_;
  }

 private:
  void read_job(const Value& job) {
    config_.workspace = source_.resolve(".");
    config_.output = source_.resolve("out");
    if (const Value* value = job.find("name")) config_.name = value->text();
    if (const Value* value = job.find("workspace")) config_.workspace = source_.path(*value);
    if (const Value* value = job.find("sync")) read_sync(*value);
    if (const Value* value = job.find("output")) config_.output = source_.path(*value);
    if (const Value* value = job.find("setup")) config_.setup = trim(value->text());
    if (const Value* value = job.find("on_exit")) config_.on_exit = read_program(*value);
    if (const Value* value = job.find("restarts")) config_.restarts = value->count(0, 1'000'000);
  }

  void read_sync(const Value& value) {
    if (value.is<bool>()) {
      config_.sync = value.boolean() ? protocol::Sync::all : protocol::Sync::none;
    } else if (!value.is<std::string>() || value.text() != "auto") {
      value.expected(R"("auto", true or false)");
    }
  }

  void read_checkpoint_dir() {
    if (const Value* value = source_.section("job").find("checkpoint_dir")) {
      config_.checkpoint_dir = source_.path_on_hosts(*value);
      keep_apart(*value);
    } else if (source_.section("cluster").find("scratch") != nullptr) {
      config_.checkpoint_dir = config_.access.scratch + "/checkpoints";
    } else {
      // The default scratch directory is a cache, which people and tools purge.
      config_.checkpoint_dir = "~/.local/state/drover/checkpoints";
    }
  }

  /// job.output and the checkpoint directory must differ: both have a folder for each job, and
  /// `drover clean` removes the checkpoints' folders.
  void keep_apart(const Value& checkpoints) const {
    const auto plain = [](const std::string& path) {
      return (fs::path(path) / "").lexically_normal();
    };
    if (plain(source_.path(checkpoints)) == plain(config_.output)) {
      checkpoints.refuse("must not be job.output too; \"checkpoints\", for one, would do");
    }
  }

  void read_graph(const Value& graph) {
    const Value* location = graph.find("path");
    if (location == nullptr) {
      fail("{}: graph.path is needed{}", source_.place_of(graph),
           config_.command ? "" : ", or a [command] to run");
    }
    config_.graph = source_.path(*location);
    if (const Value* cache = graph.find("cache"); cache != nullptr && cache->text() != "auto") {
      config_.cache_bytes = cache->text() == "off" ? 0 : parse_size(cache->text());
      if (!config_.cache_bytes) cache->expected(R"("auto", "off" or a size, as in "2GiB")");
    }
  }

  void read_train(const Value& section) {
    config_.train = catalog::read_settings(section, source_.place_of(section), config_.notices);
    if (const Value* program = section.find("program"))
      config_.train.program = source_.path(*program);
  }

  void read_roles(const Value& roles) {
    if (const Value* value = roles.find("trainers")) {
      config_.trainers = value->count(1, max_per_host);
    }
    if (const Value* value = roles.find("threads")) config_.threads = value->count(1, max_per_host);
    if (config_.command && dgl_of(config_) == nullptr && !config_.train.is_command) {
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
      config_.chosen_samplers = config_.samplers = value->count(0, max_per_host);
      if (config_.samplers == 0 && config_.train.is_command)
        value->expected("at least 1, since a script reaches other hosts through its samplers");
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
    read_key("rendezvous", timeouts.rendezvous, 2 * protocol::heartbeat_interval);
    read_key("host", timeouts.host, 2 * protocol::heartbeat_interval);
    read_key("paused", timeouts.paused, 1ms);
    read_key("stop", timeouts.stop, 0ms);
    read_key("reconnect", timeouts.reconnect, 0ms);
    const Value* stall = table.find("stall");
    timeouts.learn_stall =
        stall == nullptr || (stall->is<std::string>() && stall->text() == "auto");
    if (!timeouts.learn_stall) read_key("stall", timeouts.stall, 2 * protocol::heartbeat_interval);
  }

  void read_variable(const Value& variable) {
    using How = protocol::EnvironmentEdit::How;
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

  ConfigFile source_;
  Config config_;
};

}  // namespace

const std::map<std::string, Words>& section_keys() {
  static const std::map<std::string, Words> keys = {
      {"job",
       {"name", "workspace", "sync", "output", "restarts", "setup", "checkpoint_dir", "on_exit"}},
      {"cluster",
       {"hosts", "hostfile", "spares", "transport", "scratch", "prefix", "ssh_config", "ssh_user",
        "ssh_port", "accept_new_host_keys", "network", "encryption", "coordinator", "min_hosts"}},
      {"roles", {"servers", "trainers", "samplers", "threads"}},
      {"graph", {"path", "cache"}},
      {"train", train_keys()},
      {"command",
       {"run", "after", "protocol", "local_rank_flag", "ip_config", "part_config", "graph_format",
        "server_threads", "checkpoint_every", "checkpoint_steps"}},
      {"timeouts", {"rendezvous", "host", "stall", "paused", "stop", "reconnect"}},
  };
  return keys;
}

Config parse_config(std::string_view text, const fs::path& file,
                    std::span<const std::string> overrides) {
  for (const std::string& setting : overrides) {
    // The printed command that resumes a job has "KEY=..." for values that may be secret.
    if (!setting.ends_with("=...") || setting.find('=') != setting.size() - 4) continue;
    fail("--set {}: the dots stand for a value that is not recorded; give it again",
         printable(setting));
  }
  Config config = Reader(parse_document(text, file, overrides), file).read();
  config.overrides.assign(overrides.begin(), overrides.end());
  return config;
}

std::optional<CoordinatorAddress> find_coordinator(std::string_view text, const fs::path& file,
                                                   std::span<const std::string> overrides) {
  const ConfigFile source{.root = parse_document(text, file, overrides),
                          .directory = fs::absolute(file).parent_path()};
  check_keys(source.root);
  const auto host = read_coordinator(source);
  if (!host) return std::nullopt;
  CoordinatorAddress address{.host = *host, .access = read_access(source)};
  address.uses_slurm = address.access.transport == Transport::slurm;
  if (address.access.transport != Transport::openssh) address.access.transport = Transport::ssh;
  return address;
}

Config load_config(const fs::path& file, std::span<const std::string> overrides) {
  return parse_config(read_text_file(file), file, overrides);
}

}  // namespace drover::launcher
