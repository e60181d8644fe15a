#include "supervisor/service/worker.hpp"

#include <asio/signal_set.hpp>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <list>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/overloaded.hpp"
#include "protocol/release.hpp"
#include "supervisor/host/network.hpp"
#include "supervisor/host/survey.hpp"
#include "supervisor/service/last_checkpoint.hpp"
#include "supervisor/service/preparation.hpp"
#include "supervisor/service/teardown.hpp"
#include "supervisor/waits/inspector.hpp"

namespace drover::supervisor {
namespace {

class Worker {
 public:
  Worker(Loop& loop, fs::path directory, Ledger ledger, Fd keeper)
      : loop_(loop),
        directory_(std::move(directory)),
        ledger_(std::move(ledger)),
        keeper_(loop, std::move(keeper)) {
    attempts_.emplace_back(*this);
  }

  void run() {
    signals_.add(SIGHUP);
    await_signal();
    save_ledger();
    outbox_.send(protocol::supervisor_greeting);
    uplink_.send(protocol::Hello{.build = hash_file("/proc/self/exe"),
                                 .release = std::string(protocol::release()),
                                 .keeper_pid = keeper_pid_,
                                 .worker_pid = getpid()});
    start(loop_, write_reports());
    start(loop_, read_orders());
    start(loop_, watch_keeper());
    start(loop_, beat());
    loop_.run();
    preparation_.tidy();
  }

 private:
  /// The state of one attempt's process tree. The supervisor outlives it, so that the next attempt
  /// needs no new connection.
  struct AttemptState {
    explicit AttemptState(Worker& worker)
        : gang(worker.loop_, worker.process_table_, worker.memory_history_, worker.uplink_),
          last_checkpoint(worker.loop_, gang),
          teardown(
              worker.loop_, worker.process_table_, gang, worker.shm_,
              [&worker](const protocol::Cleared& cleared) { worker.report_cleared(cleared); }) {
      teardown.set_grace(worker.order_.stop_timeout);
    }
    Gang gang;
    LastCheckpoint last_checkpoint;
    Teardown teardown;
  };

  Gang& gang() { return attempts_.back().gang; }
  Teardown& teardown() { return attempts_.back().teardown; }

  Task<> write_reports() {
    co_await outbox_.drain([this](std::string_view bytes) { return out_.write(bytes); });
    reports_written_ = true;
    depart(protocol::StopReason::launcher_gone);
  }

  Task<> read_orders() {
    protocol::FrameReader frames;
    std::vector<char> buffer(16384);
    while (const size_t count = co_await in_.read(buffer)) {
      silence_ = {};
      frames.feed({buffer.data(), count});
      while (auto frame = frames.next()) obey(protocol::decode_order(std::move(*frame)));
    }
    depart(protocol::StopReason::launcher_gone);
  }

  Task<> watch_keeper() {
    std::array<char, 1> nothing{};
    co_await keeper_.read(nothing);
    depart(protocol::StopReason::keeper_died);
  }

  void await_signal() {
    signals_.async_wait([this](asio::error_code, int signal) {
      await_signal();
      if (signal == SIGCHLD) {
        collect();
      } else {
        depart(protocol::StopReason::signalled, signal);
      }
    });
  }

  Task<> beat() {
    for (;;) {
      co_await pause_for(loop_, protocol::heartbeat_interval);
      send(keeper_.get(), "", 1, MSG_NOSIGNAL);
      const Instant now = Clock::now();
      memory_history_.observe(read_shm_use(), now);
      // Heartbeats must not pile up while the launcher is not reading them.
      if (const protocol::Heartbeat heartbeat = gang().heartbeat(now); silence_ < 30s)
        uplink_.send(heartbeat);
      attempts_.back().last_checkpoint.observe(now);
      shm_.claim(200);
      save_ledger();
      // Counted in heartbeats, so that a pause of our own is not taken for the launcher's silence.
      silence_ += protocol::heartbeat_interval;
      if (order_.host_timeout && silence_ > *order_.host_timeout) {
        depart(protocol::StopReason::launcher_silent);
      }
    }
  }

