#include "tests/harness/simulation.hpp"

#include <algorithm>
#include <csignal>

#include "base/error.hpp"
#include "base/overloaded.hpp"

namespace drover::testing {

using namespace launcher;
using namespace protocol;

Simulation::Simulation(const Plan& planned, unsigned seed, Duration most_delay)
    : random_(seed),
      most_delay_(most_delay),
      job_(planned, {.job = "job-1"}, Goal::run, now_),
      hosts_(plan().hosts.size()),
      processes_(plan().processes.size()) {
  for (size_t host = 0; host < hosts_.size(); ++host) {
    report(host, Hello{});
    beat(host);
  }
  tick();
}

void Simulation::run_for(Duration time) {
  const Instant end = now_ + time;
  while (endings.empty() && queue_.begin()->first <= end) {
    auto next = queue_.extract(queue_.begin());
    now_ = next.key();
    next.mapped()();
  }
  if (endings.empty()) now_ = end;
}

void Simulation::run_until_running() {
  for (int seconds = 0; !running_; ++seconds) {
    if (seconds > 100) fail("the job does not start");
    run_for(1s);
  }
}

void Simulation::tick() {
  deliver(Tick{});
  later(job_.next_tick().value_or(Instant::max()), [this] { tick(); });
}

void Simulation::deliver(const Event& event) {
  const Instant start = Clock::now();
  const std::vector<Action> actions = job_.handle(event, now_);
  deciding += Clock::now() - start;
  ++events;
  for (const Action& action : actions) {
    std::visit(Overloaded{
                   [&](const Send& order) { send(order); },
                   [&](const Drop& drop) { hosts_[drop.host].gone = true; },
                   [&](Disconnect) {
                     on_disconnect();
                     for (size_t host = 0; host < hosts_.size(); ++host)
                       report(host, Event(Hangup{.host = host, .status = ExitStatus{.code = 0}}));
                   },
                   [&](const Connect& what) { connect(what.host, what.sweep); },
                   [&](const Retire& what) {
                     hosts_.erase(hosts_.begin() + static_cast<ptrdiff_t>(what.host));
                     processes_.assign(plan().processes.size(), {});
                     ++numbering_;
                   },
                   [&](const Sweep& sweep) {
                     ++sweeps;
                     later(after_delay(),
                           [=, this] { deliver(Swept{.host = sweep.host, .clean = true}); });
                   },
                   [&](const Collect&) {
                     later(after_delay(), [this] { deliver(Collected{Trained{}}); });
                   },
                   [&](const Fact& fact) {
                     running_ |= std::holds_alternative<BarrierOpened>(fact);
                     if (const auto* restarted = std::get_if<Restarted>(&fact)) {
                       restarts.push_back(*restarted);
                       running_ = false;
                       working = true;
                     }
                     if (const auto* saved = std::get_if<Checkpointed>(&fact))
                       saved_step = saved->step;
                     if (const auto* ended = std::get_if<Ended>(&fact)) endings.push_back(*ended);
                     if (const auto* warned = std::get_if<Warned>(&fact)) {
                       warnings.push_back(warned->text);
                     }
                   },
                   [](const auto&) {},
               },
               action);
  }
}

void Simulation::send(const Send& what) {
  // Shared, since it may be as large as the hosts are many.
  auto message = std::make_shared<Message>(what.order);
  if (const auto* relay = std::get_if<Relay>(&what.order)) {
    FrameReader frames;
    frames.feed(relay->body);
    message->instruction = decode_instruction(frames.next().value_or(Frame{}));
  }
  const size_t end = what.host ? *what.host + 1 : hosts_.size();
  for (size_t host = what.host.value_or(0); host < end; ++host) {
    carry(host, &Host::last_down, [=, this, attempt = job_.attempt()] {
      hosts_[host].attempt = attempt;
      obey(host, *message);
    });
  }
}

std::ranges::iota_view<size_t, size_t> Simulation::processes_on(size_t host) const {
  const auto& all = plan().processes;
  const auto own = std::ranges::equal_range(all, host, {}, &PlannedProcess::host);
  return std::views::iota(static_cast<size_t>(own.begin() - all.begin()),
                          static_cast<size_t>(own.end() - all.begin()));
}

void Simulation::connect(size_t host, bool same_machine) {
  hosts_[host] = {.cut = (same_machine && hosts_[host].cut) || launcher_cut_,
                  .connection = hosts_[host].connection + 1};
  for (const size_t process : processes_on(host)) processes_[process] = {};
  if (!hosts_[host].cut) return report(host, Hello{});
  later(now_ + 10s, [=, this] {
    deliver(Obstacle{.host = host, .cause = Cause::unreachable, .transient = true});
  });
}

void Simulation::carry(size_t host, Instant Host::* direction,
                       const std::function<void()>& arrival) {
  if (hosts_[host].cut || hosts_[host].gone) return;
  Instant& last = hosts_[host].*direction;
  last = std::max(last, after_delay());
  later(last, [=, this, numbering = numbering_, connection = hosts_[host].connection] {
    if (numbering == numbering_ && connection == hosts_[host].connection) arrival();
  });
}

void Simulation::report(size_t host, const Event& event) {
  carry(host, &Host::last_up, [=, this] { deliver(event); });
}

void Simulation::notify(size_t process, const ProcessMessage& notice) {
  if (!processes_[process].alive || processes_[process].frozen) return;
  report(plan().processes[process].host, Relay{.process = process, .body = encode(notice)});
}

void Simulation::obey(size_t host, const Message& message) {
  if (hosts_[host].gone) return;
  std::visit(Overloaded{
                 [&](const Prepare&) {
                   hosts_[host].stopping = false;
                   const auto address = strf("10.0.{}.{}", (host + 1) / 256, (host + 1) % 256);
                   report(host, Prepared{.descriptor_limit = 1 << 20,
                                         .memory = memory,
                                         .interfaces = {{.name = "eth0", .address = address}}});
                 },
                 [&](const Probe&) { report(host, Probed{}); },
                 [&](const Start& start) {
                   for (const ProcessSpec& spec : start.processes) {
                     if (hosts_[host].attempt > 1) processes_[spec.process] = {};
                     processes_[spec.process].alive = true;
                     processes_[spec.process].snapshot.process = spec.process;
                     report(host, Started{.process = spec.process, .pid = 100});
                   }
                 },
                 [&](const Relay& relay) {
                   for (const size_t process : processes_on(host)) {
                     if (relay.process.value_or(process) == process)
                       instruct(process, message.instruction);
                   }
                 },
                 [&](const Stop&) { stop(host, StopReason::ordered); },
                 [&](const Watch&) { hosts_[host].watched = true; },
                 [&](Inspect) { report(host, inspect(host, true)); },
                 [](const auto&) {},
             },
             message.order);
}

void Simulation::instruct(size_t process, const Instruction& instruction) {
  if (std::holds_alternative<JobConfig>(instruction)) notify(process, Reached{});
  if (const auto* save = std::get_if<Save>(&instruction);
      save != nullptr && plan().processes[process].role == Role::trainer) {
    later(now_ + checkpoint_time,
          [=, this, stop = save->stop] { notify(process, Saved{.stopping = stop}); });
  }
  if (std::holds_alternative<Dismiss>(instruction)) {
    exit({.process = process, .status = {.code = 0}});
  }
  if (const auto* release = std::get_if<Release>(&instruction);
      release != nullptr && release->gate != Gate::connected) {
    notify(process, Reached{.gate = static_cast<Gate>(static_cast<int>(release->gate) + 1)});
  }
}

void Simulation::exit(Exited end) {
  if (std::exchange(processes_[end.process].alive, false)) {
    report(plan().processes[end.process].host, end);
  }
}

void Simulation::stop(size_t host, StopReason reason) {
  if (std::exchange(hosts_[host].stopping, true)) return;
  report(host, Stopping{.reason = reason});
  for (const size_t process : processes_on(host)) {
    exit({.process = process, .status = {.signal = SIGTERM}, .asked = true});
  }
  report(host, Cleared{});
  lose_peers();
}

void Simulation::lose_peers() {
  if (std::exchange(peers_lost_in_, job_.attempt()) == job_.attempt()) return;
  for (size_t process = 0; process < processes_.size(); ++process) {
    if (plan().processes[process].role == Role::server || processes_[process].frozen) continue;
    later(now_ + Duration(random_below(100)), [=, this, attempt = job_.attempt()] {
      if (attempt != job_.attempt()) return;
      if (plan().trainers().passes_gates()) {
        notify(process, Failure{.cause = Cause::network, .message = "lost a peer"});
      }
      const bool aborts = !plan().trainers().passes_gates() && random_below(2) == 0;
      exit({.process = process,
            .status = aborts ? ExitStatus{.signal = SIGABRT} : ExitStatus{.code = 1},
            .body = "RuntimeError: Connection closed by peer\n"});
    });
  }
}

void Simulation::die(Exited end, std::optional<Failure> complaint) {
  if (complaint) notify(end.process, *complaint);
  exit(std::move(end));
  lose_peers();
}

void Simulation::finish() {
  for (size_t process = 0; process < processes_.size(); ++process) {
    if (plan().processes[process].role != Role::trainer) continue;
    later(after_delay(), [=, this] {
      if (plan().trainers().passes_gates()) return notify(process, Finished{});
      exit({.process = process, .status = {.code = 0}});
    });
  }
}

void Simulation::freeze(size_t process, char state) {
  processes_[process].frozen = true;
  processes_[process].snapshot.state = state;
  processes_[process].snapshot.stopped_pid = state == 'T' ? 100 : 0;
  working = false;
}

void Simulation::kill_keeper(size_t host) {
  stop(host, StopReason::keeper_died);
  kill_worker(host, {.signal = SIGKILL});
}

void Simulation::kill_worker(size_t host, ExitStatus status) {
  report(host, Event(Hangup{.host = host, .status = status}));
  hosts_[host].gone = true;
  lose_peers();
}

Waits Simulation::inspect(size_t host, bool asked) const {
  Waits waits{.asked = asked, .traffic = working};
  for (const size_t process : processes_on(host)) {
    if (processes_[process].alive) waits.processes.push_back({.process = process});
  }
  observe(host, waits);
  return waits;
}

void Simulation::beat(size_t host) {
  if (host >= hosts_.size()) return;
  Heartbeat heartbeat{.memory = memory};
  for (const size_t index : processes_on(host)) {
    Process& process = processes_[index];
    if (!process.alive) continue;
    if (working) process.snapshot.step = ++process.snapshot.beats;
    adjust(heartbeat.processes.emplace_back(process.snapshot));
  }
  report(host, heartbeat);
  if (hosts_[host].watched &&
      ++hosts_[host].beats % (inspection_interval / heartbeat_interval) == 0) {
    report(host, inspect(host, false));
  }
  later(now_ + heartbeat_interval, [=, this] { beat(host); });
}

}  // namespace drover::testing
