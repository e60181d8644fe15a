#include "supervisor/waits/inspector.hpp"

#include <unistd.h>

#include <algorithm>
#include <ranges>

#include "base/error.hpp"
#include "base/text.hpp"
#include "supervisor/host/sockets.hpp"

namespace drover::supervisor {
namespace {

/// A Python that has failed and lingers is to be ended soon.
constexpr Duration failure_interval = 1s;

std::string socket_file(uint64_t inode) {
  return strf("socket:[{}]", inode);
}

/// Any device but the usual ones may be a GPU, another accelerator or an RDMA adapter.
bool holds_device(const ProcFs& proc, pid_t pid) {
  return std::ranges::any_of(proc.files_open(pid, "/dev/"), [](std::string_view path) {
    constexpr std::array usual{"null", "zero", "random", "urandom", "tty", "pt", "shm/"};
    return std::ranges::none_of(usual, [&](auto name) { return path.substr(5).starts_with(name); });
  });
}

/// "barrier (dgl/distributed/rpc.py:12)" becomes "barrier (rpc.py:12)".
std::string without_folders(std::string frame) {
  const size_t open = frame.find('(');
  const size_t slash = frame.rfind('/');
  if (slash != std::string::npos && open < slash) frame.erase(open + 1, slash - open);
  return frame;
}

}  // namespace

Inspector::Inspector(Loop& loop, const ProcessTable& process_table, const HelperCommands& helpers,
                     std::function<void(const protocol::Waits&)> report)
    : loop_(loop),
      process_table_(process_table),
      helpers_(helpers),
      report_(std::move(report)),
      due_(loop) {}

void Inspector::begin(std::set<std::string> job_addresses, const fs::path& job_directory) {
  job_addresses_ = std::move(job_addresses);
  watching_ = true;
  if (std::exchange(started_, true)) return;
  start(loop_, keep_watch());
  try {
    hook_.emplace(loop_, job_directory / "python", [this] { due_.notify(); });
  } catch (const Error&) {
    return;  // The job still runs, with only the kernel's evidence.
  }
}

void Inspector::answer() {
  asked_ = true;
  due_.notify();
}

Task<> Inspector::keep_watch() {
  Alarm next(loop_);
  for (;;) {
    const bool failed = hook_ && !hook_->failures().empty();
    next.set(failed ? failure_interval : protocol::inspection_interval, [this] { due_.notify(); });
    if (!asked_ || !watching_) co_await due_.wait();
    if (watching_) co_await inspect();
  }
}

Task<> Inspector::inspect() {
  protocol::Waits waits{.asked = std::exchange(asked_, false)};
  View view{.time = Clock::now()};
  read_traffic(view, waits);
  waits.strangers = find_strangers(view);
  bool failed = false;
  if (hook_) {
    std::erase_if(hook_->failures(),
                  [&](const auto& failure) { return !view.sockets.contains(failure.first); });
    failed = !hook_->failures().empty();
  }
  if (waits.traffic && !waits.asked && !failed) co_return report_(waits);

  // The kernel first, since a thread that waits for the hook's turn with the GIL seems to sleep.
  const std::set<pid_t> pythons = read_threads(view);
  if (hook_) view.pythons = co_await hook_->ask(pythons);
  if (!watching_) co_return;
  for (const auto& [pid, threads] : view.threads) {
    const auto tree_process = process_table_.tree_processes().find(pid);
    protocol::ProcessWait process = examine(view, pid);
    if (const auto owner = tree_process == process_table_.tree_processes().end()
                               ? std::nullopt
                               : tree_process->second.owner) {
      process.process = *owner;
      waits.processes.push_back(std::move(process));
    } else {
      waits.strays_active |= !protocol::depends_on_job(std::min(process.main, process.others));
    }
  }
  std::set<protocol::Endpoint> endpoints;
  for (const auto& [inode, connection] : view.connections) endpoints.insert(connection.local);
  waits.endpoints.assign(endpoints.begin(), endpoints.end());
  last_ = std::move(view);
  report_(waits);
}

void Inspector::read_traffic(View& view, protocol::Waits& waits) {
  const auto all = read_tcp_connections();
  std::map<uint64_t, uint64_t> bytes;
  for (const auto& [pid, tree_process] : process_table_.tree_processes()) {
    if (tree_process.stat.status || helpers_.started(pid)) continue;
    view.sockets[pid] = socket_inodes(proc_, pid);
    for (const uint64_t inode : view.sockets[pid]) {
      if (!all || !all->contains(inode)) continue;
      const TcpConnection& connection = view.connections[inode] = all->at(inode);
      if (!job_addresses_.contains(connection.remote.address)) continue;
      const bool fresh = bytes.emplace(inode, connection.bytes).second;
      if (fresh && connection.unanswered && tree_process.owner) {
        waits.dead_links.push_back({*tree_process.owner, connection.local, connection.remote});
      }
    }
  }
  waits.traffic = !all || bytes != bytes_;
  bytes_ = std::move(bytes);
}

std::vector<protocol::Stranger> Inspector::find_strangers(const View& view) const {
  const auto is_outside = [&](const TcpConnection& connection) {
    return !job_addresses_.contains(connection.remote.address);
  };
  if (std::ranges::none_of(std::views::values(view.connections), is_outside)) return {};
  const std::map<uint64_t, Socket> sockets = read_sockets(proc_);
  std::vector<protocol::Stranger> strangers;
  for (const auto& [pid, inodes] : view.sockets) {
    const auto owner = process_table_.tree_processes().at(pid).owner;
    if (!owner || std::ranges::count(strangers, *owner, &protocol::Stranger::process) > 0) continue;
    std::set<uint16_t> ports;
    for (const uint64_t inode : inodes) {
      if (const auto found = sockets.find(inode); found != sockets.end() && found->second.listening)
        ports.insert(found->second.local.port);
    }
    for (const uint64_t inode : inodes) {
      const auto found = view.connections.find(inode);
      if (found == view.connections.end() || !is_outside(found->second)) continue;
      if (!ports.contains(found->second.local.port)) continue;  // The process made this one itself.
      strangers.push_back({*owner, found->second.remote.address, found->second.local.port});
      break;
    }
  }
  return strangers;
}

std::set<pid_t> Inspector::read_threads(View& view) const {
  std::set<pid_t> pythons;
  std::set<uint64_t> inodes;
  for (const auto& [pid, sockets] : view.sockets) {
    inodes.insert(sockets.begin(), sockets.end());
    for (const pid_t tid : list_threads(pid)) view.threads[pid][tid] = read_thread(pid, tid);
    std::error_code gone;
    const fs::path program = fs::read_symlink(strf("/proc/{}/exe", pid), gone);
    if (program.filename().native().starts_with("python")) pythons.insert(pid);
  }
  for (const auto& [inode, peer] : read_unix_peers()) {
    if (inodes.contains(inode) && inodes.contains(peer)) {
      view.inner_sockets.insert(socket_file(inode));
    }
  }
  view.own_pipes = proc_.files_open(getpid(), "pipe:");
  return pythons;
}

bool Inspector::is_active(const View& view, pid_t pid, pid_t tid) const {
  const auto process = last_.threads.find(pid);
  if (process == last_.threads.end() || !process->second.contains(tid)) return true;
  const ThreadState& before = process->second.at(tid);
  const ThreadState& now = view.threads.at(pid).at(tid);
  // A wait that times out and begins again may be charged a tick or two.
  const double allowance = 0.025 + 0.002 * to_seconds(view.time - last_.time);
  return now.on_disk || now.io_bytes != before.io_bytes ||
         now.cpu_seconds - before.cpu_seconds > allowance;
}

protocol::Wait Inspector::follow_descriptors(const View& view, const ThreadState& thread,
                                             protocol::ProcessWait& process) const {
  protocol::Wait wait = protocol::Wait::pipe;
  for (const std::string& file : thread.files) {
    // Output is held back only while the launcher cannot keep up.
    if (file.starts_with("pipe:") && std::ranges::count(view.own_pipes, file) == 0) continue;
    if (view.inner_sockets.contains(file)) continue;
    const auto found = std::ranges::find(
        view.connections, file, [](const auto& entry) { return socket_file(entry.first); });
    if (found == view.connections.end()) return protocol::Wait::none;
    process.awaited.push_back(found->second.remote);  // The launcher knows whose it is.
    wait = protocol::Wait::socket;
  }
  return wait;
}

protocol::ProcessWait Inspector::examine(const View& view, pid_t pid) {
  const std::map<pid_t, ThreadState>& threads = view.threads.at(pid);
  PythonStacks python;
  if (view.pythons.contains(pid)) {
    python = view.pythons.at(pid);
  } else {
    for (const auto& [tid, thread] : threads) python.threads.push_back({.tid = tid});
  }
  protocol::ProcessWait process{.world_size = python.world_size, .exiting = python.exiting};
  if (hook_ && hook_->failures().contains(pid)) process.exception = hook_->failures().at(pid);
  for (auto tree_process = process_table_.tree_processes().find(pid);
       tree_process != process_table_.tree_processes().end();
       tree_process = process_table_.tree_processes().find(tree_process->second.stat.parent)) {
    process.helper |= view.pythons.contains(tree_process->second.stat.parent);
  }

