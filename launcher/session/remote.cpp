#include "launcher/session/remote.hpp"

#include <sys/utsname.h>

#include <csignal>

#include "base/text.hpp"
#include "launcher/diagnosis/findings.hpp"
#include "protocol/release.hpp"

namespace drover::launcher {
namespace {

// Exit codes of the script that uploads the supervisor. The second is the shell's own.
constexpr int other_machine_code = 76;
constexpr int cannot_execute_code = 126;

constexpr const char* own_build_advice =
    "install this release of Drover on the hosts, and name its directory in cluster.prefix";

std::string machine_type() {
  utsname names{};
  uname(&names);
  return names.machine;
}

/// Whether the command was killed from outside, so that it may be retried. A shell adds 128.
bool was_killed(const Ending& ending) {
  return ending.status &&
         (ending.status->signal == SIGKILL || ending.status->code == 128 + SIGKILL ||
          ending.status->code == protocol::worker_died_code);
}

/// The name has the host's number, since hosts may share a home directory.
std::string directory_name(const std::string& job, size_t host) {
  return strf("{}.{}", job, host);
}

std::string job_directory(const std::string& job, size_t host) {
  return strf(R"("$s/jobs/{}")", directory_name(job, host));
}

}  // namespace

void Remote::close() {
  closed_ = true;
  silence_.cancel();
  if (connection_) connection_->close();
}

void Remote::expect_activity() {
  silence_.set(patience_, [this] {
    timed_out_ = true;
    close();
  });
}

HostError Remote::failure(std::string_view what, const Ending& ending) const {
  const auto said = lines(trim(ending.errors));
  if (timed_out_) {
    return HostError(
        protocol::Cause::unreachable, strf("{}: no answer in {}", what, format_duration(patience_)),
        "check the network, and that `ssh HOST true` returns: a login script may be waiting, or "
        "the home directory");
  }
  if (!ending.status) {
    return HostError(protocol::Cause::unreachable,
                     strf("{}: {}", what, said.empty() ? "the connection broke" : said.back()),
                     "check whether the host is up, and the network between it and this machine");
  }
  if (const auto signal = signal_behind(*ending.status); signal && signal != SIGPIPE) {
    return HostError(protocol::Cause::signal,
                     strf("{}: its process there was killed by {}", what, signal_name(*signal)),
                     "find out who killed it: a person, a limit on the host, or the OOM killer");
  }
  if (contains(ending.errors, protocol::fenced_message)) {
    return HostError(protocol::Cause::preflight, protocol::fenced_message,
                     "nothing: `drover kill` or `--resume` has done that");
  }
  const bool full = contains(lowercase(ending.errors), "no space left") ||
                    contains(lowercase(ending.errors), "quota exceeded");
  return HostError(
      full ? protocol::Cause::disk_full : protocol::Cause::preflight,
      strf("{}: {}", what,
           said.empty() ? "it " + ending.status->describe() : std::string(said.back())),
      "set cluster.scratch to a directory that has room, can be written, and allows "
      "programs to run");
}

/// In the script, $s is the scratch directory and $p the supervisor.
Task<std::shared_ptr<ProgramStream>> Remote::open(std::string script, std::string input) {
  if (!connection_) connection_ = co_await dialer_.connect(host_);
  if (closed_) {
    connection_->close();
    throw failure("cannot run a command", {});
  }
  expect_activity();
  const Access& access = dialer_.access();
  const auto stream = co_await connection_->open(strf(
      R"(IFS= read -r s; case $s in "~"|"~/"*) s=$HOME${{s#?}};; esac; IFS= read -r p; p=${{p:-$s/{}}}; {})",
      dialer_.build().copy_path(), script));
  input.insert(0, strf("{}\n{}\n", access.scratch,
                       access.prefix.empty() ? "" : access.prefix + "/bin/drover-supervisor"));
  co_await stream->write(input);
  co_return stream;
}

Task<size_t> Remote::read(ProgramStream& stream, std::span<char> buffer) {
  expect_activity();
  const size_t count = co_await stream.read(buffer);
  silence_.cancel();
  co_return count;
}

Task<bool> Remote::write(ProgramStream& stream, std::string_view bytes) {
  expect_activity();
  const bool written = co_await stream.write(bytes);
  silence_.cancel();
  co_return written;
}

Task<Ending> Remote::finish(ProgramStream& stream) {
  stream.end_input();
  std::vector<char> ignored(4096);
  expect_activity();
  while (co_await stream.read(ignored) > 0) continue;
  const Ending ending = co_await stream.wait();
  silence_.cancel();
  co_return ending;
}

Task<std::variant<Remote::Running, Ending>> Remote::greet(std::string command,
                                                          std::string operand) {
  Running running;
  running.stream = co_await open("IFS= read -r a; " + command, operand + "\n");
  std::vector<char> buffer(16384);
  // One deadline for the whole greeting, since a login script may print for ever.
  while (const size_t count = co_await running.stream->read(buffer)) {
    std::string& seen = running.unread.append(buffer.data(), count);
    if (const size_t at = seen.find(protocol::supervisor_greeting); at != std::string::npos) {
      seen.erase(0, at + protocol::supervisor_greeting.size());
      silence_.cancel();
      co_return running;
    }
    seen.erase(0, seen.size() - std::min(seen.size(), protocol::supervisor_greeting.size()));
  }
  co_return co_await finish(*running.stream);
}

Task<Remote::Running> Remote::run(std::string arguments, std::string operand) {
  const std::string marking = arguments.starts_with("serve")
                                  ? ""
                                  : strf("export {}={}; ", protocol::transfer_variable, mark_);
  const std::string command = strf(R"({}exec "$p" {})", marking, arguments);
  auto outcome = co_await greet(command, operand);
  if (const auto* ending = std::get_if<Ending>(&outcome);
      ending != nullptr && was_killed(*ending)) {
    outcome = co_await greet(command, operand);
  }
  // Any other failure may mean that the supervisor's file is absent, or was cut short.
  const auto may_be_absent = [&] {
    const auto* ending = std::get_if<Ending>(&outcome);
    return ending != nullptr && ending->status && ending->status->code != protocol::no_scratch_code;
  };
  if (may_be_absent() && !dialer_.access().prefix.empty()) {
    throw HostError(protocol::Cause::preflight,
                    failure("cannot start the supervisor", std::get<Ending>(outcome)).what(),
                    own_build_advice);
  }
  if (may_be_absent()) {
    const bool first = co_await dialer_.begin_first_upload();
    if (!first) outcome = co_await greet(command, operand);
    if (may_be_absent()) {
      std::exception_ptr error;
      try {
        co_await upload();
      } catch (const std::exception&) {
        error = std::current_exception();
      }
      if (first) dialer_.end_first_upload();
      if (error) std::rethrow_exception(error);
      outcome = co_await greet(command, operand);
    }
  }
  if (const auto* ending = std::get_if<Ending>(&outcome)) {
    throw failure("cannot start the supervisor", *ending);
  }
  co_return std::get<Running>(std::move(outcome));
}

Task<std::variant<Remote::Running, Ending>> Remote::start_coordinator(std::string program) {
  const char* path = dialer_.access().prefix.empty() ? "$s/$a" : "${p%-supervisor}";
  return greet(strf(R"(exec "{}" coordinate "$s")", path), std::move(program));
}

Task<std::string> Remote::complete(Running running, std::string what) {
  std::vector<char> buffer(4096);
  while (const size_t count = co_await read(*running.stream, buffer)) {
    if (running.unread.size() < mib) running.unread.append(buffer.data(), count);
  }
  const Ending ending = co_await finish(*running.stream);
  if (!ending.status || !ending.status->success()) throw failure(what, ending);
  co_return std::move(running.unread);
}

Task<> Remote::upload() {
  // The file appears atomically. Where hosts share a home the first upload stays, since the other
  // hosts may be running it by now; only a damaged file is replaced.
  const auto stream = co_await open(
      strf(R"(m=$(uname -m); [ "${{m:-{0}}}" = {0} ] || {{ echo "$m" >&2; exit {1}; }}; )"
           R"(umask 077; mkdir -p "$s/bin" || exit; t=$p.{2}; rm -f "$t"; )"
           R"({4}={2} cat >"$t" && chmod 700 "$t" && "$t" verify {3} && )"
           R"({{ ln "$t" "$p" 2>/dev/null || {{ [ -s "$p" ] && "$p" verify {3}; }} 2>/dev/null || )"
           R"(mv -f "$t" "$p"; }}; c=$?; rm -f "$t"; exit $c)",
           machine_type(), other_machine_code, mark_, dialer_.build().hash,
           protocol::transfer_variable),
      "");
  const std::string file = read_file(dialer_.build().path);
  constexpr size_t piece = 256 * kib;
  for (size_t at = 0; at < file.size(); at += piece) {
    if (!co_await write(*stream, std::string_view(file).substr(at, piece))) break;
  }
  const Ending ending = co_await finish(*stream);
  const ExitStatus status = ending.status.value_or(ExitStatus{});
  if (status.success()) co_return;
  const std::string& scratch = dialer_.access().scratch;
  if (const auto said = words(ending.errors); status.code == other_machine_code && !said.empty()) {
    throw HostError(protocol::Cause::preflight,
                    strf("its architecture is {}, and this build of Drover is for {}", said.back(),
                         machine_type()),
                    own_build_advice);
  }
  if (status.code == cannot_execute_code && !contains(lowercase(ending.errors), "format")) {
    throw HostError(
        protocol::Cause::preflight,
        strf("programs cannot be run from {}, which is probably mounted noexec", scratch),
        "set cluster.scratch to a directory that allows them");
  }
  throw failure("cannot install the supervisor in " + scratch, ending);
}

Task<std::optional<protocol::Hello>> Remote::peek_hello(Running& running) {
  std::vector<char> buffer(4096);
  for (;;) {
    try {
      protocol::FrameReader frames;
      frames.feed(running.unread);
      if (auto frame = frames.next()) {
        const protocol::Report report = protocol::decode_report(std::move(*frame)).message;
        const auto* hello = std::get_if<protocol::Hello>(&report);
        co_return hello != nullptr ? std::optional(*hello) : std::nullopt;
      }
    } catch (const Error&) {
      co_return std::nullopt;
    }
    const size_t count = co_await read(*running.stream, buffer);
    if (count == 0) co_return std::nullopt;
    running.unread.append(buffer.data(), count);
  }
}

Task<Remote::Running> Remote::serve(std::string job) {
  mark_ = directory_name(job, host_.number);
  for (bool again = false;; again = true) {
    Running running = co_await run("serve " + job_directory(job, host_.number), "");
    const std::string& prefix = dialer_.access().prefix;
    const std::optional<protocol::Hello> hello = co_await peek_hello(running);
    if (hello && (prefix.empty() ? hello->build == dialer_.build().hash
                                 : hello->release == protocol::release())) {
      co_return running;
    }
    const Ending ending = co_await finish(*running.stream);
    if (hello && !prefix.empty()) {
      throw HostError(protocol::Cause::preflight,
                      strf("its Drover in {} is release {}, and the launcher is {}", prefix,
                           hello->release, protocol::release()),
                      own_build_advice);
    }
    if (again || !ending.status || (!prefix.empty() && !was_killed(ending))) {
      throw failure("the supervisor did not introduce itself", ending);
    }
    if (!was_killed(ending)) co_await upload();
  }
}

Task<> Remote::sweep(std::string job, bool patient) {
  const std::string command = patient ? "stop " : "sweep ";
  Running running = co_await run(command + job_directory(job, host_.number), "");
  co_await complete(std::move(running), "cannot sweep");
}

Task<bool> Remote::is_running(std::string job) {
  Running running = co_await run("await " + job_directory(job, host_.number), "");
  const std::string said = co_await complete(std::move(running), "cannot look for the job");
  co_return contains(said, protocol::still_running);
}

Task<> Remote::fence(std::string job) {
  Running running = co_await run("fence " + job_directory(job, host_.number), "");
  co_await complete(std::move(running), "cannot fence the job");
}

Task<> Remote::ping() {
  Running running;
  running.stream = co_await open("true", "");
  co_await complete(std::move(running), "cannot run a command");
}

Task<> Remote::uninstall() {
  Running running;
  running.stream = co_await open(strf(R"(rm -f "$s/{}")", dialer_.build().copy_path()), "");
  co_await complete(std::move(running), "cannot clean");
}

Task<> Remote::fetch(std::string path, std::function<Task<>(std::string_view)> consume) {
  const Running running = co_await run(R"(send "$a")", path);
  co_await consume(running.unread);
  std::vector<char> buffer(65536);
  while (const size_t count = co_await read(*running.stream, buffer)) {
    co_await consume({buffer.data(), count});
  }
  const Ending ending = co_await finish(*running.stream);
  if (!ending.status || !ending.status->success()) throw failure("cannot fetch " + path, ending);
}

Task<> Remote::put(std::string path, std::string text) {
  const auto stream = co_await open(R"(IFS= read -r a; cat >"$a")", path + "\n" + text);
  const Ending ending = co_await finish(*stream);
  if (!ending.status || !ending.status->success()) throw failure("cannot write " + path, ending);
}

Task<std::vector<std::optional<uint64_t>>> Remote::measure(std::vector<std::string> paths,
                                                           bool remove, bool forced) {
  const char* removal = forced ? "remove all" : "remove";
  Running running = co_await run(remove ? removal : "measure", "");
  const std::string list = join(paths, "\n") + "\n";
  co_await write(*running.stream, list);
  running.stream->end_input();
  std::vector<char> buffer(4096);
  while (const size_t count = co_await read(*running.stream, buffer)) {
    running.unread.append(buffer.data(), count);
  }
  const Ending ending = co_await finish(*running.stream);
  std::vector<std::optional<uint64_t>> sizes;
  for (const std::string_view word : words(running.unread)) {
    sizes.push_back(parse_number<uint64_t>(word));
  }
  if (sizes.size() != paths.size()) throw failure("cannot clean", ending);
  co_return sizes;
}

}  // namespace drover::launcher
