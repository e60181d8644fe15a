#include "supervisor/service/worker.hpp"

#include <asio/signal_set.hpp>
#include <sys/socket.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/overloaded.hpp"
#include "supervisor/host/network.hpp"
#include "supervisor/host/survey.hpp"
#include "supervisor/process/gang.hpp"
#include "supervisor/service/preparation.hpp"
#include "supervisor/service/teardown.hpp"

namespace drover {
namespace {

class Worker {
 public:
  Worker(Loop& loop, fs::path directory, Ledger ledger, Fd keeper)
      : loop_(loop),
        directory_(std::move(directory)),
        ledger_(std::move(ledger)),
        keeper_(loop, std::move(keeper)) {}

  void run() {
    signals_.add(SIGHUP);
    await_signal();
    save_ledger();
    outbox_.send(supervisor_greeting);
    uplink_.send(Hello{
        .build = hash_file("/proc/self/exe"), .keeper_pid = keeper_pid_, .worker_pid = getpid()});
    start(loop_, write_reports());
    start(loop_, read_orders());
    start(loop_, watch_keeper());
    start(loop_, beat());
    loop_.run();
  }

 private:
  Task<> write_reports() {
    co_await outbox_.drain([this](std::string_view bytes) { return out_.write(bytes); });
    reports_written_ = true;
    leave(StopReason::launcher_gone);
  }

  Task<> read_orders() {
    FrameReader frames;
    std::vector<char> buffer(16384);
    while (const size_t count = co_await in_.read(buffer)) {
      silence_ = {};
      frames.feed({buffer.data(), count});
      while (auto frame = frames.next()) obey(decode_order(std::move(*frame)));
    }
    leave(StopReason::launcher_gone);
  }

  Task<> watch_keeper() {
    std::array<char, 1> nothing{};
    co_await keeper_.read(nothing);
    leave(StopReason::keeper_died);
  }

  void await_signal() {
    signals_.async_wait([this](asio::error_code, int signal) {
      await_signal();
      if (signal == SIGCHLD) {
        collect();
      } else {
        leave(StopReason::signalled, signal);
      }
    });
  }

  Task<> beat() {
    for (;;) {
      co_await pause_for(loop_, heartbeat_interval);
      send(keeper_.get(), "", 1, MSG_NOSIGNAL);
      const Instant now = Clock::now();
      witness_.observe(read_shm_use(), now);
      // Nobody may be reading them, and they must not pile up.
      if (Sample sample = gang_.sample(now); silence_ < 30s) uplink_.send(sample);
      shm_.claim(200);
      save_ledger();
      // Counted in beats, so that a pause of our own is not taken for the launcher's silence.
      silence_ += heartbeat_interval;
      if (host_timeout_ && silence_ > *host_timeout_) leave(StopReason::launcher_silent);
    }
  }

  void obey(const Stamped<Order>& order) {
    attempt_ = order.attempt;
    std::visit(Overloaded{
                   [&](const Prepare& prepare) { begin_preparation(prepare); },
                   [&](const Probe& targets) { start(loop_, answer(targets)); },
                   [&](const Start& processes) { start_gang(processes); },
                   [&](const Relay& relay) { gang_.relay(relay); },
                   [&](const Stop& how) { stop({}, how); },
                   [&](const Credit& credit) {
                     uplink_.window += credit.bytes;
                     uplink_.credited.notify();
                   },
               },
               order.message);
  }

  void begin_preparation(const Prepare& order) {
    host_timeout_ = order.host_timeout;
    teardown_.set_grace(order.stop_timeout);
    preparation_ = std::make_unique<Preparation>(order, directory_, ledger_.tag);
    if (!preparation_->setup()) return finish_preparation();
    setup_deadline_.set(order.setup_timeout, [this] { end_setup(std::nullopt); });
  }

  void end_setup(std::optional<ExitStatus> status) {
    setup_deadline_.cancel();
    preparation_->setup_ended(status);
    if (!teardown_.begun()) finish_preparation();
  }

  void finish_preparation() {
    const Instant now = Clock::now();
    witness_.observe(read_shm_use(), now);
    Prepared prepared{
        .problems = preparation_->finish(),
        .directory = directory_,
        .cores = count_cores(),
        .gpus = count_gpus(preparation_->base().environment),
        .descriptor_limit = raise_descriptor_limit(),
        .memory = witness_.observe(witness_.files().cgroup_of(getpid()), now),
        .interfaces = list_interfaces(environment_variable("SSH_CONNECTION").value_or(""))};
    if (const std::string& token = preparation_->order().probe_token; !token.empty()) {
      prepared.probe_port = listener_.emplace(loop_, token).port();
    }
    held_port_ = bind_free_port();
    prepared.free_port = held_port_.port;
    uplink_.send(prepared);
  }

