#include "base/encoding.hpp"

#include <fcntl.h>
#include <iconv.h>

#include <array>

#include "base/error.hpp"

namespace drover {

Decoder::Decoder(const char* encoding, std::string file)
    : encoding_(encoding), file_(std::move(file)) {
  iconv_t opened = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<intptr_t>(opened) == -1) fail_errno("cannot read {} as {}", file_, encoding);
  converter_.reset(opened, iconv_close);
}

void Decoder::refuse() const {
  fail("{}: the text is not valid {}; save the file again, as UTF-8", file_, encoding_);
}

std::string Decoder::decode(std::string_view piece) {
  pending_ += piece;
  std::string text(2 * pending_.size(), 0);
  char* in = pending_.data();
  char* out = text.data();
  size_t unread = pending_.size();
  size_t room = text.size();
  if (iconv(converter_.get(), &in, &unread, &out, &room) == SIZE_MAX && errno != EINVAL) refuse();
  pending_.erase(0, pending_.size() - unread);
  text.resize(text.size() - room);
  return text;
}

void Decoder::finish() const {
  if (!pending_.empty()) refuse();
}

std::string decode_text(std::string_view bytes, const std::string& file) {
  if (bytes.starts_with(utf8_mark)) bytes.remove_prefix(utf8_mark.size());
  const std::string decoded =
      has_utf16_mark(bytes) ? Decoder("UTF-16", file).decode(bytes) : std::string(bytes);
  std::string text;
  text.reserve(decoded.size());
  for (size_t at = 0; at < decoded.size(); ++at) {
    if (decoded[at] != '\r') {
      text += decoded[at];
    } else if (decoded[at + 1] != '\n') {
      text += '\n';
    }
  }
  return text;
}

std::string read_text_file(const fs::path& path) {
  constexpr size_t limit = 16 << 20;
  const Fd fd = open_file(path, O_RDONLY);
  std::string bytes;
  std::array<char, 8192> buffer;
  while (const size_t count = read_some(fd.get(), buffer, path.native())) {
    bytes.append(buffer.data(), count);
    if (bytes.size() > limit) fail("{}: larger than 16 MiB; is it the right file?", path.native());
  }
  return decode_text(bytes, path);
}

}  // namespace drover
