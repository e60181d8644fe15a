#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string_view>
#include <utility>

namespace drover {

/// Owns a shared mapping of a whole file or memfd. An empty file maps to no bytes.
class Mapping {
 public:
  enum class Access { read, write };

  Mapping() = default;
  Mapping(int fd, Access access, std::string_view name);
  Mapping(Mapping&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}
  Mapping& operator=(Mapping&& other) noexcept {
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Mapping();

  std::span<std::byte> bytes() const { return bytes_; }

 private:
  std::span<std::byte> bytes_;
};

/// Gives a file its size and all of its pages now, so that no later write can fail.
/// `beat` is called for each gigabyte.
void reserve(
    int fd, size_t bytes, std::string_view name, const std::function<void()>& beat = [] {});

}  // namespace drover
