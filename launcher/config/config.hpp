#pragma once

// The cluster file, checked, with its defaults filled in and its paths made absolute.

#include <array>
#include <span>

#include "base/files.hpp"
#include "launcher/config/access.hpp"
#include "launcher/config/dgl_files.hpp"
#include "launcher/config/hosts.hpp"
#include "launcher/config/subnet.hpp"
#include "protocol/control.hpp"
#include "protocol/job_layout.hpp"

namespace drover::launcher {

struct Timeouts {
  Timeout rendezvous = 2min;
  Timeout host = 10s;
  bool learn_stall = true;  ///< "auto".
  Timeout stall;
  Timeout paused = 10s;
  Timeout stop = 5s;
  Timeout reconnect = 10min;

  bool watches_stalls() const { return learn_stall || stall; }
};

struct Dgl {
  std::string ip_config;
  std::string ip_config_hash;
  std::vector<protocol::Endpoint> machines;
  std::string part_config;
  DglPartition partition;
  std::string graph_format = "csc";
  int server_threads = 1;
};

/// The user's own program. With a graph it is the trainer beside Drover's servers and samplers.
struct Command {
  std::vector<std::string> argv;
  bool shell = false;  ///< The last argument is then the user's text.
  bool local_rank_flag = false;
  std::optional<Dgl> dgl;
  std::vector<std::string> after;  ///< Runs on each host once all trainers have succeeded.
};

struct Config {
  std::string file;
  std::vector<std::string> overrides;  ///< As --set gave them.
  std::string name;
  std::string workspace;
  protocol::Sync sync = protocol::Sync::lacking;
  std::string output;
  std::string setup;
  std::vector<std::string> on_exit;
  int restarts = 0;
  std::string checkpoint_dir;  ///< May start with "~", which each host takes for its own home.

  Access access;
  std::vector<HostSpec> hosts;
  std::vector<HostSpec> spares;
  std::optional<size_t> min_hosts;
  std::optional<HostSpec> coordinator;
  std::optional<Subnet> network;
  bool encrypted = true;

  int servers = 1;
  std::optional<int> trainers;
  int samplers = 1;
  std::optional<int> chosen_samplers;  ///< For a built-in trainer. None: from the cores.
  std::optional<int> threads;

  std::string graph;
  catalog::TrainSpec train;
  std::optional<uint64_t> cache_bytes;  ///< None for "auto".

  std::optional<Command> command;

  Timeouts timeouts;
  std::vector<protocol::EnvironmentEdit> environment;
  std::vector<std::string> notices;  ///< About settings that are accepted, and have no effect.
};

/// Null unless the protocol is DGL's.
inline const Dgl* dgl_of(const Config& config) {
  return config.command && config.command->dgl ? &*config.command->dgl : nullptr;
}

/// The keys of each section but [env], which takes any.
const std::map<std::string, std::vector<std::string>>& section_keys();

/// The host that is to run a job's launcher, and how this machine reaches it.
struct CoordinatorAddress {
  HostSpec host;
  Access access;
  bool uses_slurm = false;  ///< To reach the job's hosts from there.
};

/// Reads no more of a cluster file than its coordinator, since the rest may depend on that host.
std::optional<CoordinatorAddress> find_coordinator(std::string_view text, const fs::path& file,
                                                   std::span<const std::string> overrides);

/// Each override is "key=value". An error names the file, the line and the cause.
Config load_config(const fs::path& file, std::span<const std::string> overrides = {});
/// Like load_config(), for a file's text. Relative paths start at `file`'s directory.
Config parse_config(std::string_view text, const fs::path& file,
                    std::span<const std::string> overrides = {});

}  // namespace drover::launcher
