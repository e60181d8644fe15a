#include "launcher/coordinator/client.hpp"

#include <csignal>

#include "base/terminal.hpp"
#include "base/text.hpp"
#include "launcher/display/descriptions.hpp"
#include "launcher/plan/artifacts.hpp"
#include "launcher/record/reader.hpp"
#include "launcher/session/downloads.hpp"
#include "protocol/release.hpp"

namespace drover::launcher {
namespace {

/// For a connection, and for an answer to a poll. Somebody is waiting for it.
constexpr Duration link_patience = 10s;
constexpr Duration work_patience = 30s;

void tell(const std::string& text) {
  show(2, describe_notice("drover", text));
}

void throw_if(const std::optional<Obstacle>& obstacle) {
  if (!obstacle) return;
  HostError error(obstacle->cause, obstacle->problem.what, obstacle->problem.advice);
  error.transient = obstacle->transient;
  throw HostError(error);
}

}  // namespace

Access access_on_coordinator(const Config& config) {
  Access access = config.access;
  // The variable is this machine's, and a path in the cluster file is every host's.
  if (const auto own = environment_variable("DROVER_SSH_CONFIG");
      own && fs::absolute(*own) == access.ssh_config)
    access.ssh_config.clear();
  for (const auto* hosts : {&config.hosts, &config.spares}) {
    for (const HostSpec& host : *hosts) {
      if (config.coordinator && host.address == config.coordinator->address &&
          host.port == config.coordinator->port && !access.traits().scheduled)
        access.own_host = host.name;
    }
  }
  return access;
}

Coordinator::Coordinator(CoordinatorAddress address)
    : address_(std::move(address)),
      build_(pack_launcher(hash_memo())),
      dialer_(loop_, address_.access, link_patience) {
  std::signal(SIGPIPE, SIG_IGN);
}

std::vector<std::string> Coordinator::program_paths() const {
  return {build_.artifact.copy_path(), build_.program_folder, dialer_.build().copy_path()};
}

void Coordinator::disconnect() {
  if (remote_) remote_->close();
  loop_.restart();
  loop_.poll();  // The connection's tasks end.
  stream_.reset();
  remote_.reset();
}

void Coordinator::run(const std::function<Task<>()>& task, bool may_repeat) {
  // Many jobs of one coordinator need not each wait for the same failure.
  if (failure_ && (!failure_->transient || Clock::now() < failed_at_ + 500ms))
    throw HostError(*failure_);
  failure_.reset();
  const bool was_idle = remote_ && Clock::now() > used_at_ + link_patience;
  if (!remote_) remote_ = std::make_unique<Remote>(dialer_, address_.host);
  remote_->set_patience(work_patience);
  std::exception_ptr error;
  const auto guarded = [&]() -> Task<> {
    try {
      co_await task();
    } catch (const std::exception&) {
      error = std::current_exception();
    }
    loop_.stop();
  };
  loop_.restart();
  start(loop_, guarded());
  loop_.run();
  used_at_ = Clock::now();
  if (!error) return;
  const bool was_connected = remote_->was_connected();
  disconnect();
  try {
    std::rethrow_exception(error);
  } catch (const HostError& failure) {
    if (was_idle && may_repeat && failure.transient) return run(task, false);
    if (!was_connected || failure.transient) failure_ = failure;
    failed_at_ = Clock::now();
    throw;
  }
}

Task<std::vector<protocol::Staging>> Coordinator::send(Uploader& uploader,
                                                       std::vector<protocol::Artifact> artifacts) {
  const Remote::Running locator = co_await remote_->run(R"(locate "$s")", "");
  FrameStream stream(*remote_, locator, "cannot look for the job's files");
  const protocol::Order order = protocol::Prepare{.artifacts = std::move(artifacts)};
  co_await stream.send(encode(order, 0));
  protocol::Frame frame = co_await stream.expect();
  co_await stream.finish();
  auto found = std::get<protocol::Prepared>(protocol::decode_report(std::move(frame)).message);
  if (!found.problems.empty())
    throw HostError(protocol::Cause::preflight, found.problems[0].what, found.problems[0].advice);

  Copy copy;
  uint64_t bytes = 0;
  std::vector<std::string> kinds;
  for (const protocol::Staging& staging : found.stagings) {
    if (staging.lacking.empty()) continue;
    copy.stagings.push_back(staging);
    bytes += staging.lacking_bytes;
    kinds.push_back("the " + staging.kind);
  }
  if (kinds.empty()) co_return found.stagings;
  tell(strf("copying {} of {} to {}, under {}", format_size(bytes), listed(kinds), name(),
            address_.access.scratch));
  Alarm next_word(loop_);
  const std::function<void()> report = [&] {
    if (const auto copied = uploader.progress()) tell("copied " + *copied);
    next_word.set(5s, report);
  };
  next_word.set(5s, report);
  const auto obstacle = co_await uploader.deliver(*remote_, copy);
  throw_if(obstacle);
  co_return found.stagings;
}

Task<std::unique_ptr<FrameStream>> Coordinator::start_program() {
  const std::string program = build_.program_folder + "/drover";
  auto outcome = co_await remote_->start_coordinator(program);
  if (const auto* ending = std::get_if<Ending>(&outcome);
      ending != nullptr && ending->status && address_.access.prefix.empty()) {
    const JobSpec none;
    Uploader uploader(loop_, none, tell);
    const std::vector artifacts{build_.artifact};
    co_await send(uploader, artifacts);
    outcome = co_await remote_->start_coordinator(program);
  }
  constexpr const char* own_build_advice =
      "install this release of Drover there, and name its directory in cluster.prefix";
  if (const auto* ending = std::get_if<Ending>(&outcome)) {
    HostError error = remote_->failure("cannot start the launcher", *ending);
    if (error.cause == protocol::Cause::preflight) error.advice = own_build_advice;
    throw HostError(error);
  }
  auto stream = std::make_unique<FrameStream>(*remote_, std::get<Remote::Running>(outcome),
                                              "the launcher does not answer");
  protocol::Frame frame = co_await stream->expect();
  const auto release =
      std::get<coordinator::Welcome>(coordinator::decode_reply(std::move(frame))).release;
  if (release == protocol::release()) co_return stream;
  throw HostError(
      protocol::Cause::preflight,
      strf("its Drover is release {}, and this one is {}", release, protocol::release()),
      own_build_advice);
}

Task<coordinator::Reply> Coordinator::exchange(std::string request, TakePiece take) {
  if (!stream_) stream_ = co_await start_program();
  remote_->set_patience(link_patience);  // It sends busy frames while it works.
  co_await stream_->send(std::move(request));
  for (;;) {
    protocol::Frame frame = co_await stream_->expect();
    const auto piece = protocol::as_piece(frame);
    if (!piece) co_return coordinator::decode_reply(std::move(frame));
    if (take) take(*piece);
  }
}

coordinator::Polled Coordinator::poll(const coordinator::Poll& request, const TakePiece& take) {
  const std::string wire = to_wire(coordinator::to_frame(coordinator::Request(request)));
  coordinator::Reply reply;
  run([&]() -> Task<> { reply = co_await exchange(wire, take); });
  if (const auto* done = std::get_if<coordinator::Done>(&reply))
    fail("on {}: {}", name(), done->refusal);
  return std::get<coordinator::Polled>(std::move(reply));
}

coordinator::Done Coordinator::ask(const coordinator::Request& request) {
  const std::string wire = to_wire(coordinator::to_frame(request));
  const TakePiece none;
  coordinator::Reply reply;
  run([&]() -> Task<> { reply = co_await exchange(wire, none); });
  auto done = std::get<coordinator::Done>(std::move(reply));
  if (!done.refusal.empty()) fail("on {}: {}", name(), done.refusal);
  return done;
}

coordinator::Done Coordinator::hand_over(const coordinator::Handover& job,
                                         const std::map<std::string, std::string>& attachments) {
  std::vector<std::string> frames;
  for (const auto& [label, bytes] : attachments) {
    for (size_t at = 0; at < bytes.size(); at += protocol::FilePiece::most_bytes) {
      frames.push_back(to_wire(to_frame(
          protocol::FilePiece{.name = label,
                              .offset = at,
                              .bytes = bytes.substr(at, protocol::FilePiece::most_bytes)})));
    }
  }
  frames.push_back(to_wire(coordinator::to_frame(coordinator::Request(job))));
  coordinator::Done done;
  run(
      [&]() -> Task<> {
        const std::unique_ptr<FrameStream> stream = co_await start_program();
        for (const std::string& frame : frames) co_await stream->send(frame);
        for (auto frame = co_await stream->next(); frame; frame = co_await stream->next())
          done = std::get<coordinator::Done>(coordinator::decode_reply(std::move(*frame)));
      },
      false);
  if (!done.refusal.empty()) fail("on {}: {}", name(), done.refusal);
  return done;
}

std::map<std::string, std::string> Coordinator::send_artifacts(const JobSpec& spec) {
  const std::vector<protocol::Artifact> artifacts = all_artifacts(spec);
  std::map<std::string, std::string> copies;
  if (artifacts.empty()) return copies;
  Uploader uploader(loop_, spec, tell);
  run([&]() -> Task<> {
    const auto stagings = co_await send(uploader, artifacts);
    for (const protocol::Staging& staging : stagings) {
      if (staging.is_copy()) copies[staging.kind] = staging.path;
    }
  });
  return copies;
}

void Coordinator::send_snapshot(const JobSpec& spec, const std::string& destination) {
  Uploader uploader(loop_, spec, tell);
  const Copy copy{.snapshot = destination};
  std::optional<Obstacle> obstacle;
  run([&]() -> Task<> {
    obstacle = co_await uploader.deliver(*remote_, copy);
    // A snapshot that cannot be made is no fault of the connection's.
    if (obstacle && obstacle->cause != protocol::Cause::bad_data) throw_if(obstacle);
  });
  throw_if(obstacle);
}

std::string Coordinator::read_file(const std::string& path) {
  std::string text;
  const std::function<Task<>(std::string_view)> take = [&](std::string_view bytes) -> Task<> {
    text += bytes;
    co_return;
  };
  run([&] {
    text.clear();
    return remote_->fetch(path, take);
  });
  return text;
}

void Coordinator::download(const std::string& folder, const fs::path& draft,
                           const protocol::FileSizes& known) {
  Alarm slow(loop_);
  slow.set(2s, [this] { tell("fetching the results from " + name()); });
  run([&] { return download_tree(*remote_, Tree::plain, folder, draft, known); });
}

}  // namespace drover::launcher
