#include "supervisor/host/network.hpp"

#include <arpa/inet.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <bit>

#include "base/error.hpp"
#include "supervisor/host/sockets.hpp"

namespace drover::supervisor {
namespace {

union Address {
  sockaddr any;
  sockaddr_in four;
  sockaddr_in6 six;
};

Fd make_socket(int family) {
  return Fd(socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
}

std::string spell(const Address& address) {
  const bool six = address.any.sa_family == AF_INET6;
  return spell_address(six ? std::bit_cast<std::array<uint32_t, 4>>(address.six.sin6_addr)
                           : std::array<uint32_t, 4>{address.four.sin_addr.s_addr},
                       six);
}

Task<> answer_probes(Loop& loop, std::shared_ptr<Descriptor> listener, std::string token) {
  constexpr int most_at_once = 256;
  while (co_await listener->readable()) {
    for (int taken = 1;; ++taken) {
      Address caller{.six = {}};
      socklen_t size = sizeof caller;
      const Fd peer(accept4(listener->get(), &caller.any, &size, SOCK_CLOEXEC | SOCK_NONBLOCK));
      if (!peer) break;
      const std::string answer = token + " " + spell(caller);
      // MSG_MORE sends it in one packet with the close.
      send(peer.get(), answer.data(), answer.size(), MSG_NOSIGNAL | MSG_MORE);
      // A stranger's flood must not keep the supervisor from its heartbeats.
      if (taken % most_at_once == 0) co_await pause_for(loop, 0ms);
    }
  }
}

/// A knock only checks that the connection is accepted, in three packets that wake nobody. A
/// greeting also checks the token of the host that accepts it.
struct ProbeCall {
  const protocol::ProbeTarget* target;
  bool greeting = false;
  Instant deadline;
  Fd socket;

  // These throw if the call fails.
  void begin() {
    Address address{.six = {.sin6_family = AF_INET6, .sin6_port = htons(target->port)}};
    if (inet_pton(AF_INET6, target->address.c_str(), &address.six.sin6_addr) != 1) {
      address.four = {.sin_family = AF_INET, .sin_port = htons(target->port)};
      inet_pton(AF_INET, target->address.c_str(), &address.four.sin_addr);
    }
    socket = make_socket(address.any.sa_family);
    if (!socket) fail_errno("connecting");
    const int acknowledge_at_once = greeting ? 1 : 0;
    setsockopt(socket.get(), IPPROTO_TCP, TCP_QUICKACK, &acknowledge_at_once,
               sizeof acknowledge_at_once);
    // A reset ends the connection in one packet, and the peer keeps no socket in TIME_WAIT.
    const linger reset{.l_onoff = 1, .l_linger = 0};
    setsockopt(socket.get(), SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
    if (connect(socket.get(), &address.any, sizeof address) != 0 && errno != EINPROGRESS) {
      fail_errno("connecting");
    }
  }

  /// A greeting adds the address that the other host has seen.
  void conclude(std::set<std::string>& seen_as) const {
    std::array<char, 256> bytes{};
    const ssize_t count = recv(socket.get(), bytes.data(), bytes.size(), 0);
    if (count < 0 && errno != EAGAIN) fail_errno("connecting");
    if (!greeting) return;
    const std::string_view answer(bytes.data(), std::max<ssize_t>(count, 0));
    if (!answer.starts_with(target->token + " ")) fail("something else answered");
    seen_as.emplace(answer.substr(target->token.size() + 1));
  }
};

/// Blocks. The first `greetings` targets are greeted.
protocol::Probed call_all(std::span<const protocol::ProbeTarget> targets, size_t greetings,
                          Duration timeout) {
  constexpr size_t most_at_once = 512;
  protocol::Probed result;
  std::vector<ProbeCall> calls;
  const auto attempt = [&](ProbeCall& call, const auto& step) {
    try {
      step();
    } catch (const Error& error) {
      result.failures.push_back(
          {.host = call.target->host, .address = call.target->address, .reason = error.what()});
      call.socket.close();
    }
  };
  for (size_t next = 0; next < targets.size() || !calls.empty();) {
    for (; next < targets.size() && calls.size() < most_at_once; ++next) {
      ProbeCall call{.target = &targets[next],
                     .greeting = next < greetings,
                     .deadline = Clock::now() + timeout};
      attempt(call, [&] { call.begin(); });
      if (call.socket) calls.push_back(std::move(call));
    }
    if (calls.empty()) break;
    std::vector<pollfd> watched;
    watched.reserve(calls.size());
    for (const ProbeCall& call : calls) {
      watched.push_back({.fd = call.socket.get(),
                         .events = static_cast<short>(call.greeting ? POLLIN : POLLOUT)});
    }
    // An answer that came while this process was not running still counts.
    const Instant asked = Clock::now();
    const auto patience = std::chrono::ceil<Duration>(calls.front().deadline - asked);
    if (poll(watched.data(), watched.size(), static_cast<int>(std::max(patience, 0ms).count())) < 0)
      continue;
    for (size_t at = 0; at < calls.size(); ++at) {
      if (watched[at].revents == 0 && asked < calls[at].deadline) continue;
      attempt(calls[at], [&] {
        if (watched[at].revents == 0) fail("no answer in {}", format_duration(timeout));
        calls[at].conclude(result.seen_as);
      });
      calls[at].socket.close();
    }
    std::erase_if(calls, [](const ProbeCall& call) { return !call.socket; });
  }
  return result;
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
  const int shared = 1;
  socklen_t size = sizeof address;
  if (setsockopt(fd.get(), SOL_SOCKET, SO_REUSEADDR, &shared, sizeof shared) != 0 ||
      bind(fd.get(), &address.any, size) != 0 || getsockname(fd.get(), &address.any, &size) != 0) {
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
  start(loop, answer_probes(loop, socket_, std::move(token)));
}

Task<protocol::Probed> probe(Loop& loop, protocol::Probe order, std::string own_token) {
  constexpr size_t most_greetings = 8;  // Each address is also greeted by this many hosts.
  auto& targets = order.targets;
  size_t greetings = targets.size();
  if (const auto own = std::ranges::find(targets, own_token, &protocol::ProbeTarget::token);
      own != targets.end()) {
    std::ranges::rotate(targets, own + 1);
    targets.pop_back();
    greetings = most_greetings;
  }
  const auto result = std::make_shared<protocol::Probed>();
  std::function<void()> work = [result, order = std::move(order), greetings] {
    *result = call_all(order.targets, greetings, order.timeout);
  };
  co_await off_loop(loop, std::move(work));
  co_return *result;
}

}  // namespace drover::supervisor
