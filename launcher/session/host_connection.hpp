#pragma once

#include "launcher/job/events.hpp"
#include "launcher/session/remote.hpp"

namespace drover::launcher {

/// The connection to one host's supervisor: orders go in, and events come out.
class HostConnection {
 public:
  HostConnection(Dialer& dialer, HostSpec spec, size_t host, std::string job,
                 std::function<void(const Event&)> deliver);

  /// Connects, and delivers events until the stream ends. With `how.sweep`, first clears whatever
  /// an earlier supervisor of the job left on the host.
  Task<> run(Connect how);
  bool connected() const { return state_ == State::connected; }
  bool over() const { return state_ == State::over; }
  /// Sends an encoded order, or drops it if the host is not connected.
  void send(std::string_view frame);
  /// Lets the supervisor exit.
  void hang_up() { outbox_.finish(); }
  void drop();

  /// Its events are of this host from now on.
  void renumber(size_t host) { host_ = host; }
  Remote& remote() { return remote_; }

 private:
  enum class State { connecting, connected, over };

  Task<> write_orders(std::shared_ptr<ProgramStream> stream);
  Task<Ending> read_reports(Remote::Running running);
  void pass_on(std::vector<Reported>& reports);

  Loop& loop_;
  Remote remote_;
  size_t host_;
  std::string job_;
  std::function<void(const Event&)> deliver_;
  Outbox outbox_;
  State state_ = State::connecting;
};

}  // namespace drover::launcher
