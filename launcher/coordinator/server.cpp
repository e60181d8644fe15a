#include "launcher/coordinator/server.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <csignal>
#include <future>

#include "base/exit_code.hpp"
#include "base/local_socket.hpp"
#include "base/procfs.hpp"
#include "base/text.hpp"
#include "launcher/coordinator/messages.hpp"
#include "launcher/record/tensorboard.hpp"
#include "launcher/record/writer.hpp"
#include "launcher/session/check_run.hpp"
#include "launcher/session/job_run.hpp"
#include "launcher/session/outputs.hpp"
#include "launcher/session/sweeping.hpp"
#include "protocol/release.hpp"
#include "protocol/transfer.hpp"

namespace drover::launcher {
namespace {

using coordinator::Done;

/// An agent that sshd forwards is gone with the launch machine.
bool has_own_agent() {
  try {
    const pid_t agent =
        LocalSocket::connect(environment_variable("SSH_AUTH_SOCK").value_or("/")).peer_pid();
    const auto process = ProcFs().stat(agent);
    return process && !process->name.starts_with("sshd");
  } catch (const Error&) {
    return false;
  }
}

void leave_login_behind(const fs::path& scratch) {
  // NOLINTBEGIN(concurrency-mt-unsafe): no other thread runs yet.
  setenv("DROVER_STATE_DIR", (scratch / coordinator::state_directory).c_str(), 1);
  unsetenv("SSH_CONNECTION");
  if (!has_own_agent()) unsetenv("SSH_AUTH_SOCK");
  // NOLINTEND(concurrency-mt-unsafe)
}

void use_own_ssh(Access& access) {
  if (!path_exists(access.ssh_config))
    access.ssh_config = environment_variable("DROVER_SSH_CONFIG").value_or("");
}

RecordPaths record_of(const std::string& job) {
  return {jobs_directory() / fs::path(job).filename()};
}

/// Keeps `drover clean` away from the copies that the launcher runs from and sends on.
std::vector<Fd> hold_copies(const JobSpec& spec) {
  std::vector<fs::path> copies;
  if (spec.config.access.prefix.empty()) copies.push_back(program_directory().parent_path());
  for (const auto& [kind, path] : spec.coordination.value_or(Coordination()).copies)
    copies.emplace_back(path);
  std::vector<Fd> locks;
  for (const fs::path& copy : copies) {
    locks.emplace_back(
        open((copy / protocol::in_use_file).c_str(), O_RDONLY | O_CREAT | O_CLOEXEC, 0600));
    flock(locks.back().get(), LOCK_SH | LOCK_NB);
  }
  return locks;
}

class Server {
 public:
  explicit Server(fs::path scratch) : scratch_(std::move(scratch)) {}

  int run() {
    write_all(STDOUT_FILENO, protocol::supervisor_greeting, "to the launch machine");
    send(coordinator::Welcome{std::string(protocol::release())});
    while (auto frame = channel_.receive()) {
      if (const auto piece = protocol::as_piece(*frame)) {
        attachments_[piece->name] += piece->bytes;
        continue;
      }
      coordinator::Request request = coordinator::decode_request(std::move(*frame));
      try {
        std::visit([this](auto& held) { answer(held); }, request);
      } catch (const std::exception& error) {
        send(Done{.refusal = error.what()});
      }
      if (std::holds_alternative<coordinator::Handover>(request)) break;
    }
    return exit_code_;
  }

 private:
  void send(const coordinator::Reply& reply) { channel_.send(coordinator::to_frame(reply)); }

  /// Answers with the work's result, and shows meanwhile that it goes on.
  void work_on(const std::function<Done()>& work) {
    std::future<Done> done = std::async(std::launch::async, work);
    while (done.wait_for(500ms) == std::future_status::timeout) channel_.stay_busy();
    send(done.get());
  }

  JobSpec unpack(coordinator::Handover& job) {
    const std::string& manifest = attachments_[coordinator::manifest_name];
    JobSpec spec{.config = std::move(job.config),
                 .graph = manifest.empty() ? graph::Manifest()
                                           : graph::parse_manifest(manifest, "its manifest"),
                 .runtime = std::move(job.runtime),
                 .model = std::move(job.model),
                 .inference = std::move(job.inference),
                 .listing = std::make_shared<std::string>(
                     std::move(attachments_[coordinator::listing_name])),
                 .snapshot = std::move(job.snapshot),
                 .scripts = std::move(job.scripts),
                 .partition = std::move(job.partition),
                 .coordination = std::move(job.coordination),
                 .lineage = std::move(job.lineage),
                 .choices = std::move(job.choices)};
    spec.workload = make_workload(spec.config);
    use_own_ssh(spec.config.access);
    if (spec.snapshot.is_snapshot) spec.snapshot.directory = scratch_ / spec.snapshot.directory;
    return spec;
  }

