#include "supervisor/host/network.hpp"

#include <arpa/inet.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <array>

#include "base/error.hpp"

namespace drover {
namespace {

union Address {
  sockaddr any;
  sockaddr_in four;
  sockaddr_in6 six;
};

Fd make_socket(int family) {
  return Fd(socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
}

Task<> answer_probes(std::shared_ptr<Descriptor> listener, std::string token) {
  while (co_await listener->readable()) {
    while (
        const Fd peer{accept4(listener->get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK)}) {
      send(peer.get(), token.data(), token.size(), MSG_NOSIGNAL);
    }
  }
}

/// Throws what went wrong.
Task<> greet(Loop& loop, const ProbeTarget& target, Duration timeout) {
  Address address{.six = {.sin6_family = AF_INET6, .sin6_port = htons(target.port)}};
  if (inet_pton(AF_INET6, target.address.c_str(), &address.six.sin6_addr) != 1) {
    address.four = {.sin_family = AF_INET, .sin_port = htons(target.port)};
    inet_pton(AF_INET, target.address.c_str(), &address.four.sin_addr);
  }
  Fd fd = make_socket(address.any.sa_family);
  if (!fd || (connect(fd.get(), &address.any, sizeof address) != 0 && errno != EINPROGRESS)) {
    fail_errno("connecting");
  }
  Descriptor peer(loop, std::move(fd));
  Alarm deadline(loop);
  deadline.set(timeout, [&] { peer.close(); });
  if (!co_await peer.readable()) fail("no answer in {}", format_duration(timeout));

  std::array<char, 128> token{};
  const ssize_t count = recv(peer.get(), token.data(), token.size(), 0);
  if (count < 0) fail_errno("connecting");
  if (std::string_view(token.data(), static_cast<size_t>(count)) != target.token) {
    fail("something else answered");
  }
}

struct Round {
  Probed result;
  size_t pending = 0;
  Signal finished;
};

Task<> try_target(Loop& loop, const ProbeTarget& target, Duration timeout, Round& round) {
  try {
    co_await greet(loop, target, timeout);
  } catch (const Error& error) {
    round.result.failures.push_back(
        {.host = target.host, .address = target.address, .reason = error.what()});
  }
  --round.pending;
  round.finished.notify();
}

}  // namespace

BoundPort bind_free_port() {
  Address address{.six = {.sin6_family = AF_INET6}};
  Fd fd = make_socket(AF_INET6);
  const int both_families = 0;
  if (!fd ||
      setsockopt(fd.get(), IPPROTO_IPV6, IPV6_V6ONLY, &both_families, sizeof both_families) != 0) {
    address.four = {.sin_family = AF_INET};
    fd = make_socket(AF_INET);
  }
  socklen_t size = sizeof address;
  if (bind(fd.get(), &address.any, size) != 0 || getsockname(fd.get(), &address.any, &size) != 0) {
    fail_errno("cannot bind a port");
  }
  const bool six = address.any.sa_family == AF_INET6;
  return {.socket = std::move(fd),
          .port = ntohs(six ? address.six.sin6_port : address.four.sin_port)};
}

ProbeListener::ProbeListener(Loop& loop, std::string token) {
  BoundPort bound = bind_free_port();
  if (listen(bound.socket.get(), SOMAXCONN) != 0) fail_errno("cannot listen for probes");
  port_ = bound.port;
  socket_ = std::make_shared<Descriptor>(loop, std::move(bound.socket));
  start(loop, answer_probes(socket_, std::move(token)));
}

Task<Probed> probe(Loop& loop, Probe order, std::string own_token) {
  constexpr size_t most_at_once = 512;
  Round round{.finished = Signal(loop)};
  for (const ProbeTarget& target : order.targets) {
    if (target.token == own_token) continue;
    while (round.pending == most_at_once) co_await round.finished.wait();
    ++round.pending;
    start(loop, try_target(loop, target, order.timeout, round));
  }
  while (round.pending > 0) co_await round.finished.wait();
  co_return round.result;
}

}  // namespace drover
