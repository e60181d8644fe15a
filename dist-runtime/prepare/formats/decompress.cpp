#include "dist-runtime/prepare/formats/decompress.hpp"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include "base/error.hpp"

namespace drover::prepare {
namespace {

class Decompressor : public Bytes {
 public:
  Decompressor(std::unique_ptr<Bytes> packed, const char* format)
      : Bytes(packed->name()), packed_(std::move(packed)), format_(format) {}

 protected:
  struct Step {
    size_t taken = 0;
    size_t given = 0;
    bool whole = false;  ///< A member has just ended, and its checksum was right.
  };

  virtual Step step(std::string_view in, std::span<char> out) = 0;
  [[noreturn]] void refuse(std::string_view how) const {
    fail("{}: the {} data is {}; copy or download the file again", name(), format_, how);
  }

 private:
  size_t produce(std::span<char> out) override {
    for (;;) {
      if (pending_.empty()) pending_ = {buffer_.data(), packed_->read(buffer_)};
      if (pending_.empty() && whole_) return 0;
      const Step done = step(pending_, out.first(std::min(out.size(), gib)));
      if (done.taken == 0 && done.given == 0 && !done.whole) refuse("cut short");
      pending_.remove_prefix(done.taken);
      whole_ = done.whole;
      if (done.given > 0) return done.given;
    }
  }

  std::unique_ptr<Bytes> packed_;
  const char* format_;
  std::string buffer_ = std::string(256 * kib, 0);
  std::string_view pending_;
  bool whole_ = false;
};

class Gzip final : public Decompressor {
 public:
  explicit Gzip(std::unique_ptr<Bytes> packed) : Decompressor(std::move(packed), "gzip") {
    constexpr int gzip_header = 16;
    if (inflateInit2(&stream_, MAX_WBITS + gzip_header) != Z_OK) throw std::bad_alloc();
  }
  Gzip(const Gzip&) = delete;
  Gzip& operator=(const Gzip&) = delete;
  ~Gzip() override { inflateEnd(&stream_); }

 private:
  Step step(std::string_view in, std::span<char> out) override {
    stream_.next_in = reinterpret_cast<const Bytef*>(in.data());
    stream_.avail_in = static_cast<uInt>(in.size());
    stream_.next_out = reinterpret_cast<Bytef*>(out.data());
    stream_.avail_out = static_cast<uInt>(out.size());
    const int code = inflate(&stream_, Z_NO_FLUSH);
    if (code != Z_OK && code != Z_STREAM_END && code != Z_BUF_ERROR) refuse("damaged");
    const Step done{.taken = in.size() - stream_.avail_in,
                    .given = out.size() - stream_.avail_out,
                    .whole = code == Z_STREAM_END};
    if (done.whole) inflateReset(&stream_);
    return done;
  }

  z_stream stream_{};
};

class Zstd final : public Decompressor {
 public:
  explicit Zstd(std::unique_ptr<Bytes> packed) : Decompressor(std::move(packed), "zstd") {
    if (!context_) throw std::bad_alloc();
  }

 private:
  Step step(std::string_view in, std::span<char> out) override {
    ZSTD_inBuffer from{.src = in.data(), .size = in.size()};
    ZSTD_outBuffer to{.dst = out.data(), .size = out.size()};
    const size_t code = ZSTD_decompressStream(context_.get(), &to, &from);
    if (ZSTD_isError(code) != 0) refuse(strf("unreadable ({})", ZSTD_getErrorName(code)));
    return {.taken = from.pos, .given = to.pos, .whole = code == 0};
  }

  std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
};

}  // namespace

std::unique_ptr<Bytes> decompressed(std::unique_ptr<Bytes> bytes) {
  const std::string_view start = bytes->peek(4);
  if (start.starts_with("\x1f\x8b")) return std::make_unique<Gzip>(std::move(bytes));
  // The second is a skippable frame, with which pzstd begins.
  if (start == "\x28\xb5\x2f\xfd" || start == "\x50\x2a\x4d\x18") {
    return std::make_unique<Zstd>(std::move(bytes));
  }
  return bytes;
}

}  // namespace drover::prepare
