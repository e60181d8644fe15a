#include "base/fd.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>

#include "base/error.hpp"

namespace drover {

void Fd::close() {
  if (fd_ >= 0) ::close(release());
}

Pipe make_pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) fail_errno("cannot create a pipe");
  return {.reader = Fd(ends[0]), .writer = Fd(ends[1])};
}

std::pair<Fd, Fd> make_socket_pair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    fail_errno("cannot create a socket pair");
  }
  return {Fd(ends[0]), Fd(ends[1])};
}

Fd make_memfd(const std::string& name) {
  Fd fd(memfd_create(name.c_str(), MFD_CLOEXEC));
  if (!fd) fail_errno("cannot create shared memory for {}", name);
  return fd;
}

Fd open_file(const std::string& path, int flags, unsigned mode) {
  Fd fd(open(path.c_str(), flags | O_CLOEXEC, mode));
  if (!fd) fail_errno("cannot {} {}", (flags & O_CREAT) != 0 ? "write" : "open", path);
  return fd;
}

Fd duplicate(int fd) {
  Fd copy(fcntl(fd, F_DUPFD_CLOEXEC, 3));
  if (!copy) fail_errno("cannot duplicate descriptor {}", fd);
  return copy;
}

void write_all(int fd, std::string_view bytes, std::string_view name) {
  while (!bytes.empty()) {
    const ssize_t count = write(fd, bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(static_cast<size_t>(count));
    } else if (errno == EAGAIN) {
      pollfd room{.fd = fd, .events = POLLOUT};
      poll(&room, 1, -1);
    } else if (errno != EINTR) {
      fail_errno("cannot write {}", name);
    }
  }
}

size_t read_some(int fd, std::span<char> buffer, std::string_view name) {
  for (;;) {
    const ssize_t count = read(fd, buffer.data(), buffer.size());
    if (count >= 0) return static_cast<size_t>(count);
    if (errno == EAGAIN || errno == ECONNRESET) return 0;
    if (errno != EINTR) fail_errno("cannot read {}", name);
  }
}

std::string read_to_end(int fd, std::string_view name) {
  std::string bytes;
  std::array<char, 8192> buffer;
  while (const size_t count = read_some(fd, buffer, name)) bytes.append(buffer.data(), count);
  return bytes;
}

}  // namespace drover
