#include "base/hash.hpp"

#define XXH_INLINE_ALL
#include <fcntl.h>
#include <xxhash.h>

#include <vector>

#include "base/error.hpp"
#include "base/fd.hpp"

namespace drover {

struct Hasher::State {
  XXH3_state_t xxh;
};

Hasher::Hasher() : state_(std::make_unique<State>()) {
  XXH3_64bits_reset(&state_->xxh);
}
Hasher::Hasher(Hasher&&) noexcept = default;
Hasher& Hasher::operator=(Hasher&&) noexcept = default;
Hasher::~Hasher() = default;

void Hasher::add(std::span<const std::byte> bytes) {
  if (!bytes.empty()) XXH3_64bits_update(&state_->xxh, bytes.data(), bytes.size());
}

std::string Hasher::digest() const {
  return strf("{:016x}", XXH3_64bits_digest(&state_->xxh));
}

std::string hash_bytes(std::string_view bytes) {
  Hasher hasher;
  hasher.add(bytes);
  return hasher.digest();
}

std::string hash_file(const std::string& path) {
  const Fd fd = open_file(path, O_RDONLY);
  Hasher hasher;
  std::vector<char> buffer(65536);
  while (const size_t count = read_some(fd.get(), buffer, path)) {
    hasher.add(std::string_view(buffer.data(), count));
  }
  return hasher.digest();
}

std::string random_hex(size_t digits) {
  // Older cluster kernels lack getrandom.
  const Fd source = open_file("/dev/urandom", O_RDONLY);
  std::string hex(digits, '\0');
  if (read_some(source.get(), hex, "/dev/urandom") != digits) fail("/dev/urandom ran dry");
  for (char& digit : hex) digit = "0123456789abcdef"[static_cast<unsigned char>(digit) % 16];
  return hex;
}

}  // namespace drover
