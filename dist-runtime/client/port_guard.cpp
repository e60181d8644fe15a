#include "dist-runtime/client/port_guard.hpp"

#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <array>
#include <functional>

#include "base/files.hpp"
#include "base/format.hpp"
#include "base/text.hpp"
#include "protocol/fault.hpp"

namespace drover::client {
namespace {

struct SocketEnd {
  std::string address;
  uint32_t last_bits = 0;
  uint16_t port = 0;
};

/// `ask` is getsockname or getpeername. None unless the socket is of IPv4 or IPv6.
std::optional<SocketEnd> end_of(int socket, decltype(&getsockname) ask) {
  union {
    sockaddr any;
    sockaddr_in four;
    sockaddr_in6 six;
  } end{.six = {}};
  socklen_t size = sizeof end;
  if (ask(socket, &end.any, &size) != 0) return std::nullopt;
  const int family = end.any.sa_family;
  if (family != AF_INET && family != AF_INET6) return std::nullopt;
  std::array<char, INET6_ADDRSTRLEN> text{};
  const uint32_t* words =
      family == AF_INET ? &end.four.sin_addr.s_addr : end.six.sin6_addr.s6_addr32;
  inet_ntop(family, words, text.data(), text.size());
  return SocketEnd{text.data(), ntohl(words[family == AF_INET ? 0 : 3]), ntohs(end.four.sin_port)};
}

bool is_listening(int socket) {
  int listening = 0;
  socklen_t size = sizeof listening;
  return getsockopt(socket, SOL_SOCKET, SO_ACCEPTCONN, &listening, &size) == 0 && listening != 0;
}

/// Visits a duplicate of each, since other threads open and close them meanwhile.
void for_each_socket(const std::function<void(int socket, uint16_t port)>& visit) {
  for (const std::string& name : list_directory("/proc/self/fd")) {
    const int number = parse_number<int>(name).value_or(-1);
    struct stat status{};
    if (fstat(number, &status) != 0 || !S_ISSOCK(status.st_mode)) continue;
    const Fd socket(fcntl(number, F_DUPFD_CLOEXEC, 0));
    if (const auto local = end_of(socket.get(), getsockname)) visit(socket.get(), local->port);
  }
}

/// Drops each SYN whose source does not end in one of these, unless there are some and it is
/// link-local, as NCCL's may be. A filter that is too long for the kernel is left out.
void admit_only(int socket, const std::set<uint32_t>& sources) {
  constexpr auto ip = static_cast<uint32_t>(SKF_NET_OFF);
  constexpr sock_filter pass = BPF_STMT(BPF_RET | BPF_K, UINT32_MAX);
  // The packet's data begins at the TCP header.
  std::vector<sock_filter> filter{BPF_STMT(BPF_LD | BPF_B | BPF_ABS, 13),
                                  BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, 0x02, 1, 0), pass};
  if (!sources.empty()) {
    filter.insert(
        filter.end(),
        {BPF_STMT(BPF_LD | BPF_B | BPF_ABS, ip), BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, 0x60, 2, 0),
         BPF_STMT(BPF_LD | BPF_W | BPF_ABS, ip + 12),                                // IPv4.
         BPF_STMT(BPF_JMP | BPF_JA, 4), BPF_STMT(BPF_LD | BPF_H | BPF_ABS, ip + 8),  // IPv6.
         BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0xfe80, 0, 1), pass,
         BPF_STMT(BPF_LD | BPF_W | BPF_ABS, ip + 20)});
  }
  for (const uint32_t source : sources)
    filter.insert(filter.end(), {BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, source, 0, 1), pass});
  filter.push_back(BPF_STMT(BPF_RET | BPF_K, 0));
  if (filter.size() > BPF_MAXINSNS) return;
  const sock_fprog program{static_cast<uint16_t>(filter.size()), filter.data()};
  setsockopt(socket, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof program);
}

}  // namespace

PortGuard::PortGuard(const std::set<std::string>& job_addresses) {
  for (const std::string& address : job_addresses) {
    std::array<uint32_t, 4> words{};
    if (inet_pton(AF_INET, address.c_str(), &words[3]) != 1)
      inet_pton(AF_INET6, address.c_str(), words.data());
    admitted_.insert(ntohl(words[3]));
  }
  for_each_socket([&](int socket, uint16_t port) {
    if (is_listening(socket)) earlier_.insert(port);
  });
  thread_ = std::jthread([this](const std::stop_token& stop) {
    // The pause grows with a scan's cost, which grows with the number of ranks.
    for (Instant start = Clock::now(); !stop.stop_requested(); start = Clock::now()) {
      scan();
      std::this_thread::sleep_for(
          std::clamp<Clock::duration>(4 * (Clock::now() - start), 1ms, 20ms));
    }
  });
}

PortGuard::~PortGuard() {
  thread_ = {};
  scan();
}

void PortGuard::scan(std::optional<uint16_t> close_all_but) {
  const std::scoped_lock lock(mutex_);
  for_each_socket([&](int socket, uint16_t port) {
    if (earlier_.contains(port)) return;
    if (is_listening(socket)) {
      if (guarded_.insert(port).second) admit_only(socket, admitted_);
      if (close_all_but && port != *close_all_but) admit_only(socket, {});
    } else if (const auto peer = end_of(socket, getpeername);
               peer && guarded_.contains(port) && !admitted_.contains(peer->last_bits) &&
               !peer->address.starts_with("fe80:")) {
      // If it has taken a peer's place, the trainers now fail and do not hang.
      shutdown(socket, SHUT_RDWR);
      strangers_.emplace(peer->address, port);
    }
  });
}

void PortGuard::close_ports(uint16_t kept) {
  scan(kept);
}

void PortGuard::blame_strangers() {
  scan();
  const std::scoped_lock lock(mutex_);
  if (strangers_.empty()) return;
  const auto& [address, port] = *strangers_.begin();
  throw protocol::Fault(
      protocol::Cause::rendezvous,
      strf("{}, which is none of the job's hosts, connected to port {} just as it opened, and was "
           "probably taken for a trainer",
           address, port),
      "launch again, or set job.restarts; a port scanner does this, and Gloo cannot tell it from a "
      "peer");
}

}  // namespace drover::client
