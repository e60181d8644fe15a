#pragma once

#include <asio/signal_set.hpp>

#include <set>

#include "launcher/job/job.hpp"
#include "launcher/session/courier.hpp"
#include "launcher/session/host_link.hpp"

namespace drover {

/// Whoever follows a job: the screen and the record for a launch, nobody for a check.
class Audience {
 public:
  virtual ~Audience() = default;

  virtual void note(const Fact& /*fact*/) {}
  virtual void note(const Say& /*say*/) {}
  virtual void note(const StepReport& /*step*/) {}
  virtual void note(const Output& /*output*/) {}
  /// A few times a second.
  virtual void look_at(const Job& /*job*/) {}
  /// Whether the hosts should hold their output back.
  virtual bool congested() const { return false; }
  virtual Task<Collected> collect(std::vector<Remote*> /*hosts*/, Collect /*what*/) {
    co_return Collected{};
  }
};

/// Does a job's I/O: it feeds the state machine, and carries out what that decides.
class Driver {
 public:
  Driver(Loop& loop, Plan plan, const Identity& identity, Job::Goal goal, Audience& audience);

  /// Returns when the job has ended and its supervisors have exited. Ended is not given to the
  /// audience.
  Ended run();
  void deliver(const Event& event);
  /// Lets the hosts send more output, unless the audience is congested.
  void give_credit();
  const Job& job() const { return job_; }

 private:
  void carry_out(const Action& action);
  void send(const Send& order);
  Task<> keep_time();
  void connect(const Connect& what);
  Task<> follow(HostLink& link, Connect how);
  Task<> sweep(Sweep what);
  Task<> tidy(size_t host);
  std::optional<HostLittered> note_litter(const Event& event);
  Task<> copy(Copy what);
  Task<> collect(Collect what);
  void await_signal();
  void hang_up(Ended ended);
  void stop_if_done();
  void note_doubts(Ended& ended);

  Loop& loop_;
  std::string job_id_;
  Job job_;
  Audience& audience_;
  Dialer dialer_;
  Courier courier_;
  std::vector<std::unique_ptr<HostLink>> links_;
  std::vector<std::unique_ptr<HostLink>> dropped_;  ///< Tasks of theirs may still be waiting.
  std::vector<int64_t> owed_;  ///< Output taken from each host, and not yet credited.
  /// Hosts whose supervisor was killed or cut off, and that no sweep has seen to. Once its tree has
  /// ended the job has no reason for one, but its directory may still be there.
  std::set<size_t> littered_;
  std::set<size_t> cut_off_;  ///< Those of them whose supervisor may be, too.
  std::set<size_t> tidied_;   ///< Those of them for which that has been tried.
  size_t tidying_ = 0;
  asio::signal_set signals_;
  std::optional<Ended> ended_;
  Alarm last_wait_;
};

/// How long a connection may take to answer.
Duration connect_patience(const Timeouts& timeouts);

}  // namespace drover
