#include "dist-runtime/process/link.hpp"

#include <malloc.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>

#include "base/fd.hpp"
#include "base/units.hpp"
#include "dist-runtime/process/fault.hpp"

namespace drover {
namespace {

Failure describe_current_exception() {
  try {
    throw;
  } catch (const Fault& fault) {
    return {
        .cause = fault.cause, .message = fault.what(), .advice = fault.advice, .peer = fault.peer};
  } catch (const Error& error) {
    if (error.code() == ENOMEM) return {.cause = Cause::out_of_memory, .message = error.what()};
    return {.cause = error.disk_full() ? Cause::disk_full : Cause::exit, .message = error.what()};
  } catch (const std::bad_alloc&) {
    return {.cause = Cause::out_of_memory, .message = "an allocation was refused"};
  } catch (const std::exception& error) {
    // LibTorch appends a stack trace, which belongs in the log.
    std::fprintf(stderr, "%s\n", error.what());
    const std::string_view text = error.what();
    const bool refused = text.find("can't allocate memory") != std::string_view::npos;
    return {.cause = refused ? Cause::out_of_memory : Cause::exit,
            .message = std::string(text.substr(0, text.find('\n')))};
  } catch (...) {
    return {.message = "an unknown exception"};
  }
}

/// Every step frees and allocates the same large blocks. Giving them back to the kernel in between
/// costs a page fault for each 4 KiB of them.
void keep_freed_memory() {
  // NOLINTBEGIN(concurrency-mt-unsafe): no thread of ours runs yet.
  mallopt(M_MMAP_THRESHOLD, 32 * mib);  // Larger holes in the heap would pass any budget.
  mallopt(M_TRIM_THRESHOLD, static_cast<int>(gib));
  mallopt(M_ARENA_MAX, 1);
  // NOLINTEND(concurrency-mt-unsafe)
}

/// For the handler below, which can be given nothing else.
std::atomic<ProgressPage*> own_page;

/// A scheduler sends SIGTERM to every process at once. To die of it would look like a failure, so
/// it is passed to the launcher, which stops the job in order, through the supervisor's own
/// SIGTERM.
void on_termination(int signal, siginfo_t* sender, void* /*context*/) {
  if (sender->si_pid != getppid()) {
    own_page.load()->asked_to_stop = true;
    return;
  }
  std::signal(signal, SIG_DFL);
  raise(signal);
}

}  // namespace

Link::Link() : page_(inherited::progress_page, Mapping::Access::write, "the progress page") {
  main_progress().set({.activity = Activity::starting});
  main_progress().beat();
  own_page = &page();
  struct sigaction action{};
  action.sa_sigaction = on_termination;
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  sigaction(SIGTERM, &action, nullptr);
  // A scheduler's warning may reach every process too. The launcher acts on it.
  for (const int signal : {SIGUSR1, SIGUSR2}) {
    if (const auto before = std::signal(signal, SIG_IGN); before != SIG_DFL) {
      std::signal(signal, before);
    }
  }
}

void Link::send(const Notice& notice) {
  const std::scoped_lock lock(sending_);
  write_all(inherited::link, encode(notice), "to the supervisor");
}

void Link::read_link() {
  std::array<char, 16384> buffer;
  const size_t count = read_some(inherited::link, buffer, "from the supervisor");
  if (count == 0) fail("the supervisor is gone");
  reader_.feed({buffer.data(), count});
}

std::optional<Instruction> Link::set_aside(Frame frame) {
  Instruction instruction = decode_instruction(std::move(frame));
  const auto* save = std::get_if<Save>(&instruction);
  if (save == nullptr) return instruction;
  (save->stop ? stop_requested_ : save_requested_) = true;
  return std::nullopt;
}

Instruction Link::next() {
  for (;; read_link()) {
    while (auto frame = reader_.next()) {
      if (auto instruction = set_aside(std::move(*frame))) return std::move(*instruction);
    }
  }
}

void Link::read_requests() {
  pollfd input{.fd = inherited::link, .events = POLLIN};
  if (poll(&input, 1, 0) > 0) read_link();
  while (auto frame = reader_.next()) {
    if (set_aside(std::move(*frame))) fail("the launcher sent something unexpected");
  }
}

bool Link::take_save_request() {
  read_requests();
  return std::exchange(save_requested_, false);
}

bool Link::stop_requested() {
  read_requests();
  return stop_requested_;
}

bool Link::await_stop() {
  for (;; read_link()) {
    while (auto frame = reader_.next()) dismissed_ |= set_aside(std::move(*frame)).has_value();
    if (dismissed_ || stop_requested_) return !dismissed_;
  }
}

Release Link::pass(Gate gate, const std::string& address) {
  const Waiting waiting(main_progress(), Activity::at_gate);
  send(Reached{.gate = gate, .address = address});
  return receive<Release>();
}

void Link::guard(const std::function<void()>& work) noexcept {
  try {
    work();
  } catch (...) {
    const Failure failure = describe_current_exception();
    std::fprintf(stderr, "%s\n", failure.message.c_str());
    try {
      send(failure);
    } catch (const Error& error) {
      std::fprintf(stderr, "%s\n", error.what());
    }
    _exit(1);
  }
}

int run_program(const std::function<void(Link&)>& work) {
  struct stat status{};
  if (fstat(inherited::link, &status) != 0 || !S_ISSOCK(status.st_mode)) {
    std::fputs("This program is started by `drover launch`, not by hand.\n", stderr);
    return exit_code::refused;
  }
  std::signal(SIGPIPE, SIG_IGN);
  keep_freed_memory();
  Link link;
  link.guard([&] { work(link); });
  return 0;
}

void finish(Link& link) {
  if (!link.dismissed()) link.receive<Dismiss>();
  std::fflush(nullptr);
  _exit(0);
}

}  // namespace drover
