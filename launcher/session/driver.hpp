#pragma once

#include <asio/signal_set.hpp>

#include <set>

#include "launcher/job/job.hpp"
#include "launcher/session/host_connection.hpp"
#include "launcher/session/job_observer.hpp"
#include "launcher/session/uploader.hpp"

namespace drover::launcher {

/// Does a job's I/O: it feeds the state machine, and carries out what that decides.
class Driver {
 public:
  Driver(Loop& loop, const Plan& plan, const Identity& identity, Goal goal, JobObserver& observer);

  /// Returns when the job has ended and its supervisors have exited. Ended is not given to the
  /// observer.
  Ended run();
  void deliver(const Event& event);
  /// Lets the hosts send more output, unless the observer is congested.
  void give_credit();
  const Job& job() const { return job_; }

 private:
  void carry_out(const Action& action);
  void send(const Send& order);
  Task<> keep_time();
  void connect(const Connect& what);

  Task<> sweep(Sweep what);

  Task<> copy(Copy what);
  Task<> collect(Collect what);
  void retire(size_t host);
  void note_outputs(const Reported& reported);
  Task<> conclude();
  void interrupt_download();
  void await_signal();

  Loop& loop_;
  std::string job_id_;
  Job job_;
  JobObserver& observer_;
  Dialer dialer_;
  Uploader uploader_;
  std::vector<std::unique_ptr<HostConnection>> connections_;
  std::vector<std::unique_ptr<HostConnection>> dropped_;  ///< Their tasks may still be waiting.
  std::vector<int64_t> owed_;      ///< Output taken from each host, and not yet credited.
  std::set<size_t> with_outputs_;  ///< The hosts that may have any, by their HostSpecs' numbers.
  asio::signal_set signals_;
  std::optional<Ended> ended_;
  bool download_interrupted_ = false;
};

/// How long a connection may take to answer.
Duration connect_patience(const Timeouts& timeouts);

}  // namespace drover::launcher
