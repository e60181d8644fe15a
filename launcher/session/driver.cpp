#include "launcher/session/driver.hpp"

#include <algorithm>
#include <csignal>

#include "base/overloaded.hpp"
#include "launcher/session/sweeping.hpp"

namespace drover {
namespace {

bool is_ignored(int signal) {
  struct sigaction action{};
  return sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

}  // namespace

Duration connect_patience(const Timeouts& timeouts) {
  return std::max<Duration>(timeouts.host.value_or(1min), 10s);
}

Driver::Driver(Loop& loop, Plan plan, const Identity& identity, Job::Goal goal, Audience& audience)
    : loop_(loop),
      job_id_(identity.job),
      job_(std::move(plan), identity, goal, Clock::now()),
      audience_(audience),
      dialer_(loop, job_.plan().config.access, connect_patience(job_.plan().config.timeouts)),
      courier_(loop),
      links_(job_.plan().hosts.size()),
      owed_(job_.plan().hosts.size()),
      signals_(loop, SIGINT, SIGTERM, SIGUSR1),
      last_wait_(loop) {
  signals_.add(SIGUSR2);
  if (!is_ignored(SIGHUP)) signals_.add(SIGHUP);
  // A launcher that is suspended loses its job.
  for (const int signal : {SIGTSTP, SIGTTOU, SIGPIPE}) std::signal(signal, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);
  raise_descriptor_limit();
}

Ended Driver::run() {
  for (size_t host = 0; host < links_.size(); ++host) connect({.host = host});
  start(loop_, keep_time());
  await_signal();
  loop_.run();
  signals_.clear();  // Nobody would act on them now.
  // The record is still to be written, and a closed terminal signals more than once.
  for (const int signal : {SIGUSR1, SIGUSR2, SIGHUP}) std::signal(signal, SIG_IGN);
  Ended ended = ended_.value_or(Ended{});
  note_doubts(ended);
  for (const auto& link : links_) link->drop();
  return ended;
}

void Driver::note_doubts(Ended& ended) {
  std::set<size_t> unseen;  // To exit.
  std::vector<size_t> untidy;
  for (size_t host = 0; host < links_.size(); ++host) {
    if (!links_[host]->over()) {
      unseen.insert(host);
      audience_.note(Fact(HostLittered{job_.plan().config.hosts[host].number}));
    } else if (littered_.contains(host) && cut_off_.contains(host)) {
      unseen.insert(host);
    } else if (littered_.contains(host)) {
      untidy.push_back(host);
    }
  }
  job_.doubt(unseen, ended);
  if (untidy.empty()) return;
  audience_.note(Say{strf("the job's directory is still on {}; `drover kill {}` removes it",
                          job_.plan().host_names(untidy), job_id_)});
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
  std::unique_ptr<HostLink>& link = links_[what.host];
  if (link) dropped_.emplace_back(std::move(link))->drop();
  link = std::make_unique<HostLink>(dialer_, job_.plan().config.hosts[what.host], what.host,
                                    job_id_, [this](const Event& event) { deliver(event); });
  owed_[what.host] = 0;
  cut_off_.erase(what.host);
  if (!what.sweep) littered_.erase(what.host);  // It is a spare.
  start(loop_, follow(*link, what));
}

Task<> Driver::follow(HostLink& link, Connect how) {
  co_await link.run(how);
  stop_if_done();
}

Task<> Driver::keep_time() {
  Instant next_beat;
  Instant next_word = Clock::now() + 5s;
  while (job_.next_tick()) {
    co_await pause_for(loop_, Job::tick_interval);
    deliver(Tick{});
    audience_.look_at(job_);
    give_credit();
    if (const auto copied = courier_.progress(); copied && Clock::now() >= next_word) {
      next_word = Clock::now() + 5s;
      audience_.note(Say{"copied " + *copied});
    }
    if (Clock::now() < next_beat) continue;
    next_beat = Clock::now() + heartbeat_interval - Job::tick_interval / 2;
    send({.order = Credit{}});
  }
}

void Driver::deliver(const Event& event) {
  const auto* reported = std::get_if<Reported>(&event);
  const auto* output = reported != nullptr ? std::get_if<Output>(&reported->report) : nullptr;
  if (output != nullptr && output->process < job_.plan().processes.size()) {
    audience_.note(*output);
    owed_[reported->host] += std::ssize(output->body);
    if (owed_[reported->host] >= output_window / 4) give_credit();
  }
  const std::optional<HostLittered> litter = note_litter(event);
  for (const Action& action : job_.handle(event, Clock::now())) carry_out(action);
  if (litter) audience_.note(Fact(*litter));
}

std::optional<HostLittered> Driver::note_litter(const Event& event) {
  std::optional<size_t> host;
  if (const auto* reported = std::get_if<Reported>(&event)) {
    if (std::holds_alternative<Hello>(reported->report)) littered_.erase(reported->host);
  } else if (const auto* hangup = std::get_if<Hangup>(&event)) {
    const ExitStatus status = hangup->status.value_or(ExitStatus{});
    if (!status.success() && status.code != worker_died_code) {
      littered_.insert(host.emplace(hangup->host));
    }
    if (!hangup->status) cut_off_.insert(hangup->host);
  }
  if (!host) return std::nullopt;
  return HostLittered{job_.plan().config.hosts[*host].number};
}

void Driver::give_credit() {
  if (audience_.congested()) return;
  for (size_t host = 0; host < links_.size(); ++host) {
    if (owed_[host] > 0) send({.host = host, .order = Credit{std::exchange(owed_[host], 0)}});
  }
}

void Driver::carry_out(const Action& action) {
  std::visit(Overloaded{
                 [&](const Send& order) { send(order); },
                 [&](const Drop& drop) { links_[drop.host]->drop(); },
                 [&](const Connect& what) { connect(what); },
                 [&](const Sweep& what) { start(loop_, sweep(what)); },
                 [&](const Copy& what) { start(loop_, copy(what)); },
                 [&](Recall) { courier_.recall(); },
                 [&](const Collect& what) { start(loop_, collect(what)); },
                 [&](const Say& say) { audience_.note(say); },
                 [&](const StepReport& step) { audience_.note(step); },
                 [&](const Fact& fact) {
                   if (const auto* ended = std::get_if<Ended>(&fact)) return hang_up(*ended);
                   if (std::holds_alternative<Restarted>(fact)) courier_.reopen();
                   audience_.note(fact);
                 },
             },
             action);
}

void Driver::send(const Send& order) {
  const std::string frame = encode(order.order, job_.attempt());
  if (order.host) return links_[*order.host]->send(frame);
  for (const auto& link : links_) link->send(frame);
}

Task<> Driver::sweep(Sweep what) {
  littered_.erase(what.host);
  const HostSpec spec = job_.plan().config.hosts[what.host];
  const auto failure = co_await sweep_host(dialer_, spec, job_id_, what.patient);
  deliver(Swept{.host = what.host, .clean = !failure});
}

Task<> Driver::tidy(size_t host) {
  const HostSpec spec = job_.plan().config.hosts[host];
  const auto failure = co_await sweep_host(dialer_, spec, job_id_, false);
  if (!failure) {
    littered_.erase(host);
    audience_.note(Fact(HostCleared{spec.number}));
  }
  --tidying_;
  stop_if_done();
}

Task<> Driver::copy(Copy what) {
  co_await pause_for(loop_, 0ms);  // Its answer must not overtake the job's other actions.
  Remote& remote = links_[what.host]->remote();
  deliver(Copied{co_await courier_.deliver(remote, std::move(what))});
}

Task<> Driver::collect(Collect what) {
  co_await pause_for(loop_, 0ms);  // As a copy's answer.
  std::vector<Remote*> hosts;
  hosts.reserve(links_.size());
  for (const auto& link : links_) hosts.push_back(&link->remote());
  deliver(co_await audience_.collect(std::move(hosts), std::move(what)));
}

void Driver::hang_up(Ended ended) {
  ended_ = std::move(ended);
  for (const auto& link : links_) link->hang_up();
  last_wait_.set(10s, [this] { loop_.stop(); });
  stop_if_done();
}

void Driver::stop_if_done() {
  if (!ended_) return;
  for (const size_t host : std::set(littered_)) {
    if (!tidied_.insert(host).second) continue;
    ++tidying_;
    last_wait_.set(10s, [this] { loop_.stop(); });
    start(loop_, tidy(host));
  }
  if (tidying_ == 0 && std::ranges::all_of(links_, &HostLink::over)) loop_.stop();
}

}  // namespace drover
