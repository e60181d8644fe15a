#pragma once

#include "launcher/bundle/runtime.hpp"
#include "launcher/coordinator/messages.hpp"
#include "launcher/session/frame_stream.hpp"
#include "launcher/session/uploader.hpp"

namespace drover::launcher {

/// The launch machine's connection to a coordinator. It connects when it is first needed, and again
/// after a failure. Its calls block, and throw HostError.
class Coordinator {
 public:
  using TakePiece = std::function<void(const protocol::FilePiece&)>;

  explicit Coordinator(CoordinatorAddress address);
  Coordinator(const Coordinator&) = delete;
  Coordinator& operator=(const Coordinator&) = delete;
  // NOLINTNEXTLINE(bugprone-exception-escape): polling throws only if the loop itself is broken.
  ~Coordinator() { disconnect(); }

  const CoordinatorAddress& address() const { return address_; }
  const std::string& name() const { return address_.host.name; }
  /// What a job's launcher and supervisor take under the host's scratch directory.
  std::vector<std::string> program_paths() const;

  coordinator::Polled poll(const coordinator::Poll& request, const TakePiece& take);
  /// Throws Error for a request that is refused.
  coordinator::Done ask(const coordinator::Request& request);
  std::vector<ErrandOutcome> run_errands(const Errands& errands) { return ask(errands).errands; }
  /// Sends a job with its `attachments`, by name. Returns any reply.
  coordinator::Done hand_over(const coordinator::Handover& job,
                              const std::map<std::string, std::string>& attachments);

  /// Sends the host what it lacks of the job's artifacts. Returns where it has copies, by kind.
  std::map<std::string, std::string> send_artifacts(const JobSpec& spec);
  /// `destination` is under the scratch directory.
  void send_snapshot(const JobSpec& spec, const std::string& destination);
  std::string read_file(const std::string& path);
  /// As download_tree() does.
  void download(const std::string& folder, const fs::path& draft, const protocol::FileSizes& known);

 private:
  /// Runs the loop until the task ends. A connection that has been idle may have broken long ago,
  /// so a failure on one is tried once more.
  void run(const std::function<Task<>()>& task, bool may_repeat = true);
  void disconnect();
  Task<std::unique_ptr<FrameStream>> start_program();
  Task<std::vector<protocol::Staging>> send(Uploader& uploader,
                                            std::vector<protocol::Artifact> artifacts);
  Task<coordinator::Reply> exchange(std::string request, TakePiece take);

  CoordinatorAddress address_;
  LauncherBuild build_;
  Loop loop_;
  Dialer dialer_;
  std::unique_ptr<Remote> remote_;
  std::unique_ptr<FrameStream> stream_;
  std::optional<HostError> failure_;
  Instant failed_at_;
  Instant used_at_;
};

/// How a coordinator is to reach the job's hosts, given how this machine would.
Access access_on_coordinator(const Config& config);

}  // namespace drover::launcher
