#include "supervisor/host/dgl_resources.hpp"

#include <algorithm>

#include "base/files.hpp"
#include "base/format.hpp"
#include "base/text.hpp"
#include "supervisor/host/memory_history.hpp"
#include "supervisor/host/segments.hpp"
#include "supervisor/host/sockets.hpp"

namespace drover::supervisor {
namespace {

/// "pid 41 (python train.py)": the first process for which the test holds.
template <class Test>
std::optional<std::string> find_process(const ProcFs& proc, Test test) {
  for (const pid_t pid : proc.pids()) {
    const auto stat = test(pid) ? proc.stat(pid) : std::nullopt;
    if (stat) return strf("pid {} ({})", pid, proc.command(*stat));
  }
  return std::nullopt;
}

void check_ports(const protocol::DglResources& needs, const ProcFs& proc,
                 std::vector<protocol::Problem>& problems) {
  for (const auto& [inode, socket] : read_sockets(proc)) {
    const bool any = socket.local.address == "0.0.0.0" || socket.local.address == "::";
    const bool wanted = std::ranges::any_of(needs.ports, [&](const protocol::Endpoint& port) {
      return port.port == socket.local.port && (any || port.address == socket.local.address);
    });
    if (!wanted || !socket.listening) continue;
    const auto owner = find_process(
        proc, [&](pid_t pid) { return std::ranges::count(socket_inodes(proc, pid), inode) > 0; });
    problems.push_back(
        {.what = strf("port {} is in use by {}", socket.local.port,
                      owner.value_or("another user's process")),
         .advice = "end that process, or put another port after the address in ip_config"});
  }
}

void check_room(const protocol::DglResources& needs, std::vector<protocol::Problem>& problems) {
  double needed = 0;
  for (const auto& [path, share] : needs.shared_files) {
    std::error_code absent;
    if (const auto size = fs::file_size(path, absent); !absent) {
      needed += share * static_cast<double>(size);
    }
  }
  const ShmUse shm = read_shm_use();
  if (needed <= static_cast<double>(shm.size - shm.used)) return;
  problems.push_back(
      {.what = strf("its partition needs at least {} in /dev/shm, which has {} free of {}",
                    format_size(static_cast<uint64_t>(needed)), format_size(shm.size - shm.used),
                    format_size(shm.size)),
       .advice =
           "a larger /dev/shm (docker run --shm-size, or mount -o remount,size=... /dev/shm)"});
}

}  // namespace

std::vector<protocol::Problem> check_dgl_resources(const protocol::DglResources& needs,
                                                   const ProcFs& proc) {
  std::vector<protocol::Problem> problems;
  if (const auto rival = find_process(
          proc, [&](pid_t pid) { return proc.has_variable(pid, needs.conflict_variable); })) {
    problems.push_back({.what = strf("another DGL job is running, as {}, and the two would share "
                                     "their segments in /dev/shm",
                                     *rival),
                        .advice = "wait for it, or end it"});
  }
  check_ports(needs, proc, problems);
  check_room(needs, problems);
  return problems;
}

std::vector<std::string> stale_segments(const protocol::DglResources& needs) {
  std::vector<std::string> names = list_directory(shm_folder);
  std::erase_if(names, [&](const std::string& name) {
    return std::ranges::none_of(needs.segment_marks,
                                [&](const std::string& mark) { return contains(name, mark); });
  });
  return names;
}

}  // namespace drover::supervisor
