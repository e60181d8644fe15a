// A user's program that does what users' programs do. Its arguments are a row of deeds.

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <functional>
#include <map>
#include <thread>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace drover {
namespace {

/// Whatever is asked for, it stops by itself.
constexpr unsigned lifetime_seconds = 300;

char* map_memory(size_t bytes, int fd) {
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                      fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, fd, 0);
  if (memory == MAP_FAILED) fail_errno("cannot map");
  return static_cast<char*>(memory);
}

void fill_segment(size_t bytes, bool named) {
  const std::string path = strf("/dev/shm/misbehave-{}", getpid());
  const Fd segment = open_file(path, O_RDWR | O_CREAT);
  if (!named) unlink(path.c_str());
  if (ftruncate(segment.get(), static_cast<off_t>(bytes)) != 0) fail_errno("cannot size {}", path);
  char* memory = map_memory(bytes, segment.get());
  for (size_t at = 0; at < bytes; at += mib) {
    std::memset(memory + at, 1, mib);
    std::this_thread::sleep_for(10ms);  // At the pace of a program that loads data.
  }
}

void grow(size_t bytes) {
  for (size_t held = 0; held < bytes; held += 2 * mib) {
    std::memset(map_memory(2 * mib, -1), 1, 2 * mib);
    std::this_thread::sleep_for(40ms);
  }
}

void print(size_t bytes, bool with_newlines) {
  std::string block(64 * kib, 'x');
  for (size_t at = 127; with_newlines && at < block.size(); at += 128) block[at] = '\n';
  for (size_t done = 0; done < bytes; done += block.size()) write_all(1, block, "stdout");
}

/// Leaves by every way there is: a double fork, a new session, no environment, no SIGTERM.
void escape() {
  const pid_t child = fork();
  if (child != 0) {
    waitpid(child, nullptr, 0);
    return;
  }
  setsid();
  for (const int signal : {SIGTERM, SIGHUP, SIGINT, SIGPIPE}) std::signal(signal, SIG_IGN);
  if (fork() != 0) _exit(0);
  const std::array<char*, 1> no_variables{};
  execle("/proc/self/exe", "escaped", "hang", nullptr, no_variables.data());
}

/// The deeds that follow are the child's, and the parent fails as PyTorch's loader does.
void continue_in_child(bool parent_fails) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(lifetime_seconds);
    return;
  }
  waitpid(child, nullptr, 0);
  if (!parent_fails) pause();
  std::fputs("RuntimeError: a worker exited unexpectedly\n", stderr);
  _exit(1);
}

void touch_truncated_file() {
  const Fd empty = make_memfd("empty");
  *static_cast<volatile char*>(map_memory(4096, empty.get())) = 1;
}

void spin() {
  for (const Instant end = Clock::now() + lifetime_seconds * 1s; Clock::now() < end;) continue;
}

void perform(std::string_view deed) {
  const size_t equals = deed.find('=');
  const std::string operand(equals == std::string_view::npos ? "" : deed.substr(equals + 1));
  const uint64_t size = parse_size(operand).value_or(0);
  const std::map<std::string_view, std::function<void()>> deeds = {
      {"await",
       [&] {
         while (!path_exists(operand)) std::this_thread::sleep_for(10ms);
       }},
      {"child", [] { continue_in_child(true); }},
      {"child-unheeded", [] { continue_in_child(false); }},
      {"escape", escape},
      {"fill-shm", [&] { fill_segment(size, true); }},
      {"fill-unlinked-shm", [&] { fill_segment(size, false); }},
      {"grow", [&] { grow(size); }},
      {"hang", pause},
      {"ignore-term", [] { std::signal(SIGTERM, SIG_IGN); }},
      {"print", [&] { print(size, true); }},
      {"print-unbroken", [&] { print(size, false); }},
      {"say", [&] { write_all(1, operand + "\n", "stdout"); }},
      {"spin", spin},
      {"touch-truncated-file", touch_truncated_file},
  };
  deeds.at(deed.substr(0, equals))();
}

}  // namespace
}  // namespace drover

int main(int argc, char** argv) {
  alarm(drover::lifetime_seconds);
  try {
    for (const char* deed : std::span(argv + 1, argv + argc)) drover::perform(deed);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "misbehave: %s\n", error.what());
    return 2;
  }
}
