#include "supervisor/host/network.hpp"

#include <arpa/inet.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>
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
      // In one packet with the close.
      send(peer.get(), token.data(), token.size(), MSG_NOSIGNAL | MSG_MORE);
    }
  }
}

/// A knock only sees that the connection is taken, in three packets that wake nobody. A greeting
/// also sees by whom.
enum class Call { knock, greeting };

/// Throws what went wrong.
Task<> call_on(Loop& loop, const ProbeTarget& target, Call call, Duration timeout) {
  Address address{.six = {.sin6_family = AF_INET6, .sin6_port = htons(target.port)}};
  if (inet_pton(AF_INET6, target.address.c_str(), &address.six.sin6_addr) != 1) {
    address.four = {.sin_family = AF_INET, .sin_port = htons(target.port)};
    inet_pton(AF_INET, target.address.c_str(), &address.four.sin_addr);
  }
  Fd fd = make_socket(address.any.sa_family);
  const int acknowledge_at_once = 0;
  if (call == Call::knock) {
    setsockopt(fd.get(), IPPROTO_TCP, TCP_QUICKACK, &acknowledge_at_once,
               sizeof acknowledge_at_once);
  }
  if (!fd || (connect(fd.get(), &address.any, sizeof address) != 0 && errno != EINPROGRESS)) {
    fail_errno("connecting");
  }
  // One packet ends it, and the peer keeps no socket in TIME_WAIT.
  const linger reset{.l_onoff = 1, .l_linger = 0};
  setsockopt(fd.get(), SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
  Descriptor peer(loop, std::move(fd));
  Alarm deadline(loop);
  deadline.set(timeout, [&] { peer.close(); });
  const bool answered = co_await (call == Call::knock ? peer.writable() : peer.readable());
  if (!answered) fail("no answer in {}", format_duration(timeout));

  std::array<char, 128> token{};
  const ssize_t count = recv(peer.get(), token.data(), token.size(), 0);
  if (count < 0 && errno != EAGAIN) fail_errno("connecting");
  if (call == Call::knock) co_return;
  if (count < 0 || std::string_view(token.data(), static_cast<size_t>(count)) != target.token) {
    fail("something else answered");
  }
}

struct Round {
  Probed result;
  size_t pending = 0;
  Signal finished;
};

Task<> try_target(Loop& loop, const ProbeTarget& target, Call call, Duration timeout,
                  Round& round) {
  try {
    co_await call_on(loop, target, call, timeout);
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
  constexpr size_t most_greetings = 8;  // And so each address is greeted by as many hosts.
  const auto own = std::ranges::find(order.targets, own_token, &ProbeTarget::token);
  const bool among_them = own != order.targets.end();
  std::ranges::rotate(order.targets, own);
  Round round{.finished = Signal(loop)};
  for (size_t at = among_them ? 1 : 0; at < order.targets.size(); ++at) {
    while (round.pending == most_at_once) co_await round.finished.wait();
    ++round.pending;
    const Call call = among_them && at > most_greetings ? Call::knock : Call::greeting;
    start(loop, try_target(loop, order.targets[at], call, order.timeout, round));
  }
  while (round.pending > 0) co_await round.finished.wait();
  co_return round.result;
}

}  // namespace drover
