#include "supervisor/process/gang.hpp"

#include <unistd.h>

#include <csignal>
#include <utility>

#include "base/error.hpp"
#include "supervisor/host/sockets.hpp"
#include "supervisor/host/storage.hpp"
#include "supervisor/process/environment.hpp"

namespace drover::supervisor {
namespace {

/// How long a descendant's end stays evidence for what happens to its planned process.
constexpr Duration child_loss = 15s;
/// Less I/O than this between two snapshots means that a program is idling, not loading.
constexpr uint64_t busy_io_bytes = 256 * kib;

bool could_be_victim(const protocol::Descendant& descendant, const protocol::Circumstances& seen) {
  const auto died_of = [&](int signal) {
    return !descendant.status || descendant.status->signal == signal;
  };
  const auto rose = [](const std::optional<protocol::Counter>& counter) {
    return counter && counter->rose();
  };
  return (died_of(SIGKILL) && (rose(seen.cgroup_oom_kills) || rose(seen.machine_oom_kills))) ||
         (died_of(SIGBUS) && (seen.shm_full || seen.shm_filling));
}

bool handles(const ProcessStat& process, int signal) {
  const auto catches = [&](int number) { return (process.caught >> (number - 1) & 1) != 0; };
  // A shell with a trap on EXIT catches every fatal signal, only to die of it afterwards.
  return catches(signal) && !(process.name.ends_with("sh") && catches(SIGVTALRM));
}

/// The kernel blocks a signal for as long as its handler runs.
int signal_in_handler(const ProcessStat& process) {
  for (const int signal : {SIGTERM, SIGINT}) {
    if (process.blocked == 1U << (signal - 1) && handles(process, signal)) return signal;
  }
  return 0;
}

}  // namespace

Gang::Gang(Loop& loop, ProcessTable& process_table, MemoryHistory& memory_history, Uplink& uplink)
    : loop_(loop),
      process_table_(process_table),
      memory_history_(memory_history),
      uplink_(uplink) {}

void Gang::start(const protocol::Start& order, const Spawn& base, const fs::path& job_directory) {
  std::map<std::string, Fd> buffers;
  servers_ = order.servers;
  for (const protocol::ProcessSpec& spec : order.processes) {
    if (spec.adoption) {
      awaited_[spec.process] = *spec.adoption;
      continue;
    }
    Spawn request = base;
    request.argv = spec.argv;
    apply_edits(spec.environment, request.environment);
    try {
      std::vector<int> inherited;
      std::vector<Fd> own;  // Ends of sockets, which must close when the process ends.
      for (const auto& [name, kind] : spec.buffers) {
        using Kind = protocol::SharedBuffer::Kind;
        Fd& shared = buffers[name];
        if (kind == Kind::socket) {
          Fd& end = own.emplace_back(std::exchange(shared, Fd()));
          if (!end) std::tie(end, shared) = make_socket_pair();
        } else if (!shared) {
          shared =
              kind == Kind::file ? make_nameless_file(job_directory) : make_memfd("drover-" + name);
        }
        inherited.push_back(kind == Kind::socket ? own.back().get() : shared.get());
      }
      const auto child =
          std::make_shared<Child>(loop_, spec, request, inherited, job_directory, uplink_);
      process_table_.adopt(child->pid(), spec.process);
      enter(spec.process, child, child->pid());
    } catch (const Error& error) {
      uplink_.send(protocol::Exited{
          .process = spec.process, .status = {.code = 127}, .start_error = error.what()});
    }
  }
}

void Gang::enter(size_t process, std::shared_ptr<Child> child, pid_t pid) {
  uplink_.send(protocol::Started{.process = process, .pid = pid});
  Entry& entry = entries_[process];
  entry.child = std::move(child);
  entry.pid = pid;
  entry.cgroup = memory_history_.files().cgroup_of(getpid());
  entry.sampled = Clock::now();
  entry.memory.add(entry.sampled, 0);
}

void Gang::adopt_newcomers() {
  std::erase_if(awaited_, [&](const auto& item) {
    const auto& [process, adoption] = item;
    for (const auto& [pid, tree_process] : process_table_.tree_processes()) {
      if (tree_process.owner != adoption.parent || !proc_.has_argument(pid, adoption.mark))
        continue;
      process_table_.reassign(pid, process);
      enter(process, entries_.at(adoption.parent).child, pid);
      entries_.at(process).parent = adoption.parent;
      return true;
    }
    return false;
  });
}

// In `python train.py | tee log`, the samplers of a Python that has died keep the pipe open, and so
// the shell never ends.
void Gang::notice_orphans(Instant now) {
  const auto& tree_processes = process_table_.tree_processes();
  for (const auto& [process, entry] : entries_) {
    const auto orphan = tree_processes.find(entry.pid);
    if (!entry.parent || orphan == tree_processes.end() || orphan->second.stat.parent != getpid()) {
      continue;
    }
    Entry& parent = entries_.at(*entry.parent);
    const auto shell = tree_processes.find(parent.pid);
    if (shell == tree_processes.end() || shell->second.stat.dying || shell->second.stat.status)
      continue;
    if (std::exchange(parent.running, false)) report_exit(*entry.parent, parent, {}, now);
  }
}

void Gang::find_connections(Instant now) {
  if (servers_.empty() || now < next_socket_reading_) return;
  const auto sockets = read_sockets(proc_);
  std::map<size_t, std::set<int>> reached;
  for (const auto& [pid, tree_process] : process_table_.tree_processes()) {
    if (!tree_process.owner) continue;
    for (const int server : servers_reached(proc_, sockets, pid, servers_)) {
      reached[*tree_process.owner].insert(server);
    }
  }
  // The socket tables are costly to read, and hardly change once every process has a connection.
  bool settled = awaited_.empty();
  for (auto& [process, entry] : entries_) {
    entry.servers.assign(reached[process].begin(), reached[process].end());
    settled &= entry.servers.size() == 1 || entry.servers.size() == servers_.size();
    settled &= entry.servers == entry.last.servers;
  }
  next_socket_reading_ = now + (settled ? 2s : 0s);
}

void Gang::relay(const protocol::Relay& message) {
  for (auto& [process, entry] : entries_) {
    if (message.process.value_or(process) == process) entry.child->relay(message.body);
  }
}

protocol::Forwarded Gang::forward(const protocol::Forward& order) {
  read_process_table(Clock::now());
  std::set<size_t> reached;
  std::set<pid_t> covered;  // A signalled process decides for its own children.
  for (const ProcessStat& process : proc_.descendants(getpid())) {
    const auto tree_process = process_table_.tree_processes().find(process.pid);
    const auto owner = tree_process == process_table_.tree_processes().end()
                           ? std::nullopt
                           : tree_process->second.owner;
    if (covered.contains(process.parent)) {
      covered.insert(process.pid);
    } else if (owner && std::ranges::count(order.processes, *owner) > 0 &&
               handles(process, order.signal)) {
      kill(process.pid, order.signal);
      covered.insert(process.pid);
      reached.insert(*owner);
    }
  }
  protocol::Forwarded answer{.signal = order.signal};
  for (const size_t process : order.processes) {
    const auto entry = entries_.find(process);
    if (entry != entries_.end() && entry->second.running && !reached.contains(process)) {
      answer.unhandled.push_back(process);
    }
  }
  return answer;
}

Gang::Work Gang::unsaved_work() const {
  Work work;
  for (const auto& [process, entry] : entries_) {
    const protocol::ProgressPage* page = entry.child->page();
    if (!entry.running || page == nullptr) continue;
    const protocol::Activity activity = page->main.load().activity;
    work.any |= page->unsaved;
    work.being_saved |= activity == protocol::Activity::checkpointing ||
                        activity == protocol::Activity::reducing_checkpoint;
    work.beats += page->beats;
  }
  return work.any ? work : Work{};
}

void Gang::read_process_table(Instant now) {
  for (const TreeProcess& tree_process : process_table_.update()) note_ended(tree_process, now);
  if (stopping_) return;
  adopt_newcomers();
  notice_orphans(now);
}

void Gang::note_ended(const TreeProcess& tree_process, Instant now) {
  if (!tree_process.owner) return;
  Entry& entry = entries_.at(*tree_process.owner);
  if (tree_process.stat.pid == entry.pid) {
    if (!entry.parent || !std::exchange(entry.running, false)) return;
    return report_exit(*tree_process.owner, entry,
                       {.status = tree_process.stat.status.value_or(ExitStatus{})}, now);
  }
  if (stopping_ && !dying_before_stop_.contains(tree_process.stat.pid)) return;
  if (tree_process.stat.status && tree_process.stat.status->success()) return;
  std::erase_if(entry.ended,
                [&](const auto& earlier) { return earlier.second.pid == tree_process.stat.pid; });
  entry.ended.emplace_back(now, tree_process.describe());
  // Shell loops end children all the time. The largest are the likeliest to matter.
  if (entry.ended.size() > 16) {
    entry.ended.erase(std::ranges::min_element(entry.ended, {}, [&](const auto& item) {
      return std::tuple(now - item.first < child_loss, item.second.status.has_value(),
                        item.second.memory);
    }));
  }
  if (!entry.running || stopping_) return;
  protocol::Circumstances seen = circumstances(entry, now);
  if (could_be_victim(tree_process.describe(), seen)) {
    uplink_.send(
        protocol::ChildLost{.process = *tree_process.owner, .circumstances = std::move(seen)});
  }
}

protocol::Heartbeat Gang::heartbeat(Instant now) {
  read_process_table(now);
  process_table_.measure(now);
  find_connections(now);
  protocol::Heartbeat heartbeat;
  std::set<std::optional<Cgroup>> cgroups{memory_history_.files().cgroup_of(getpid())};
  for (auto& [process, entry] : entries_) {
    if (!entry.running) continue;
    measure(process, entry, now);
    entry.child->send_metrics(false);
    heartbeat.processes.push_back(entry.last);
    cgroups.insert(entry.cgroup);
  }
  for (const auto& cgroup : cgroups) {
    const HostMemory memory = memory_history_.observe(cgroup, now);
    if (heartbeat.memory.total == 0 || memory.room() < heartbeat.memory.room())
      heartbeat.memory = memory;
  }
  return heartbeat;
}

void Gang::measure(size_t process, Entry& entry, Instant now) {
  protocol::ProcessSnapshot snapshot{.process = process, .state = 'S', .servers = entry.servers};
  const bool inferring = !entry.child->reports_progress();
  double cpu_seconds = 0;
  uint64_t io_bytes = 0;
  const TreeProcess* largest = nullptr;
  for (const auto& [pid, tree_process] : process_table_.tree_processes()) {
    if (tree_process.owner != process || tree_process.stat.status) continue;
    // The most telling state among the descendants stands for the planned process.
    constexpr std::string_view order = "SRDtT";
    if (order.find(tree_process.stat.state) + 1 > order.find(snapshot.state) + 1) {
      snapshot.state = tree_process.stat.state;
      snapshot.stopped_pid = snapshot.state == 'T' ? pid : 0;
    }
    cpu_seconds += tree_process.stat.cpu_seconds;
    snapshot.memory += tree_process.memory();
    snapshot.gpu_memory += tree_process.gpu_memory;
    if (inferring) io_bytes += proc_.io_bytes(pid);
    if (!tree_process.stat.dying &&
        (largest == nullptr || tree_process.memory() > largest->memory())) {
      largest = &tree_process;
    }
  }
  if (largest != nullptr) {
    if (const auto cgroup = memory_history_.files().cgroup_of(largest->stat.pid))
      entry.cgroup = cgroup;
    entry.shared_memory = largest->resident.total - largest->memory();
    snapshot.handling = signal_in_handler(largest->stat);
  }
  if (inferring && (io_bytes > entry.io_bytes + busy_io_bytes ||
                    entry.child->output_count() != entry.output_count)) {
    ++entry.inferred_beats;
  }
  snapshot.beats = entry.inferred_beats;
  entry.child->describe(snapshot);
  snapshot.cpu = std::max(cpu_seconds - entry.cpu_seconds, 0.0) /
                 std::max(to_seconds(now - entry.sampled), 0.1);
  snapshot.peak_memory = std::max(entry.last.peak_memory, snapshot.memory);

  entry.memory.add(now, snapshot.memory);
  entry.sampled = now;
  entry.cpu_seconds = cpu_seconds;
  entry.io_bytes = io_bytes;
  entry.output_count = entry.child->output_count();
  entry.last = std::move(snapshot);
}

void Gang::reaped(std::span<const Reaped> processes, Instant now) {
  std::vector<std::pair<size_t, Reaped>> planned;
  for (const Reaped& end : processes) {
    std::optional<TreeProcess> tree_process = process_table_.remove(end.pid);
    const auto entry = std::ranges::find_if(entries_, [&](const auto& item) {
      return item.second.running && item.second.pid == end.pid;
    });
    if (entry != entries_.end()) {
      planned.emplace_back(entry->first, end);
    } else if (tree_process) {
      tree_process->stat.status = end.status;
      note_ended(*tree_process, now);
    }
  }
  if (planned.empty()) return;
  for (const auto& [process, end] : planned) entries_.at(process).running = false;
  if (!stopping_) read_process_table(now);  // To see which descendants ended first.
  for (const auto& [process, end] : planned) report_exit(process, entries_.at(process), end, now);
}

void Gang::report_exit(size_t process, Entry& entry, const Reaped& end, Instant now) {
  if (entry.parent) {
    entry.child->drain();
  } else {
    entry.child->flush();
  }
  protocol::Exited exited{.process = process, .status = end.status, .last = entry.last};
  // A SIGKILL that we did not send is somebody else's doing, whenever it comes.
  exited.asked = entry.lines_before_stop && (end.status.signal != SIGKILL || killed_);
  exited.body = entry.lines_before_stop.value_or(entry.child->last_lines());
  entry.child->describe(exited.last);
  exited.last.peak_memory = std::max(
      entry.last.peak_memory, end.peak_resident - std::min(end.peak_resident, entry.shared_memory));
  exited.last.memory = 0;
  exited.circumstances = circumstances(entry, now);
  uplink_.send(exited);
}

protocol::Circumstances Gang::circumstances(const Entry& entry, Instant now) {
  memory_history_.observe(read_shm_use(), now);
  protocol::Circumstances seen = memory_history_.circumstances_of_death(entry.cgroup, now);
  // Use the recent peak, since a descendant that was killed no longer counts in the last snapshot.
  const auto& readings = entry.memory.readings();
  History::Reading peak = readings.back();
  for (const History::Reading& reading : readings) {
    if (now - reading.time < child_loss && reading.value > peak.value) peak = reading;
  }
  for (const auto& [process, other] : entries_) {
    if (!other.running && &other != &entry) continue;
    seen.uses.push_back(
        {.process = process, .bytes = &other == &entry ? peak.value : other.last.memory});
  }
  // Growth is counted from the last time before the peak when memory was near its lowest.
  const uint64_t lowest = std::ranges::min(readings, {}, &History::Reading::value).value;
  for (const auto& [time, value] : readings) {
    if (time > peak.time || value > lowest + (peak.value - lowest) / 20) continue;
    seen.grown_from = value;
    seen.grown_over = std::chrono::duration_cast<Duration>(peak.time - time);
  }
  for (const auto& [time, descendant] : entry.ended) {
    if (now - time < child_loss) seen.ended.push_back(descendant);
  }
  return seen;
}

std::vector<protocol::Descendant> Gang::before_stop(Instant now) {
  read_process_table(now);
  stopping_ = true;
  std::vector<protocol::Descendant> stragglers;
  for (const auto& [pid, tree_process] : process_table_.tree_processes()) {
    if (tree_process.stat.dying) {
      dying_before_stop_.insert(pid);
    } else if (!tree_process.owner || !entries_.at(*tree_process.owner).running) {
      stragglers.push_back(tree_process.describe());
    }
  }
  for (auto& [process, entry] : entries_) {
    if (!entry.running || dying_before_stop_.contains(entry.pid)) continue;
    entry.child->drain();
    entry.lines_before_stop = entry.child->last_lines();
  }
  return stragglers;
}

void Gang::close() {
  for (auto& [process, entry] : entries_) entry.child->close();
}

}  // namespace drover::supervisor
