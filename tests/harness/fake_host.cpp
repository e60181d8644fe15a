#include "tests/harness/fake_host.hpp"

#include <netinet/in.h>
#include <sys/socket.h>

#include <algorithm>
#include <csignal>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/procfs.hpp"
#include "base/text.hpp"

namespace drover::testing {
namespace {

int free_loopback_port() {
  const Fd probe(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  auto* any = reinterpret_cast<sockaddr*>(&address);
  if (bind(probe.get(), any, size) != 0 || getsockname(probe.get(), any, &size) != 0) {
    fail_errno("cannot bind a port");
  }
  return ntohs(address.sin_port);
}

std::string hardware_address(int number) {
  return strf("02:00:00:00:00:{:02x}", number);
}

}  // namespace

std::vector<pid_t> processes_marked(const std::string& mark) {
  const ProcFs proc;
  std::vector<pid_t> marked = proc.pids();
  std::erase_if(marked, [&](pid_t pid) { return !proc.has_variable(pid, mark); });
  return marked;
}

FakeHost::FakeHost(int number, const TemporaryDirectory& directory, const NetworkNamespace* hub,
                   const std::string& settings)
    : name_(strf("host{}", number)),
      home_(directory.path("home")),
      mark_("FAKE_HOST=" + random_hex(16)),
      hub_(hub) {
  const auto sshd = tool("sshd");
  if (!sshd) fail("there is no sshd in PATH");
  if (hub != nullptr) {
    address_ = strf("10.77.0.{}", number);
    network_.emplace();
    hub->ip(strf("link add {0} type veth peer name eth0 netns {1}\nlink set {0} master hub up",
                 name_, network_->path()));
    network_->ip(strf("address add {}/24 dev eth0\nlink set eth0 address {} up\nlink set lo up",
                      address_, hardware_address(number)));
  } else {
    port_ = free_loopback_port();
  }
  // For each keyword the first line counts.
  const std::string config = directory.write(
      name_ + "/sshd_config",
      strf("{0}\nListenAddress {1}:{2}\nHostKey {3}/host_key\nAuthorizedKeysFile "
           "{3}/user_key.pub\nPidFile none\n"
           "StrictModes no\nPasswordAuthentication no\nKbdInteractiveAuthentication "
           "no\nPermitRootLogin yes\n"
           "PermitUserRC no\nPerSourcePenalties no\nSetEnv HOME={4} {5} \"PATH={6}\"\n",
           settings, address_, port_, directory.path(), home_, mark_,
           environment_variable("PATH").value_or("")));
  Words argv{*sshd, "-D", "-e", "-f", config};
  if (network_) {
    argv = network_->enter() + Words{"unshare",      "--mount",
                                     "--uts",        "--ipc",
                                     "--pid",        "--fork",
                                     "--kill-child", "--mount-proc",
                                     "sh",           source_path("tests/harness/host.sh"),
                                     name_,          directory.path(),
                                     *sshd};
  }
  sshd_ = std::make_unique<Program>(Spawn{.argv = argv, .new_session = true});
}

FakeHost::~FakeHost() {
  for (const pid_t pid : processes_marked(mark_)) kill(pid, SIGKILL);
}

void FakeHost::await_sshd() {
  eventually("sshd listens", [&] {
    if (!sshd_->running()) fail("sshd on {} failed: {}", name_, sshd_log());
    return contains(sshd_log(), "Server listening");
  });
}

std::vector<pid_t> FakeHost::processes() const {
  if (!network_) return processes_marked(mark_);
  // Nothing can leave a PID namespace, whatever it does to its environment.
  std::vector<pid_t> found;
  const auto namespace_of = [](pid_t pid) {
    std::error_code gone;
    return fs::read_symlink(strf("/proc/{}/ns/pid", pid), gone);
  };
  const fs::path own = namespace_of(init());
  for (const pid_t pid : ProcFs().pids()) {
    const auto process = namespace_of(pid) == own ? ProcFs().stat(pid) : std::nullopt;
    if (process && !process->status && !process->name.starts_with("sshd") &&
        !process->name.starts_with("slurm")) {
      found.push_back(pid);
    }
  }
  return found;
}

pid_t FakeHost::outer_pid(pid_t inner) const {
  if (!network_) return inner;
  for (const pid_t pid : processes()) {
    const std::string status = ProcFs().read(strf("/proc/{}/status", pid));
    for (const std::string_view line : lines(status)) {
      if (line.starts_with("NSpid:") && parse_number<pid_t>(words(line).back()) == inner) {
        return pid;
      }
    }
  }
  fail("{} has no process {}", name_, inner);
}

pid_t FakeHost::init() const {
  return ProcFs().descendants(sshd_->pid()).at(0).pid;
}

std::string FakeHost::shell(const std::string& command) const {
  if (!network_) fail("a host without namespaces is this machine");
  return must_run({"nsenter", "--target", std::to_string(init()), "--mount", "--net", "--ipc", "sh",
                   "-ec", "PATH=$PATH:/usr/sbin:/sbin; " + command});
}

Words FakeHost::shm_files() const {
  return network_ ? list_directory(strf("/proc/{}/root/dev/shm", init())) : Words();
}

void FakeHost::know_neighbours(int hosts) const {
  std::string commands;
  for (int number = 1; number <= hosts; ++number) {
    commands += strf("neighbour replace 10.77.0.{} lladdr {} dev eth0 nud permanent\n", number,
                     hardware_address(number));
  }
  if (network_) network_->ip(commands);
}

void FakeHost::set_link(bool up) const {
  // The host keeps its carrier, and its packets go nowhere, as when a switch fails.
  hub_->ip(strf("link set {} {}", name_, up ? "master hub" : "nomaster"));
}

void FakeHost::drop_packets(const std::string& match) const {
  shell(
      strf("nft 'add table ip drill; add chain ip drill in {{ type filter hook input priority 0; "
           "}}; add rule ip drill in {} drop'",
           match));
}

}  // namespace drover::testing
