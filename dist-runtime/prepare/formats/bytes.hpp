#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "dist-runtime/prepare/formats/workspace.hpp"

namespace drover::prepare {

/// A stretch of an open file, for formats that are not read from start to end.
struct Region {
  std::string name;
  std::shared_ptr<Fd> file;
  uint64_t begin = 0;
  uint64_t size = 0;

  /// Both throw if the region is too short.
  void read(uint64_t offset, std::span<char> buffer) const;
  Region slice(uint64_t offset, uint64_t bytes) const;
  /// Frees the region's space, if the file system can. Its bytes must not be read again.
  void discard() const;
};

/// A stream of bytes that can be looked into before it is read.
class Bytes {
 public:
  explicit Bytes(std::string name) : name_(std::move(name)) {}
  virtual ~Bytes() = default;

  /// The stream's name in messages.
  const std::string& name() const { return name_; }
  /// Fills the buffer, unless the stream ends first. Throws if it is damaged or cut short.
  size_t read(std::span<char> buffer);
  /// The next `count` bytes, or all that are left. Valid until the next call.
  std::string_view peek(size_t count);
  /// The rest of the stream as a region of a file, if it is stored there unchanged.
  std::optional<Region> in_place() const;

 protected:
  /// Fills `buffer`, and returns the byte count; 0 at the end.
  virtual size_t produce(std::span<char> buffer) = 0;
  /// As in_place(), starting `unread` bytes before what produce() would give next.
  virtual std::optional<Region> rest(size_t /*unread*/) const { return std::nullopt; }

 private:
  std::string name_;
  std::string peeked_;
  size_t taken_ = 0;
};

/// A file's contents, decompressed if they are gzip or zstd.
std::unique_ptr<Bytes> open_bytes(const fs::path& path, const Workspace& workspace);
std::unique_ptr<Bytes> open_bytes(Region region, const Workspace& workspace);
std::unique_ptr<Bytes> bytes_of_text(std::string name, std::string text);
/// Drops a byte-order mark, and turns UTF-16 into UTF-8.
std::unique_ptr<Bytes> as_utf8(std::unique_ptr<Bytes> bytes);
/// What is left of the stream, unpacked to a scratch file if need be.
Region as_region(Bytes& bytes, const Workspace& workspace);

}  // namespace drover::prepare