  void obey(const protocol::Stamped<protocol::Order>& order) {
    attempt_ = order.attempt;
    std::visit(
        Overloaded{
            [&](const protocol::Prepare& what) { start(loop_, prepare(what)); },
            [&](const protocol::Probe& targets) { start(loop_, answer(targets)); },
            [&](const protocol::Start& processes) { start_gang(processes); },
            [&](const protocol::Relay& relay) { gang().relay(relay); },
            [&](const protocol::Stop& how) { stop({}, how); },
            [&](const protocol::Watch& what) { inspector_.begin(what.job_addresses, directory_); },
            [&](protocol::Inspect) { inspector_.answer(); },
            [&](const protocol::Forward& signal) { uplink_.send(gang().forward(signal)); },
            [&](const protocol::Credit& credit) {
              uplink_.window += credit.bytes;
              uplink_.credited.notify();
            },
        },
        order.message);
  }

  Task<> prepare(protocol::Prepare order) {
    const size_t life = attempts_.size();
    if (teardown().begun()) co_return;
    order_ = std::move(order);
    teardown().set_grace(order_.stop_timeout);
    protocol::Prepared prepared = co_await preparation_.run(order_);
    if (teardown().begun() || attempts_.size() != life) co_return;
    const Instant now = Clock::now();
    memory_history_.observe(read_shm_use(), now);
    held_port_ = bind_free_port();
    prepared.free_port = held_port_.port;
    prepared.descriptor_limit = raise_descriptor_limit();
    prepared.lock_limit = raise_limit(RLIMIT_MEMLOCK);
    prepared.has_rdma = path_exists("/dev/infiniband");
    prepared.memory = memory_history_.observe(memory_history_.files().cgroup_of(getpid()), now);
    prepared.interfaces = list_interfaces(environment_variable("SSH_CONNECTION").value_or(""));
    if (!order_.probe_token.empty()) {
      if (!listener_) listener_.emplace(loop_, order_.probe_token);
      prepared.probe_port = listener_->port();
    }
    uplink_.send(prepared);
    if (prepared.gpus == 0 || std::exchange(follows_gpus_, true)) co_return;
    start(loop_, gpus_.follow(preparation_.base(), process_table_,
                              [this] { return !teardown().begun(); }));
  }

  Task<> answer(protocol::Probe order) {
    const size_t life = attempts_.size();
    const protocol::Probed probed = co_await probe(loop_, std::move(order), order_.probe_token);
    if (attempts_.size() == life) uplink_.send(probed);
  }

  void start_gang(const protocol::Start& order) {
    if (teardown().begun()) return;
    listener_.reset();
    preparation_.hold_copies();
    memory_history_.observe(memory_history_.files().cgroup_of(getpid()), Clock::now());
    shm_.begin();
    Spawn base = preparation_.base();
    inspector_.add_hook(base.environment);
    gang().start(preparation_.relocate(order), base, directory_);
    save_ledger();
  }

  void save_ledger() {
    Ledger current = ledger_;
    current.worker = getpid();
    current.segments = shm_.claimed();
    std::erase_if(current.processes, [&](const auto& entry) { return entry.first != keeper_pid_; });
    if (const auto self = proc_.stat(getpid())) current.processes[self->pid] = self->start_time;
    for (const auto& [pid, tree_process] : process_table_.tree_processes()) {
      current.processes[pid] = tree_process.stat.start_time;
    }
    if (current.processes == ledger_.processes && current.segments == ledger_.segments) return;
    try {
      current.save(directory_);
      ledger_ = std::move(current);
    } catch (const Error&) {
      return;  // A full disk is no reason to end the job: the old tag still finds all.
    }
  }

  void collect() {
    const ReapedProcesses reaped_processes = reap();
    gang().reaped(reaped_processes.reaped, Clock::now());
    helpers_.reaped(reaped_processes.reaped);
    if (reaped_processes.tree_empty) teardown().tree_empty();
  }

  void stop(protocol::Stopping why, protocol::Stop how) {
    if (!teardown().begun()) {
      collect();  // Processes that are already dead did not die of the stop.
      uplink_.send(why);
      inspector_.end();
    }
    teardown().begin(how);
    collect();
  }

