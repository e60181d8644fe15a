#include "base/process.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>

#include "base/error.hpp"
#include "base/fd.hpp"
#include "base/text.hpp"

namespace drover {
namespace {

enum class Stage { descriptors, directory, execute };

struct ChildFailure {
  Stage stage;
  int code;
};

std::vector<char*> pointers(std::vector<std::string>& strings) {
  std::vector<char*> list;
  list.reserve(strings.size() + 1);
  for (std::string& string : strings) list.push_back(string.data());
  list.push_back(nullptr);
  return list;
}

void close_from(int first) {
  constexpr long sys_close_range = 436;  // Newer than the C library that we build against.
  if (syscall(sys_close_range, first, ~0U, 0) == 0) return;
  const long limit = std::min(sysconf(_SC_OPEN_MAX), 65536L);
  for (int fd = first; fd < limit; ++fd) close(fd);
}

/// Runs between fork and exec, where only async-signal-safe calls are allowed. The last of
/// `descriptors` is the pipe on which a failure is reported.
[[noreturn]] void become(const Spawn& request, pid_t parent, std::vector<int>& descriptors,
                         const char* program, char* const* argv, char* const* environment) {
  const auto give_up = [&](Stage stage) {
    const ChildFailure failure{.stage = stage, .code = errno};
    [[maybe_unused]] const auto written = write(descriptors.back(), &failure, sizeof failure);
    _exit(127);
  };
  if (request.new_session) setsid();
  if (request.die_with_parent) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) _exit(127);
  }
  // Move the descriptors out of the way first: one's target number may be another's source.
  const auto count = static_cast<int>(descriptors.size());
  for (int& fd : descriptors) {
    const int moved = fcntl(fd, F_DUPFD_CLOEXEC, count);
    if (moved < 0) give_up(Stage::descriptors);
    fd = moved;
  }
  for (int place = 0; place < count; ++place) {
    int& fd = descriptors[static_cast<size_t>(place)];
    if (dup3(fd, place, place == count - 1 ? O_CLOEXEC : 0) < 0) give_up(Stage::descriptors);
    fd = place;
  }
  close_from(count);
  if (chdir(request.directory.c_str()) != 0) give_up(Stage::directory);

  for (int number = 1; number < NSIG; ++number) std::signal(number, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  pthread_sigmask(SIG_SETMASK, &none, nullptr);
  execve(program, argv, environment);
  give_up(Stage::execute);
  _exit(127);
}

}  // namespace

Environment current_environment() {
  Environment environment;
  for (char* const* entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const size_t equals = text.find('=');
    if (equals != std::string_view::npos) {
      environment.emplace(text.substr(0, equals), text.substr(equals + 1));
    }
  }
  return environment;
}

std::optional<std::string> environment_variable(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::optional<std::string> find_program(const std::string& name, std::string_view search_path,
                                        const std::string& directory) {
  const auto runnable = [&](const std::string& path) {
    const std::string full = path.starts_with('/') ? path : directory + "/" + path;
    struct stat status{};
    return stat(full.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
           access(full.c_str(), X_OK) == 0;
  };
  if (contains(name, "/")) return runnable(name) ? std::optional(name) : std::nullopt;
  for (const std::string_view folder : split(search_path, ':')) {
    std::string path = strf("{}/{}", folder.empty() ? "." : folder, name);
    if (runnable(path)) return path;
  }
  return std::nullopt;
}

pid_t spawn(const Spawn& request) {
  std::string program = request.argv.at(0);
  if (!contains(program, "/")) {
    const auto path = request.environment.find("PATH");
    const std::string folders = path == request.environment.end() ? "/usr/bin:/bin" : path->second;
    const auto found = find_program(program, folders, request.directory);
    if (!found) throw Error(strf("cannot find {} in PATH ({})", program, folders), ENOENT);
    program = *found;
  }
  std::vector<std::string> arguments = request.argv;
  std::vector<std::string> variables;
  variables.reserve(request.environment.size());
  for (const auto& [name, value] : request.environment) {
    variables.push_back(strf("{}={}", name, value));
  }
  const auto argv = pointers(arguments);
  const auto environment = pointers(variables);

  const Fd null = open_file("/dev/null", O_RDWR);
  Pipe report = make_pipe();
  std::vector<int> descriptors = request.descriptors;
  for (int& fd : descriptors) fd = fd < 0 ? null.get() : fd;
  descriptors.push_back(report.writer.get());

  // The child must not run this process's signal handlers before it has reset them.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const pid_t parent = getpid();
  const pid_t pid = fork();
  if (pid == 0) {
    become(request, parent, descriptors, program.c_str(), argv.data(), environment.data());
  }
  const int fork_error = errno;
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (pid < 0) throw system_failure(fork_error, "cannot start " + program);

  report.writer.close();
  ChildFailure failure{};
  if (read_some(report.reader.get(), {reinterpret_cast<char*>(&failure), sizeof failure},
                "a child's report") == 0) {
    return pid;
  }
  wait_for_exit(pid);
  if (failure.stage == Stage::directory) {
    throw system_failure(failure.code, "cannot enter " + request.directory);
  }
  if (failure.stage == Stage::descriptors) {
    throw system_failure(failure.code, "cannot pass descriptors to " + program);
  }
  if (failure.code == ENOENT && find_program(program, "", request.directory)) {
    throw Error(strf("cannot execute {}: the interpreter that it names is missing "
                     "(or its #! line ends in a carriage return)",
                     program),
                ENOENT);
  }
  throw system_failure(failure.code, "cannot execute " + program);
}

ExitStatus ExitStatus::from_wait(int status) {
  if (WIFSIGNALED(status)) return {.signal = WTERMSIG(status)};
  return {.code = WEXITSTATUS(status)};
}

std::string ExitStatus::describe() const {
  if (signal) return "was killed by " + signal_name(*signal);
  return code ? strf("exited with code {}", *code) : "ended, status unknown";
}

ExitStatus wait_for_exit(pid_t pid) {
  int status = 0;
  while (waitpid(pid, &status, 0) < 0) {
    if (errno != EINTR) fail_errno("cannot wait for process {}", pid);
  }
  return ExitStatus::from_wait(status);
}

std::string signal_name(int signal) {
  static constexpr std::array names{
      "HUP",  "INT",  "QUIT", "ILL",    "TRAP",   "ABRT",  "BUS",  "FPE",  "KILL", "USR1", "SEGV",
      "USR2", "PIPE", "ALRM", "TERM",   "STKFLT", "CHLD",  "CONT", "STOP", "TSTP", "TTIN", "TTOU",
      "URG",  "XCPU", "XFSZ", "VTALRM", "PROF",   "WINCH", "IO",   "PWR",  "SYS"};
  const auto index = static_cast<size_t>(signal - 1);
  return index < names.size() ? strf("SIG{}", names[index]) : strf("signal {}", signal);
}

uint64_t raise_limit(int resource) {
  rlimit limit{};
  getrlimit(resource, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(resource, &limit);
  getrlimit(resource, &limit);
  return limit.rlim_cur;
}

size_t raise_descriptor_limit() {
  return raise_limit(RLIMIT_NOFILE);
}

}  // namespace drover
