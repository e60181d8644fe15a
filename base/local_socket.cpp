#include "base/local_socket.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "base/error.hpp"

namespace drover {
namespace {

/// Binds or connects a new socket, by a short address that leads through the open directory.
Fd open_at(const fs::path& path, int (*act)(int, const sockaddr*, socklen_t)) {
  const Fd directory = open_file(path.parent_path(), O_PATH | O_DIRECTORY);
  sockaddr_un address{.sun_family = AF_UNIX};
  strf("/proc/self/fd/{}/{}", directory.get(), path.filename().native())
      .copy(address.sun_path, sizeof address.sun_path - 1);
  Fd fd(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (!fd || act(fd.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
    fail_errno("cannot use the socket {}", path.native());
  return fd;
}

/// A message with room for one descriptor.
struct Envelope {
  Envelope(const void* bytes, size_t size) : piece{const_cast<void*>(bytes), size} {}

  iovec piece;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr message{.msg_iov = &piece,
                 .msg_iovlen = 1,
                 .msg_control = control.data(),
                 .msg_controllen = control.size()};
};

}  // namespace

LocalSocket LocalSocket::connect(const fs::path& path) {
  return LocalSocket(open_at(path, ::connect));
}

bool LocalSocket::send(std::span<const std::byte> bytes, int passed) const {
  while (!bytes.empty()) {
    Envelope envelope(bytes.data(), bytes.size());
    cmsghdr* rights = CMSG_FIRSTHDR(&envelope.message);
    *rights = {
        .cmsg_len = CMSG_LEN(sizeof passed), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    std::memcpy(CMSG_DATA(rights), &passed, sizeof passed);
    if (passed < 0) envelope.message.msg_controllen = 0;
    const ssize_t count = sendmsg(fd_.get(), &envelope.message, MSG_NOSIGNAL);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0 && (errno == EPIPE || errno == ECONNRESET)) return false;
    if (count < 0) fail_errno("cannot write to a local socket");
    bytes = bytes.subspan(count);
    passed = -1;
  }
  return true;
}

bool LocalSocket::receive(std::span<std::byte> bytes) {
  while (!bytes.empty()) {
    Envelope envelope(bytes.data(), bytes.size());
    const ssize_t count = recvmsg(fd_.get(), &envelope.message, MSG_CMSG_CLOEXEC);
    if (count < 0 && errno == EINTR) continue;
    if (count == 0 || (count < 0 && errno == ECONNRESET)) return false;
    if (count < 0) fail_errno("cannot read from a local socket");
    if (cmsghdr* rights = CMSG_FIRSTHDR(&envelope.message)) {
      int passed = -1;
      std::memcpy(&passed, CMSG_DATA(rights), sizeof passed);
      received_.emplace_back(passed);
    }
    bytes = bytes.subspan(count);
  }
  return true;
}

Fd LocalSocket::take_descriptor() {
  if (received_.empty())
    fail("a descriptor did not arrive; too many files may be open (ulimit -n)");
  Fd oldest = std::move(received_.front());
  received_.pop_front();
  return oldest;
}

bool LocalSocket::is_readable(Duration patience) const {
  pollfd input{.fd = fd_.get(), .events = POLLIN};
  return poll(&input, 1, static_cast<int>(patience.count())) > 0;
}

void LocalSocket::shut_down() const {
  shutdown(fd_.get(), SHUT_RDWR);
}

pid_t LocalSocket::peer_pid() const {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(fd_.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0)
    fail_errno("cannot examine a local socket");
  return peer.pid;
}

Fd listen_locally(const fs::path& path) {
  unlink(path.c_str());
  Fd fd = open_at(path, bind);
  if (listen(fd.get(), 1) != 0) fail_errno("cannot listen at {}", path.native());
  return fd;
}

}  // namespace drover
