#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace drover::launcher {

/// A range of IPv4 or IPv6 addresses, as in "10.1.0.0/16".
class Subnet {
 public:
  static std::optional<Subnet> parse(std::string_view text);

  bool contains(const std::string& address) const;
  const std::string& text() const { return text_; }

 private:
  std::string text_;
  std::string bytes_;
  size_t bits_ = 0;
};

/// Whether the address is one of those that the internet does not route.
bool is_private(const std::string& address);

}  // namespace drover::launcher
