#include "tests/harness/cluster.hpp"

#include <nlohmann/json.hpp>

#include <csignal>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/procfs.hpp"
#include "base/text.hpp"

namespace drover::testing {

Cluster::Cluster(const ClusterOptions& options) : options_(options) {
  directory = files_.path();
  const std::string token = random_hex(16);
  mark_ = "FAKE_LAUNCH_MACHINE=" + token;
  environment = {{"PATH", environment_variable("PATH").value_or("")},
                 {"HOME", files_.path("home")},
                 {"DROVER_STATE_DIR", files_.path("state")},
                 {"DROVER_SSH_CONFIG", files_.path("ssh_config")},
                 {"FAKE_LAUNCH_MACHINE", token}};
  make_directories(files_.path("home"));
  if (NetworkNamespace::available()) {
    hub_.emplace().ip(
        "link add hub type bridge\naddress add 10.77.0.254/24 dev hub\nlink set hub up\nlink set "
        "lo up");
  }
  if (options.transport == "local") return;

  for (const char* key : {"host_key", "user_key"}) {
    must_run({"ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", files_.path(key)});
  }
  files_.write("passwd", strf("root:x:0:0::{0}:/bin/bash\nsshd:x:74:74::/var/empty:/bin/false\n"
                              "user:x:65534:65534::{0}:/bin/bash\n",
                              files_.path("home")));
  std::string names = "127.0.0.1 localhost\n";
  for (int number = 1; number <= options.hosts; ++number) {
    names += strf("10.77.0.{0} host{0}\n", number);
  }
  files_.write("hosts", names);

  std::string known;
  for (int number = 1; number <= options.hosts; ++number) {
    const FakeHost& added = *hosts_.emplace_back(
        std::make_unique<FakeHost>(number, files_, hub_ ? &*hub_ : nullptr, options.sshd_settings));
    known +=
        strf("{} {}",
             added.port() == 22 ? added.address() : strf("[{}]:{}", added.address(), added.port()),
             read_file(files_.path("host_key.pub")));
  }
  files_.write("known_hosts", known);
  configure_ssh("");
  for (const auto& added : hosts_) added->await_sshd();
  if (hub_ && options.hosts > 12) {
    for (const auto& added : hosts_) added->know_neighbours(options.hosts);
  }
  if (options.transport != "slurm") return;
  slurm_ = std::make_unique<Slurm>(files_, hosts_, hub());
  environment["SLURM_CONF"] = slurm_->configuration();
  environment["SLURM_JOB_ID"] = slurm_->allocate();
  environment["SLURM_JOB_NODELIST"] = strf("host[1-{}]", options.hosts);
}

Cluster::~Cluster() {
  for (const pid_t pid : processes_marked(mark_)) kill(pid, SIGKILL);
}

const NetworkNamespace& Cluster::hub() const {
  if (!hub_) fail("this cluster has no namespaces");
  return *hub_;
}

void Cluster::configure_ssh(const std::string& first_lines) const {
  std::string text = first_lines + "\n";
  // HostName and Port in separate blocks is the shape that libssh's own reader gets wrong.
  for (const auto& fake : hosts_) {
    text += strf("Host {0}\n  HostName {1}\nHost {0}\n  Port {2}\n", fake->name(), fake->address(),
                 fake->port());
  }
  text += strf(
      "Host *\n  IdentityFile {0}/user_key\n  UserKnownHostsFile {0}/known_hosts\n  "
      "GlobalKnownHostsFile /dev/null\n",
      files_.path());
  files_.write("ssh_config", text);
}

std::string Cluster::job_file(const std::string& body, const std::string& more_cluster_keys) const {
  const std::string hosts = slurm_ || contains(more_cluster_keys, "hosts =")
                                ? ""
                                : strf("hosts = [\"host[1-{}]\"]\n", options_.hosts);
  return files_.write("job.toml",
                      strf("{}\n[cluster]\ntransport = \"{}\"\n{}{}{}\n", body, options_.transport,
                           hosts, hub_ ? "" : "network = \"127.0.0.1/32\"\n", more_cluster_keys));
}

Spawn Cluster::command(const Words& arguments) const {
  return {.argv = (hub_ ? hub_->enter() : Words()) + launcher + arguments,
          .environment = environment,
          .directory = directory,
          .new_session = true};
}

Json Cluster::status(const std::string& job) const {
  const Outcome outcome = drover({"status", job, "--json"});
  if (outcome.code != 0 && !contains(outcome.err, "no job")) fail("status failed: {}", outcome.err);
  return outcome.code == 0 ? Json::parse(outcome.out) : Json::object();
}

Json Cluster::await(std::string_view what,
                    const std::function<bool(const Json&)>& condition) const {
  Json last;
  eventually(what, [&] {
    last = status();
    const bool is_unplanned = !last.empty() && last["processes"].empty();
    if (last.empty() || (is_unplanned && last["exit_code"].is_null())) return false;
    if (condition(last)) return true;
    if (!last["exit_code"].is_null()) {
      fail("the job ended before {}: {}", what, last["verdict"].dump(2));
    }
    return false;
  });
  return last;
}

pid_t Cluster::outer_pid(const std::string& host_name, pid_t inner) const {
  for (const auto& fake : hosts_) {
    if (fake->name() == host_name || fake->address() == host_name) return fake->outer_pid(inner);
  }
  return inner;
}

pid_t Cluster::pid_of(const std::string& process) const {
  const Json now = await(process + " has started", [&](const Json& job) {
    return !process_in(job, process)["pid"].is_null();
  });
  return outer_pid(process_in(now, process)["host"], process_in(now, process)["pid"]);
}

std::vector<pid_t> Cluster::supervisor_pids(int number) const {
  const auto pids = [&](const Json& job) {
    return job["hosts"][number - 1]["supervisor_pids"].get<std::vector<pid_t>>();
  };
  std::vector<pid_t> found = pids(
      await("the supervisor has started", [&](const Json& job) { return !pids(job).empty(); }));
  for (pid_t& pid : found) pid = outer_pid(strf("host{}", number), pid);
  return found;
}

Words Cluster::leftovers() const {
  Words found;
  const auto add_processes = [&](const std::string& where, const std::vector<pid_t>& pids) {
    for (const pid_t pid : pids) {
      if (const auto stat = ProcFs().stat(pid)) {
        found.push_back(strf("{}: {}", where, ProcFs().command(*stat)));
      }
    }
  };
  add_processes("launch machine", processes_marked(mark_));
  for (const auto& fake : hosts_) {
    add_processes(fake->name(), fake->processes());
    for (const std::string& file : fake->shm_files()) {
      found.push_back(strf("{}: /dev/shm/{}", fake->name(), file));
    }
  }
  const fs::path scratch = files_.path("home/.cache/drover");
  for (const std::string& name : list_directory(scratch / "bin")) {
    if (contains(name, ".")) found.push_back("the upload " + name);
  }
  return found + list_directory(scratch / "jobs") + list_directory(scratch / "outgoing");
}

const Json& process_in(const Json& status, const std::string& name) {
  for (const Json& process : status.at("processes")) {
    if (process["name"] == name) return process;
  }
  fail("the job has no process {}", name);
}

}  // namespace drover::testing
