#pragma once

#include <functional>
#include <random>
#include <ranges>

#include "launcher/job/job.hpp"

namespace drover::testing {

/// A job against fake supervisors, on a fake clock. Each link keeps its own order, as a
/// stream does, and delays every message by a seeded random time.
class Simulation {
 public:
  Simulation(const launcher::Plan& planned, unsigned seed, Duration most_delay = 400ms);

  const launcher::Plan& plan() const { return job_.plan(); }
  launcher::Job& job() { return job_; }
  Instant now() const { return now_; }
  size_t random_below(size_t bound) { return random_() % bound; }

  /// Stops early when the job has ended.
  void run_for(Duration time);
  void run_until_running();
  void deliver(const launcher::Event& event);

  // What can happen.
  /// The other trainers then lose their peer, unless they are stopped first.
  void die(protocol::Exited end, std::optional<protocol::Failure> complaint = {});
  void finish();
  void freeze(size_t process, char state);
  void set_link(size_t host, bool up) { hosts_[host].cut = !up; }
  void set_launcher_link(bool up) {
    launcher_cut_ = !up;
    for (Host& host : hosts_) host.cut = !up;
  }
  void kill_keeper(size_t host);
  /// With the keeper too, if `status` is a signal.
  void kill_worker(size_t host, ExitStatus status);

  std::vector<launcher::Ended> endings;
  std::vector<std::string> warnings;
  std::vector<launcher::Restarted> restarts;
  std::optional<uint64_t> saved_step;  ///< That of the last checkpoint on record.
  /// What happens once the supervisors have been told to exit, and before they do.
  std::function<void()> on_disconnect = [] {};
  int sweeps = 0;
  uint64_t events = 0;
  Clock::duration deciding{};  ///< The real time that the job has spent on them.
  Duration checkpoint_time = 1s;
  bool working = true;  ///< Whether processes make progress.
  HostMemory memory{.total = 64 * gib, .available = 60 * gib};
  /// May change each sample on its way out.
  std::function<void(protocol::ProcessSnapshot&)> adjust = [](protocol::ProcessSnapshot&) {};
  /// Fills in what a supervisor sees of a command's processes. Left alone, none of them waits.
  std::function<void(size_t host, protocol::Waits&)> observe = [](size_t, protocol::Waits&) {};

 private:
  struct Host {
    Instant last_up;
    Instant last_down;
    bool cut = false;
    bool gone = false;
    bool stopping = false;
    bool watched = false;
    int beats = 0;
    int attempt = 1;
    int connection = 0;  ///< What is still on its way over an earlier one is lost.
  };
  struct Message {
    protocol::Order order;
    protocol::Instruction instruction{};  ///< What a Relay holds.
  };
  struct Process {
    bool alive = false;
    bool frozen = false;
    protocol::ProcessSnapshot snapshot;
  };

  void later(Instant time, std::function<void()> happening) {
    queue_.emplace(time, std::move(happening));
  }
  Instant after_delay() { return now_ + Duration(random_below(most_delay_.count() + 1)); }
  void carry(size_t host, Instant Host::* direction, const std::function<void()>& arrival);
  void report(size_t host, const launcher::Event& event);
  void report(size_t host, const protocol::Report& message) {
    report(host, launcher::Event(launcher::Reported{
                     .host = host, .attempt = hosts_[host].attempt, .report = message}));
  }
  void notify(size_t process, const protocol::ProcessMessage& notice);
  void send(const launcher::Send& what);
  std::ranges::iota_view<size_t, size_t> processes_on(size_t host) const;
  void obey(size_t host, const Message& message);
  void instruct(size_t process, const protocol::Instruction& instruction);
  void exit(protocol::Exited end);
  void stop(size_t host, protocol::StopReason reason);
  void connect(size_t host, bool same_machine);
  void lose_peers();
  protocol::Waits inspect(size_t host, bool asked) const;
  void beat(size_t host);
  void tick();

  std::mt19937 random_;
  Duration most_delay_;
  Instant now_ = Instant() + 1000h;
  launcher::Job job_;
  std::multimap<Instant, std::function<void()>> queue_;
  std::vector<Host> hosts_;
  std::vector<Process> processes_;
  bool running_ = false;
  bool launcher_cut_ = false;
  int numbering_ = 0;      ///< Counts the hosts that have left, since each renumbers the rest.
  int peers_lost_in_ = 0;  ///< The last attempt in which they were.
};

}  // namespace drover::testing
