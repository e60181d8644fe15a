#include "supervisor/waits/threads.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "base/files.hpp"
#include "base/format.hpp"
#include "base/text.hpp"

namespace drover::supervisor {
namespace {

using Call = ThreadState::Call;
using Arguments = std::array<uint64_t, 4>;

/// The descriptors that poll() waits on, read from the process's memory.
std::vector<int> polled_descriptors(pid_t pid, const Arguments& arguments) {
  constexpr uint64_t most = 1024;
  if (arguments[1] > most) return {};
  std::vector<pollfd> entries(arguments[1]);
  const size_t bytes = entries.size() * sizeof(pollfd);
  const Fd memory(open(strf("/proc/{}/mem", pid).c_str(), O_RDONLY | O_CLOEXEC));
  if (pread(memory.get(), entries.data(), bytes, static_cast<off_t>(arguments[0])) !=
      static_cast<ssize_t>(bytes)) {
    return {};
  }
  std::vector<int> descriptors;
  descriptors.reserve(entries.size());
  for (const pollfd& entry : entries) descriptors.push_back(entry.fd);
  return descriptors;
}

void note_call(pid_t pid, long number, const Arguments& arguments, ThreadState& thread) {
  std::vector<int> descriptors;
  thread.call = Call::other;
  switch (number) {
    case SYS_wait4:
    case SYS_waitid:
      thread.call = Call::child;
      return;
    case SYS_futex:
      thread.call = Call::futex;
      thread.timed = arguments[3] != 0;
      return;
    case SYS_read:
    case SYS_readv:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_write:
    case SYS_writev:
    case SYS_sendto:
    case SYS_sendmsg:
      descriptors = {static_cast<int>(arguments[0])};
      break;
#ifdef SYS_poll
    case SYS_poll:
      thread.timed = static_cast<int>(arguments[2]) >= 0;
      descriptors = polled_descriptors(pid, arguments);
      break;
#endif
    case SYS_ppoll:
      thread.timed = arguments[2] != 0;
      descriptors = polled_descriptors(pid, arguments);
      break;
    default:
      return;
  }
  for (const int descriptor : descriptors) {
    std::error_code closed;
    thread.files.push_back(fs::read_symlink(strf("/proc/{}/fd/{}", pid, descriptor), closed));
    thread.call = Call::descriptors;
  }
}

}  // namespace

std::vector<pid_t> list_threads(pid_t pid) {
  std::vector<pid_t> tids;
  for (const std::string& name : list_directory(strf("/proc/{}/task", pid))) {
    tids.push_back(parse_number<pid_t>(name).value_or(0));
  }
  return tids;
}

ThreadState read_thread(pid_t pid, pid_t tid) {
  const ProcFs proc;
  const std::string task = strf("/proc/{}/task/{}/", pid, tid);
  // From the third field on, as proc(5) numbers them.
  const std::string stat = proc.read(task + "stat");
  const auto fields = words(std::string_view(stat).substr(stat.rfind(')') + 1));
  if (fields.size() < 13) return {};
  const std::string io = proc.read(task + "io");
  ThreadState thread{
      .on_disk = fields[0] == "D",
      .cpu_seconds = static_cast<double>(parse_number<uint64_t>(fields[11]).value_or(0) +
                                         parse_number<uint64_t>(fields[12]).value_or(0)) /
                     static_cast<double>(sysconf(_SC_CLK_TCK)),
      .io_bytes = keyed_number(io, "rchar:").value_or(0) + keyed_number(io, "wchar:").value_or(0)};
  if (fields[0] != "S") {
    thread.call = fields[0] == "R" ? Call::running : Call::other;
    return thread;
  }
  const std::string text = proc.read(task + "syscall");
  const auto call = words(text);
  if (call.size() == 1) thread.call = Call::running;
  if (call.size() < 5) return thread;
  Arguments arguments{};
  for (size_t at = 0; at < arguments.size(); ++at) {
    arguments.at(at) = std::strtoull(std::string(call[at + 1]).c_str(), nullptr, 16);
  }
  note_call(pid, parse_number<long>(call[0]).value_or(-1), arguments, thread);
  return thread;
}

}  // namespace drover::supervisor