  Task<> answer(Probe order) {
    uplink_.send(co_await probe(loop_, std::move(order), preparation_->order().probe_token));
  }

  void start_gang(const Start& order) {
    if (teardown_.begun()) return;
    listener_.reset();
    held_port_ = {};
    witness_.observe(witness_.files().cgroup_of(getpid()), Clock::now());
    shm_.begin();
    gang_.start(order, preparation_->base(), directory_);
    save_ledger();
  }

  void save_ledger() {
    Ledger current = ledger_;
    current.segments = shm_.claimed();
    std::erase_if(current.processes, [&](const auto& entry) { return entry.first != keeper_pid_; });
    if (const auto self = proc_.stat(getpid())) current.processes[self->pid] = self->start_time;
    for (const auto& [pid, member] : census_.members())
      current.processes[pid] = member.stat.start_time;
    if (current.processes == ledger_.processes && current.segments == ledger_.segments) return;
    try {
      current.save(directory_);
      ledger_ = std::move(current);
    } catch (const Error&) {
      return;  // A full disk is no reason to end the job: the old ledger's tag still finds it all.
    }
  }

  void collect() {
    const Harvest harvest = reap();
    gang_.reaped(harvest.reaped, Clock::now());
    for (const Reaped& end : harvest.reaped) {
      if (preparation_ && preparation_->setup() == end.pid) end_setup(end.status);
    }
    if (harvest.tree_empty) teardown_.tree_empty();
  }

  void stop(Stopping why, Stop how) {
    if (!teardown_.begun()) {
      collect();  // Whatever is dead already did not die of this.
      uplink_.send(why);
    }
    teardown_.begin(how);
    collect();
  }

  void report_cleared(const Cleared& cleared) {
    uplink_.send(cleared);
    exit_if_ready();
  }

  void exit_if_ready() {
    if (!leaving_ || !teardown_.done()) return;
    if (reports_written_) return loop_.stop();
    outbox_.finish();
    last_words_.set(1s, [this] { loop_.stop(); });  // The link may be dead.
  }

  /// Ends the tree, and then this process.
  void leave(StopReason reason, int signal = 0) {
    // No more credit may come, and output must not hold up a process that is trying to exit.
    uplink_.window = reports_written_ ? INT64_MAX / 2 : std::max(uplink_.window, output_window);
    uplink_.credited.notify();
    if (!std::exchange(leaving_, true)) {
      // With nobody left to ask for SIGKILL, the wait for it cannot be "off".
      if (!teardown_.grace()) teardown_.set_grace(1min);
      // Under sshd the keeper's death also closes our input, and either may be seen first.
      stop(
          {.reason = getppid() != keeper_pid_ ? StopReason::keeper_died : reason, .signal = signal},
          {});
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
  Descriptor out_{loop_, Fd(STDOUT_FILENO)};
  Outbox outbox_{loop_};
  int attempt_ = 1;
  Uplink uplink_{.send = [this](const Report& report) { outbox_.send(encode(report, attempt_)); },
                 .credited = Signal(loop_)};
  asio::signal_set signals_{loop_, SIGCHLD, SIGTERM, SIGINT};
  Duration silence_{};
  Timeout host_timeout_ = 1min;

  std::unique_ptr<Preparation> preparation_;
  Alarm setup_deadline_{loop_};
  std::optional<ProbeListener> listener_;
  BoundPort held_port_;

  Census census_{proc_};
  Witness witness_{MemoryFiles(proc_)};
  Gang gang_{loop_, census_, witness_, uplink_};
  ShmWatch shm_{loop_, witness_, [this] { save_ledger(); }};
  Teardown teardown_{loop_, census_, gang_, shm_,
                     [this](const Cleared& cleared) { report_cleared(cleared); }};
  Alarm last_words_{loop_};
  bool leaving_ = false;
  bool reports_written_ = false;
};

}  // namespace

int run_worker(const fs::path& directory, Ledger ledger, Fd keeper) {
  become_subreaper();
  Loop loop(1);
  Worker(loop, directory, std::move(ledger), std::move(keeper)).run();
  clear_directory(directory);
  return 0;
}

}  // namespace drover
