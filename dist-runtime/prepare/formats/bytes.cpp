#include "dist-runtime/prepare/formats/bytes.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "dist-runtime/prepare/formats/decompress.hpp"

namespace drover::prepare {
namespace {

class FileBytes final : public Bytes {
 public:
  FileBytes(Region region, const Workspace& workspace)
      : Bytes(region.name), region_(std::move(region)), workspace_(workspace) {}

 private:
  size_t produce(std::span<char> buffer) override {
    buffer = buffer.first(std::min<uint64_t>(buffer.size(), region_.size - offset_));
    region_.read(offset_, buffer);
    offset_ += buffer.size();
    workspace_.progress("reading " + name(), offset_, region_.size);
    return buffer.size();
  }

  std::optional<Region> rest(size_t unread) const override {
    return region_.slice(offset_ - unread, region_.size - offset_ + unread);
  }

  Region region_;
  const Workspace& workspace_;
  uint64_t offset_ = 0;
};

class TextBytes : public Bytes {
 public:
  TextBytes(std::string name, std::string text) : Bytes(std::move(name)), text_(std::move(text)) {}

 protected:
  /// What follows the text so far; nothing at the end.
  virtual std::string more() { return {}; }

 private:
  size_t produce(std::span<char> buffer) override {
    if (offset_ == text_.size()) {
      text_ = more();
      offset_ = 0;
    }
    const size_t count = text_.copy(buffer.data(), buffer.size(), offset_);
    offset_ += count;
    return count;
  }

  std::string text_;
  size_t offset_ = 0;
};

class Utf16Bytes final : public TextBytes {
 public:
  explicit Utf16Bytes(std::unique_ptr<Bytes> inner)
      : TextBytes(inner->name(), ""), inner_(std::move(inner)), decoder_("UTF-16", name()) {}

 private:
  std::string more() override {
    std::string piece(64 * kib, 0);
    piece.resize(inner_->read(piece));
    std::string text = decoder_.decode(piece);
    if (text.empty()) decoder_.finish();
    return text;
  }

  std::unique_ptr<Bytes> inner_;
  Decoder decoder_;
};

}  // namespace

void Region::read(uint64_t offset, std::span<char> buffer) const {
  for (uint64_t at = slice(offset, buffer.size()).begin; !buffer.empty();) {
    const ssize_t count = pread(file->get(), buffer.data(), buffer.size(), static_cast<off_t>(at));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_errno("cannot read {}", name);
    if (count == 0) fail("{}: the file shrank while it was read", name);
    at += count;
    buffer = buffer.subspan(count);
  }
}

void Region::discard() const {
  fallocate(file->get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(begin),
            static_cast<off_t>(size));
}

Region Region::slice(uint64_t offset, uint64_t bytes) const {
  if (offset > size || bytes > size - offset) {
    fail("{}: the file is cut short; copy or download it again", name);
  }
  return {.name = name, .file = file, .begin = begin + offset, .size = bytes};
}

size_t Bytes::read(std::span<char> buffer) {
  size_t filled = peeked_.copy(buffer.data(), buffer.size(), taken_);
  taken_ += filled;
  while (filled < buffer.size()) {
    const size_t count = produce(buffer.subspan(filled));
    if (count == 0) break;
    filled += count;
  }
  return filled;
}

std::string_view Bytes::peek(size_t count) {
  peeked_.erase(0, std::exchange(taken_, 0));
  while (peeked_.size() < count) {
    const size_t held = peeked_.size();
    peeked_.resize(count);
    peeked_.resize(held + produce(std::span(peeked_).subspan(held)));
    if (peeked_.size() == held) break;
  }
  return std::string_view(peeked_).substr(0, count);
}

std::optional<Region> Bytes::in_place() const {
  return rest(peeked_.size() - taken_);
}

std::unique_ptr<Bytes> open_bytes(const fs::path& path, const Workspace& workspace) {
  // Opening a pipe would otherwise wait for its writer.
  auto file = std::make_shared<Fd>(open_file(path, O_RDONLY | O_NONBLOCK));
  struct stat status{};
  if (fstat(file->get(), &status) != 0) fail_errno("cannot read {}", path.native());
  if (!S_ISREG(status.st_mode)) {
    fail("{} is not a plain file; input is read more than once, so it cannot be a pipe",
         path.native());
  }
  const Region whole{.name = path, .file = file, .size = static_cast<uint64_t>(status.st_size)};
  return decompressed(open_bytes(whole, workspace));
}

std::unique_ptr<Bytes> open_bytes(Region region, const Workspace& workspace) {
  return std::make_unique<FileBytes>(std::move(region), workspace);
}

std::unique_ptr<Bytes> bytes_of_text(std::string name, std::string text) {
  return std::make_unique<TextBytes>(std::move(name), std::move(text));
}

std::unique_ptr<Bytes> as_utf8(std::unique_ptr<Bytes> bytes) {
  std::string mark(bytes->peek(3));
  if (has_utf16_mark(mark)) return std::make_unique<Utf16Bytes>(std::move(bytes));
  if (mark == utf8_mark) bytes->read(mark);
  return bytes;
}

Region as_region(Bytes& bytes, const Workspace& workspace) {
  if (auto region = bytes.in_place()) return *region;
  Region copy{.name = bytes.name(), .file = std::make_shared<Fd>(workspace.scratch_file())};
  std::string buffer(mib, 0);
  while (const size_t count = bytes.read(buffer)) {
    write_all(copy.file->get(), {buffer.data(), count}, workspace.directory().native());
    copy.size += count;
  }
  return copy;
}

}  // namespace drover::prepare
