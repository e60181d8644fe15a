#include "launcher/transport/dial.hpp"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <atomic>
#include <thread>

#include "base/text.hpp"

namespace drover::launcher {
namespace {

[[noreturn]] void unreachable(const std::string& why) {
  throw HostError(protocol::Cause::unreachable, why,
                  "check the host's name and port, and that it is up and runs sshd");
}

struct Lookup {
  std::unique_ptr<addrinfo, void (*)(addrinfo*)> addresses{nullptr, freeaddrinfo};
  int error = 0;
  std::atomic<bool> done = false;
};

/// getaddrinfo cannot be cancelled, so it gets a thread that nobody has to wait for.
Task<std::shared_ptr<Lookup>> look_up(Loop& loop, std::string host, std::string port, int family,
                                      Duration patience) {
  auto lookup = std::make_shared<Lookup>();
  Pipe finished = make_pipe();
  std::thread([lookup, host, port, family, closed_at_end = std::move(finished.writer)] {
    const addrinfo hints{.ai_family = family, .ai_socktype = SOCK_STREAM};
    addrinfo* found = nullptr;
    lookup->error = getaddrinfo(host.c_str(), port.c_str(), &hints, &found);
    lookup->addresses.reset(found);
    lookup->done = true;
  }).detach();
  Descriptor waiting(loop, std::move(finished.reader));
  Alarm deadline(loop);
  deadline.set(patience, [&] { waiting.close(); });
  co_await waiting.readable();
  if (!lookup->done) {
    unreachable(strf("its name was not resolved in {}", format_duration(patience)));
  }
  if (lookup->error != 0) {
    unreachable(strf("its name cannot be resolved: {}", lowercase(gai_strerror(lookup->error))));
  }
  co_return lookup;
}

/// Returns the errno.
Task<int> connect_socket(Loop& loop, int socket, const addrinfo* address, Duration patience) {
  if (::connect(socket, address->ai_addr, address->ai_addrlen) == 0) co_return 0;
  if (errno != EINPROGRESS) co_return errno;
  Descriptor waiting(loop, duplicate(socket));
  Alarm deadline(loop);
  bool late = false;
  deadline.set(patience, [&] {
    late = true;
    waiting.close();
  });
  co_await waiting.writable();
  int error = ETIMEDOUT;
  socklen_t size = sizeof error;
  if (!late) getsockopt(socket, SOL_SOCKET, SO_ERROR, &error, &size);
  co_return error;
}

}  // namespace

Task<Fd> dial(Loop& loop, std::string host, std::string port, std::string family,
              Duration patience) {
  int wanted = family == "inet6" ? AF_INET6 : AF_UNSPEC;
  if (family == "inet") wanted = AF_INET;
  const auto lookup = co_await look_up(loop, host, port, wanted, patience);
  int error = 0;
  for (const addrinfo* address = lookup->addresses.get(); address != nullptr;
       address = address->ai_next) {
    Fd fd(socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    if (!fd) {
      error = errno;
      continue;
    }
    error = co_await connect_socket(loop, fd.get(), address, patience);
    if (error != 0) continue;
    const int on = 1;
    setsockopt(fd.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    co_return fd;
  }
  unreachable(system_failure(error, "port " + port).what());
}

}  // namespace drover::launcher