  ThreadEvidence shared{.grouped = python.world_size > 0,
                        .bypasses_sockets = python.socketless_backend || holds_device(proc_, pid)};
  for (const uint64_t inode : view.sockets.at(pid)) {
    if (!view.connections.contains(inode)) continue;
    const bool inside = job_addresses_.contains(view.connections.at(inode).remote.address);
    (inside ? process.connected : shared.may_be_woken) = true;
  }
  for (const auto& [tid, thread] : threads) {
    if (tid == python.hook_tid) continue;
    shared.any_active |= is_active(view, pid, tid);
    const bool parked = thread.call == ThreadState::Call::futex && !thread.timed;
    shared.may_be_woken |=
        !parked && std::ranges::count(python.threads, tid, &PythonThread::tid) == 0;
  }

  for (const PythonThread& known : python.threads) {
    ThreadEvidence thread = shared;
    thread.python = known;
    thread.main = known.tid == pid;
    if (!thread.main && is_housekeeping(known)) continue;
    thread.active = !threads.contains(known.tid) || is_active(view, pid, known.tid);
    if (threads.contains(known.tid)) {
      thread.call = threads.at(known.tid).call;
      thread.timed = threads.at(known.tid).timed;
      thread.descriptors = follow_descriptors(view, threads.at(known.tid), process);
    }
    if (!thread.main) {
      process.others = std::min(process.others, classify(thread));
      continue;
    }
    process.main = classify(thread);
    std::ranges::transform(known.frames, std::back_inserter(process.stack), without_folders);
  }
  return process;
}

}  // namespace drover::supervisor
