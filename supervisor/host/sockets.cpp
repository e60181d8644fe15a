#include "supervisor/host/sockets.hpp"

#include <arpa/inet.h>

#include <array>

#include "base/text.hpp"

namespace drover::supervisor {
namespace {

uint32_t hexadecimal(std::string_view digits) {
  uint32_t value = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), value, 16);
  return value;
}

/// "0100007F:7562": words of 32 bits, as they lie in memory, and the port.
protocol::Endpoint parse_endpoint(std::string_view text) {
  const size_t colon = std::min(text.find(':'), size_t{32});
  std::array<uint32_t, 4> address{};
  for (size_t word = 0; word < colon / 8; ++word) {
    address.at(word) = hexadecimal(text.substr(8 * word, 8));
  }
  return {
      .address = spell_address(address, colon == 32),
      .port = static_cast<uint16_t>(hexadecimal(text.substr(std::min(colon + 1, text.size()))))};
}

}  // namespace

std::string spell_address(const std::array<uint32_t, 4>& address, bool six) {
  const bool mapped = six && address[0] == 0 && address[1] == 0 && address[2] == htonl(0xffff);
  std::array<char, INET6_ADDRSTRLEN> spelled{};
  inet_ntop(six && !mapped ? AF_INET6 : AF_INET, &address.at(mapped ? 3 : 0), spelled.data(),
            spelled.size());
  return spelled.data();
}

std::map<uint64_t, Socket> read_sockets(const ProcFs& proc) {
  std::map<uint64_t, Socket> sockets;
  for (const char* table : {"/proc/net/tcp", "/proc/net/tcp6"}) {
    const std::string text = proc.read(table);
    for (const std::string_view line : lines(text)) {
      const auto fields = words(line);
      if (fields.size() < 10 || (fields[3] != "01" && fields[3] != "0A")) continue;
      sockets[parse_number<uint64_t>(fields[9]).value_or(0)] = {.local = parse_endpoint(fields[1]),
                                                                .remote = parse_endpoint(fields[2]),
                                                                .listening = fields[3] == "0A"};
    }
  }
  return sockets;
}

std::vector<uint64_t> socket_inodes(const ProcFs& proc, pid_t pid) {
  constexpr std::string_view prefix = "socket:[";
  std::vector<uint64_t> inodes;
  for (const std::string_view target : proc.files_open(pid, prefix)) {
    inodes.push_back(
        parse_number<uint64_t>(target.substr(prefix.size(), target.size() - prefix.size() - 1))
            .value_or(0));
  }
  return inodes;
}

std::vector<int> servers_reached(const ProcFs& proc, const std::map<uint64_t, Socket>& sockets,
                                 pid_t pid, const std::vector<protocol::Endpoint>& servers) {
  std::set<protocol::Endpoint> ends;
  for (const uint64_t inode : socket_inodes(proc, pid)) {
    if (const auto found = sockets.find(inode); found != sockets.end()) {
      ends.insert({found->second.local, found->second.remote});
    }
  }
  std::vector<int> reached;
  for (size_t server = 0; server < servers.size(); ++server) {
    if (ends.contains(servers[server])) reached.push_back(static_cast<int>(server));
  }
  return reached;
}

}  // namespace drover::supervisor
