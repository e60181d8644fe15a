#include "launcher/session/host_connection.hpp"

namespace drover::launcher {

HostConnection::HostConnection(Dialer& dialer, HostSpec spec, size_t host, std::string job,
                               std::function<void(const Event&)> deliver)
    : loop_(dialer.loop()),
      remote_(dialer, std::move(spec)),
      host_(host),
      job_(std::move(job)),
      deliver_(std::move(deliver)),
      outbox_(loop_) {}

Task<> HostConnection::run(Connect how) {
  Event last;
  Remote::Running running;
  try {
    if (how.sweep) co_await remote_.sweep(job_, how.patient);
    running = co_await remote_.serve(job_);
  } catch (const HostError& error) {
    last = Obstacle{.host = host_,
                    .cause = error.cause,
                    .problem = {.what = error.what(), .advice = error.advice},
                    .transient = error.transient,
                    .unconfirmed = error.transient && remote_.was_connected()};
  } catch (const std::exception& error) {
    last = Obstacle{
        .host = host_, .cause = protocol::Cause::unreachable, .problem = {.what = error.what()}};
  }
  if (running.stream && !over()) {
    state_ = State::connected;
    start(loop_, write_orders(running.stream));
    const Ending ending = co_await read_reports(std::move(running));
    last = Hangup{.host = host_, .status = ending.status, .errors = ending.errors};
  }
  if (over()) co_return;
  state_ = State::over;
  outbox_.finish();
  deliver_(last);
}

Task<> HostConnection::write_orders(std::shared_ptr<ProgramStream> stream) {
  co_await outbox_.drain([&](std::string_view bytes) { return stream->write(bytes); });
  stream->end_input();
}

Task<Ending> HostConnection::read_reports(Remote::Running running) {
  protocol::FrameReader frames;
  frames.feed(running.unread);
  std::vector<char> buffer(65536);
  while (!over()) {
    std::vector<Reported> events;
    try {
      while (auto frame = frames.next()) {
        auto [attempt, report] = protocol::decode_report(std::move(*frame));
        events.push_back({.attempt = attempt, .report = std::move(report)});
      }
    } catch (const Error& error) {
      pass_on(events);
      remote_.close();
      co_return Ending{
          .errors =
              strf("something else wrote into the supervisor's stream, such as a login script: {}",
                   error.what())};
    }
    pass_on(events);
    // A host that floods must not starve the others.
    co_await pause_for(loop_, 0ms);
    const size_t count = co_await running.stream->read(buffer);
    if (count == 0) break;
    frames.feed({buffer.data(), count});
  }
  co_return co_await running.stream->wait();
}

void HostConnection::pass_on(std::vector<Reported>& reports) {
  // An event may make the job drop this connection, or renumber it.
  for (Reported& reported : reports) {
    reported.host = host_;
    if (!over()) deliver_(std::move(reported));
  }
}

void HostConnection::send(std::string_view frame) {
  if (connected()) outbox_.send(frame);
}

void HostConnection::drop() {
  state_ = State::over;
  outbox_.finish();
  remote_.close();
}

}  // namespace drover::launcher