  void answer(coordinator::Handover& job) {
    JobSpec spec = unpack(job);
    if (job.job.empty()) {
      return work_on([&] {
        const CheckReport report = run_check(std::move(spec), job.json);
        return Done{.lines = {report.text}, .exit_code = report.exit_code};
      });
    }
    Detachment detachment;
    if (const auto code = detachment.begin([this] { channel_.stay_busy(); })) {
      exit_code_ = *code;
      return;
    }
    const std::vector<Fd> locks = hold_copies(spec);
    const auto checkpoints = claim_checkpoints(spec);
    run_job(std::move(spec), job.job, job.history, detachment);
  }

  void answer(const coordinator::Poll& poll) {
    const RecordPaths paths = record_of(poll.job);
    if (!path_exists(paths.events())) return send(coordinator::Polled{});
    RecordReader& reader = readers_.try_emplace(poll.job, paths).first->second;
    const Status& status = reader.refresh();
    coordinator::Polled polled{.launcher_alive = !status.launcher_lost,
                               .launcher_done = status.over() && !reader.launcher_holds_lock(),
                               .body = try_read_file(paths.live()).value_or("")};
    const protocol::FileSizes held = protocol::decode_sizes(poll.body);
    const auto offer = [&](const fs::path& file, uint64_t size, uint64_t most) {
      const std::string name = file.lexically_relative(paths.directory);
      const uint64_t begin = held.contains(name) ? held.at(name) : 0;
      if (begin >= size) return;
      polled.more |= size - begin > most;
      protocol::read_pieces(
          paths.directory, name, begin, begin + std::min(size - begin, most),
          [&](const protocol::FilePiece& piece) { channel_.send(to_frame(piece)); });
    };
    offer(paths.events(), reader.bytes_read(), UINT64_MAX);
    const uint64_t most = poll.whole ? UINT64_MAX : mib;
    const fs::path tensorboard = paths.results() / TensorBoardWriter::file_name;
    if (poll.with_tensorboard) offer(tensorboard, tree_bytes(tensorboard), most);
    if (poll.with_logs) {
      offer(paths.screen(), tree_bytes(paths.screen()), most);
      const fs::path logs = paths.log(launcher_log).parent_path();
      for (const auto& [name, size] : protocol::list_files(logs)) offer(logs / name, size, most);
    }
    send(polled);
  }

  void answer(const coordinator::StopJob& request) {
    request_stop(record_of(request.job), request.now);
    send(Done{});
  }

  void answer(const coordinator::SweepJob& request) {
    const RecordPaths paths = record_of(request.job);
    work_on([&] {
      return Done{.lines = sweep_job(paths, RecordReader(paths).refresh(), request.now)};
    });
  }

  void answer(const coordinator::FetchOutputs& request) {
    const RecordPaths paths = record_of(request.job);
    work_on([&] { return Done{.lines = fetch_outputs(paths, RecordReader(paths).refresh())}; });
  }

  void answer(const coordinator::FindAllocation& request) {
    const std::string id =
        request.id.empty() ? environment_variable("SLURM_JOB_ID").value_or("") : request.id;
    if (id.empty()) {
      fail(
          "no allocation is named; make one with `salloc --no-shell`, and launch with "
          "SLURM_JOB_ID set to its id");
    }
    work_on([&] {
      Loop loop;
      Answer nodes;
      const std::vector<std::string> argv{"squeue", "--noheader", "--format=%N", "--jobs=" + id};
      const auto ask = [&]() -> Task<> {
        nodes = co_await query(loop, argv, 30s);
        loop.stop();
      };
      start(loop, ask());
      loop.run();
      if (!nodes.success() || trim(nodes.output).empty())
        fail("Slurm has no running job {}: {}", id, trim(nodes.ending.errors));
      return Done{.lines = {id, std::string(trim(nodes.output))}};
    });
  }

  void answer(Errands& errands) {
    use_own_ssh(errands.access);
    errands.machine = host_name();
    work_on([&] { return Done{.errands = run_errands(errands)}; });
  }

  fs::path scratch_;
  protocol::StdioChannel channel_;
  std::map<std::string, std::string> attachments_;
  std::map<std::string, RecordReader> readers_;
  int exit_code_ = exit_code::succeeded;
};

}  // namespace

int serve_launch_machine(const fs::path& scratch) {
  std::signal(SIGPIPE, SIG_IGN);
  leave_login_behind(fs::absolute(scratch));
  return Server(fs::absolute(scratch)).run();
}

}  // namespace drover::launcher
