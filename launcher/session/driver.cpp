#include "launcher/session/driver.hpp"

#include <algorithm>
#include <csignal>

#include "base/overloaded.hpp"
#include "launcher/session/sweeping.hpp"

namespace drover::launcher {
namespace {

bool is_ignored(int signal) {
  struct sigaction action{};
  return sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

}  // namespace

Duration connect_patience(const Timeouts& timeouts) {
  return std::max<Duration>(timeouts.host.value_or(1min), 10s);
}

Driver::Driver(Loop& loop, const Plan& plan, const Identity& identity, Goal goal,
               JobObserver& observer)
    : loop_(loop),
      job_id_(identity.job),
      job_(plan, identity, goal, Clock::now()),
      observer_(observer),
      dialer_(loop, job_.plan().config().access, connect_patience(job_.plan().config().timeouts)),
      uploader_(loop, *plan.spec,
                [this](std::string text) { observer_.note(Notice{std::move(text)}); }),
      connections_(job_.plan().hosts.size()),
      owed_(job_.plan().hosts.size()),
      signals_(loop, SIGINT, SIGTERM, SIGUSR1) {
  dialer_.notice = [this](const std::string& text) { observer_.note(Notice{text}); };
  signals_.add(SIGUSR2);
  if (!is_ignored(SIGHUP)) signals_.add(SIGHUP);
  // A launcher that is suspended loses its job.
  for (const int signal : {SIGTSTP, SIGTTOU, SIGPIPE}) std::signal(signal, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);
  raise_descriptor_limit();
}

Ended Driver::run() {
  for (size_t host = 0; host < connections_.size(); ++host) connect({.host = host});
  start(loop_, keep_time());
  await_signal();
  loop_.run();
  signals_.clear();  // Nothing would handle these signals now.
  // The record is still to be written, and a closed terminal signals more than once.
  for (const int signal : {SIGUSR1, SIGUSR2, SIGHUP}) std::signal(signal, SIG_IGN);

  for (const auto& connection : connections_) connection->drop();
  return ended_.value_or(Ended{});
}

void Driver::await_signal() {
  signals_.async_wait([this](asio::error_code error, int signal) {
    if (error) return;
    await_signal();
    if (signal == SIGUSR1 || signal == SIGUSR2) return deliver(CheckpointWanted{signal});
    deliver(signal == SIGINT ? Event(Interrupted{}) : Terminated{signal});
  });
}

void Driver::connect(const Connect& what) {
  std::unique_ptr<HostConnection>& connection = connections_[what.host];
  if (connection) dropped_.emplace_back(std::move(connection))->drop();
  connection =
      std::make_unique<HostConnection>(dialer_, job_.plan().machines[what.host], what.host, job_id_,
                                       [this](const Event& event) { deliver(event); });
  owed_[what.host] = 0;
  start(loop_, connection->run(what));
}

Task<> Driver::keep_time() {
  Instant next_beat;
  Instant next_word = Clock::now() + 5s;
  for (;;) {
    co_await pause_for(loop_, Job::tick_interval);
    deliver(Tick{});
    observer_.look_at(job_);
    give_credit();
    if (const auto copied = uploader_.progress(); copied && Clock::now() >= next_word) {
      next_word = Clock::now() + 5s;
      observer_.note(Notice{"copied " + *copied});
    }
    if (Clock::now() < next_beat) continue;
    next_beat = Clock::now() + protocol::heartbeat_interval - Job::tick_interval / 2;
    send({.order = protocol::Credit{}});
  }
}

void Driver::deliver(const Event& event) {
  if (ended_ && std::holds_alternative<Interrupted>(event)) return interrupt_download();
  const auto* reported = std::get_if<Reported>(&event);
  if (reported != nullptr) note_outputs(*reported);
  const auto* output =
      reported != nullptr ? std::get_if<protocol::Output>(&reported->report) : nullptr;
  if (output != nullptr && output->process < job_.plan().processes.size()) {
    observer_.note(*output);
    owed_[reported->host] += std::ssize(output->body);
    if (owed_[reported->host] >= protocol::output_window / 4) give_credit();
  }

  for (const Action& action : job_.handle(event, Clock::now())) carry_out(action);
}

void Driver::give_credit() {
  if (observer_.congested()) return;
  for (size_t host = 0; host < connections_.size(); ++host) {
    if (owed_[host] > 0)
      send({.host = host, .order = protocol::Credit{std::exchange(owed_[host], 0)}});
  }
}

void Driver::carry_out(const Action& action) {
  std::visit(Overloaded{
                 [&](const Send& order) { send(order); },
                 [&](const Drop& drop) { connections_[drop.host]->drop(); },
                 [&](Disconnect) {
                   for (const auto& connection : connections_) connection->hang_up();
                 },
                 [&](const Connect& what) { connect(what); },
                 [&](const Sweep& what) { start(loop_, sweep(what)); },
                 [&](const Retire& what) { retire(what.host); },
                 [&](const Copy& what) { start(loop_, copy(what)); },
                 [&](CancelUploads) { uploader_.cancel_uploads(); },
                 [&](const Collect& what) { start(loop_, collect(what)); },
                 [&](const Notice& say) { observer_.note(say); },
                 [&](const protocol::StepReport& step) { observer_.note(step); },
                 [&](const Fact& fact) {
                   if (const auto* ended = std::get_if<Ended>(&fact)) {
                     ended_ = *ended;
                     return start(loop_, conclude());
                   }
                   if (std::holds_alternative<Restarted>(fact)) uploader_.reopen();
                   observer_.note(fact);
                 },
             },
             action);
}

void Driver::send(const Send& order) {
  const std::string frame = encode(order.order, job_.attempt());
  if (order.host) return connections_[*order.host]->send(frame);
  for (const auto& connection : connections_) connection->send(frame);
}

void Driver::retire(size_t host) {
  const auto at = static_cast<ptrdiff_t>(host);
  dropped_.emplace_back(std::move(connections_[host]))->drop();
  connections_.erase(connections_.begin() + at);
  owed_.erase(owed_.begin() + at);
  for (size_t later = host; later < connections_.size(); ++later)
    connections_[later]->renumber(later);
}

void Driver::note_outputs(const Reported& reported) {
  const size_t number = connections_[reported.host]->remote().host().number;
  const auto* cleared = std::get_if<protocol::Cleared>(&reported.report);
  if (cleared != nullptr && !cleared->has_outputs) with_outputs_.erase(number);
  if (std::holds_alternative<protocol::Started>(reported.report)) with_outputs_.insert(number);
}

Task<> Driver::conclude() {
  std::vector<Remote*> hosts;
  for (const auto& connection : connections_) {
    if (with_outputs_.erase(connection->remote().host().number) > 0)
      hosts.push_back(&connection->remote());
  }
  ended_ = co_await observer_.conclude(ended_.value_or(Ended{}), hosts, !with_outputs_.empty());
  loop_.stop();
}

void Driver::interrupt_download() {
  if (std::exchange(download_interrupted_, true)) return loop_.stop();
  observer_.note(Notice{"fetching the outputs; another Ctrl-C leaves them for `drover fetch`"});
}

Task<> Driver::sweep(Sweep what) {
  const HostSpec spec = job_.plan().machines[what.host];
  const auto failure = co_await sweep_host(dialer_, spec, job_id_, what.patient);
  deliver(Swept{.host = what.host, .clean = !failure});
}

Task<> Driver::copy(Copy what) {
  co_await pause_for(loop_, 0ms);  // Copied must not overtake the job's other actions.
  Remote& remote = connections_[what.host]->remote();
  deliver(Copied{co_await uploader_.deliver(remote, std::move(what))});
}

Task<> Driver::collect(Collect what) {
  co_await pause_for(loop_, 0ms);  // Collected must not overtake the job's other actions.
  std::vector<Remote*> hosts;
  hosts.reserve(connections_.size());
  for (const auto& connection : connections_) hosts.push_back(&connection->remote());
  deliver(co_await observer_.collect(std::move(hosts), std::move(what)));
}

}  // namespace drover::launcher