  void report_cleared(protocol::Cleared cleared) {
    std::erase_if(cleared.stragglers, [&](const protocol::Descendant& process) {
      return helpers_.started(process.pid);
    });
    cleared.has_outputs = preparation_.has_outputs();
    uplink_.send(cleared);
    leaving_ |= departing_;
    if (leaving_ || !cleared.survivors.empty()) return exit_if_ready();
    process_table_ = ProcessTable(proc_);
    attempts_.emplace_back(*this);
  }

  void exit_if_ready() {
    if (!leaving_ || !teardown().done()) return;
    if (reports_written_) return loop_.stop();
    outbox_.finish();
    exit_deadline_.set(1s, [this] { loop_.stop(); });  // The connection may be dead.
  }

  /// Lets the trainers save their work, if they have any, and then leaves.
  void depart(protocol::StopReason reason, int signal = 0) {
    // Under sshd the keeper's death also closes our input, and either may be seen first.
    const protocol::Stopping why{
        .reason = getppid() != keeper_pid_ ? protocol::StopReason::keeper_died : reason,
        .signal = signal};
    // No more credit may come, and output must not hold up a process that is trying to exit.
    uplink_.window =
        reports_written_ ? INT64_MAX / 2 : std::max(uplink_.window, protocol::output_window);
    uplink_.credited.notify();
    if (teardown().begun() || (!departing_ && !gang().unsaved_work().any)) return leave(why);
    if (std::exchange(departing_, true)) return;
    uplink_.send(protocol::Departing{why});
    attempts_.back().last_checkpoint.begin(order_.stop_timeout, [this, why] { leave(why); });
  }

  /// Ends the tree, and then this process.
  void leave(protocol::Stopping why) {
    if (!std::exchange(leaving_, true)) {
      // With no launcher left to ask for SIGKILL, the grace period cannot be "off".
      if (!order_.stop_timeout) teardown().set_grace(1min);
      stop(why, {});
    }
    exit_if_ready();
  }

  Loop& loop_;
  fs::path directory_;
  Ledger ledger_;
  ProcFs proc_;

  Descriptor keeper_;
  pid_t keeper_pid_ = ledger_.processes.begin()->first;
  Descriptor in_{loop_, Fd(STDIN_FILENO)};
  /// A duplicate of stdout, so that the launcher sees the stream end only when this process is
  /// gone.
  Descriptor out_{loop_, duplicate(STDOUT_FILENO)};
  Outbox outbox_{loop_};
  int attempt_ = 1;
  Uplink uplink_{
      .send = [this](const protocol::Report& report) { outbox_.send(encode(report, attempt_)); },
      .credited = Signal(loop_)};
  asio::signal_set signals_{loop_, SIGCHLD, SIGTERM, SIGINT};
  Duration silence_{};

  protocol::Prepare order_{.host_timeout = 1min, .stop_timeout = 5s};
  HelperCommands helpers_{loop_};
  GpuWatch gpus_{loop_, helpers_};
  Preparation preparation_{helpers_, gpus_, directory_, ledger_.tag};
  std::optional<ProbeListener> listener_;
  BoundPort held_port_;

  ProcessTable process_table_{proc_};
  MemoryHistory memory_history_{MemoryFiles(proc_)};
  ShmWatch shm_{loop_, memory_history_, [this] { save_ledger(); }};
  std::list<AttemptState>
      attempts_;  ///< Earlier attempts stay, since their tasks may still be waiting.
  Inspector inspector_{loop_, process_table_, helpers_, [this](const protocol::Waits& waits) {
                         if (silence_ < 30s) uplink_.send(waits);
                       }};
  Alarm exit_deadline_{loop_};
  bool follows_gpus_ = false;
  bool departing_ = false;  ///< It will leave once the gang is gone.
  bool leaving_ = false;
  bool reports_written_ = false;
};

}  // namespace

int run_worker(const fs::path& directory, Ledger ledger, Fd keeper) {
  become_subreaper();
  Loop loop(1);
  const std::string tag = ledger.tag;
  Worker(loop, directory, std::move(ledger), std::move(keeper)).run();
  clear_directory(directory, tag);
  return 0;
}

}  // namespace drover::supervisor
