#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string_view>
#include <utility>

namespace drover {

struct FileRegion {
  size_t offset = 0;
  size_t bytes = 0;
};

/// Owns a shared mapping of a file or memfd. An empty file maps to no bytes.
class Mapping {
 public:
  enum class Access { read, write };

  Mapping() = default;
  Mapping(int fd, Access access, std::string_view name);
  /// Maps a region alone, whose offset is a multiple of the page size.
  Mapping(int fd, Access access, std::string_view name, FileRegion region);
  Mapping(Mapping&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}
  Mapping& operator=(Mapping&& other) noexcept {
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Mapping();

  std::span<std::byte> bytes() const { return bytes_; }
  /// Enters all pages in the page table now, which costs far less than a fault for each. Before
  /// Linux 5.14 it does nothing.
  void populate() const;

 private:
  std::span<std::byte> bytes_;
};

/// Allocates all pages of a file's region now, so that no later write can fail. `beat` is called
/// for each gigabyte.
void reserve(
    int fd, FileRegion region, std::string_view name, const std::function<void()>& beat = [] {});

}  // namespace drover
