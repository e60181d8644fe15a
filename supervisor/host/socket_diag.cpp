#include "supervisor/host/socket_diag.hpp"

#include <arpa/inet.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <linux/tcp.h>
#include <linux/unix_diag.h>
#include <sys/socket.h>

#include <array>
#include <functional>
#include <string_view>
#include <vector>

#include "base/fd.hpp"
#include "supervisor/host/sockets.hpp"

namespace drover::supervisor {
namespace {

// The kernel's numbers for the states in which a connection can send.
constexpr uint32_t established = 1U << 1;
constexpr uint32_t close_wait = 1U << 8;

/// An older kernel sends a shorter structure, and the rest stays zero.
template <class Plain>
Plain read_as(std::string_view bytes) {
  Plain plain{};
  bytes.copy(reinterpret_cast<char*>(&plain), sizeof plain);
  return plain;
}

std::string_view after(std::string_view bytes, size_t length) {
  return bytes.substr(std::min<size_t>(NLMSG_ALIGN(length), bytes.size()));
}

/// Empty if the message has none of that type.
template <class Head>
std::string_view attribute(std::string_view message, uint16_t type) {
  for (std::string_view rest = after(message, sizeof(Head)); rest.size() >= sizeof(nlattr);) {
    const auto head = read_as<nlattr>(rest);
    if (head.nla_len < sizeof head) break;
    if (head.nla_type == type) return after(rest.substr(0, head.nla_len), sizeof head);
    rest = after(rest, head.nla_len);
  }
  return {};
}

/// Gives each socket's message to `take`. False if the kernel refuses.
template <class Request>
bool dump(const Request& request, const std::function<void(std::string_view)>& take) {
  const Fd link(socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
  const struct {
    nlmsghdr head;
    Request request;
  } question{{.nlmsg_len = sizeof question,
              .nlmsg_type = SOCK_DIAG_BY_FAMILY,
              .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP},
             request};
  if (!link || send(link.get(), &question, sizeof question, 0) < 0) return false;
  std::vector<char> buffer(32768);
  for (ssize_t count = 0; (count = recv(link.get(), buffer.data(), buffer.size(), 0)) > 0;) {
    for (std::string_view rest(buffer.data(), count); !rest.empty();) {
      const auto head = read_as<nlmsghdr>(rest);
      if (head.nlmsg_len < sizeof head || head.nlmsg_type == NLMSG_ERROR) return false;
      const std::string_view message = after(rest.substr(0, head.nlmsg_len), sizeof head);
      if (head.nlmsg_type == NLMSG_DONE) return read_as<int>(message) == 0;
      take(message);
      rest = after(rest, head.nlmsg_len);
    }
  }
  return false;
}

}  // namespace

std::optional<std::map<uint64_t, TcpConnection>> read_tcp_connections() {
  std::map<uint64_t, TcpConnection> connections;
  const auto take = [&](std::string_view message) {
    const auto head = read_as<inet_diag_msg>(message);
    const auto info = read_as<tcp_info>(attribute<inet_diag_msg>(message, INET_DIAG_INFO));
    const bool six = head.idiag_family == AF_INET6;
    const bool resent_in_vain =
        info.tcpi_retransmits > 0 && info.tcpi_last_data_sent < info.tcpi_last_ack_recv;
    connections[head.idiag_inode] = {
        .local = {spell_address(std::to_array(head.id.idiag_src), six), ntohs(head.id.idiag_sport)},
        .remote = {spell_address(std::to_array(head.id.idiag_dst), six),
                   ntohs(head.id.idiag_dport)},
        .bytes = info.tcpi_bytes_acked + info.tcpi_bytes_received,
        .unanswered = resent_in_vain || info.tcpi_probes > 1};
  };
  inet_diag_req_v2 request{.sdiag_family = AF_INET,
                           .sdiag_protocol = IPPROTO_TCP,
                           .idiag_ext = 1 << (INET_DIAG_INFO - 1),
                           .idiag_states = established | close_wait};
  if (!dump(request, take)) return std::nullopt;
  request.sdiag_family = AF_INET6;
  dump(request, take);  // A kernel may have no IPv6.
  return connections;
}

std::map<uint64_t, uint64_t> read_unix_peers() {
  std::map<uint64_t, uint64_t> peers;
  dump(
      unix_diag_req{
          .sdiag_family = AF_UNIX, .udiag_states = established, .udiag_show = UDIAG_SHOW_PEER},
      [&](std::string_view message) {
        peers[read_as<unix_diag_msg>(message).udiag_ino] =
            read_as<uint32_t>(attribute<unix_diag_msg>(message, UNIX_DIAG_PEER));
      });
  return peers;
}

}  // namespace drover::supervisor
