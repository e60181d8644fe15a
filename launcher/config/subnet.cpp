#include "launcher/config/subnet.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace drover::launcher {
namespace {

/// 4 or 16 bytes; none if it is not an address.
std::string address_bytes(const std::string& address) {
  std::string bytes(16, '\0');
  if (inet_pton(AF_INET, address.c_str(), bytes.data()) == 1) return bytes.substr(0, 4);
  return inet_pton(AF_INET6, address.c_str(), bytes.data()) == 1 ? bytes : "";
}

}  // namespace

std::optional<Subnet> Subnet::parse(std::string_view text) {
  const auto halves = split(text, '/');
  if (halves.size() != 2) return std::nullopt;
  Subnet subnet;
  subnet.text_ = text;
  subnet.bytes_ = address_bytes(std::string(halves[0]));
  subnet.bits_ = parse_number<size_t>(halves[1]).value_or(SIZE_MAX);
  if (subnet.bytes_.empty() || subnet.bits_ > 8 * subnet.bytes_.size()) return std::nullopt;
  return subnet;
}

bool Subnet::contains(const std::string& address) const {
  const std::string bytes = address_bytes(address);
  if (bytes.size() != bytes_.size()) return false;
  for (size_t bit = 0; bit < bits_; ++bit) {
    if (((bytes[bit / 8] ^ bytes_[bit / 8]) & (0x80 >> bit % 8)) != 0) return false;
  }
  return true;
}

bool is_private(const std::string& address) {
  constexpr std::array ranges{"10.0.0.0/8",     "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10",
                              "169.254.0.0/16", "127.0.0.0/8",   "fc00::/7",       "::1/128"};
  return std::ranges::any_of(ranges, [&](const char* range) {
    return Subnet::parse(range).value_or(Subnet()).contains(address);
  });
}

}  // namespace drover::launcher
