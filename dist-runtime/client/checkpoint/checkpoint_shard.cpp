#include "dist-runtime/client/checkpoint/checkpoint_shard.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/buffer.hpp"
#include "base/error.hpp"
#include "base/hash.hpp"
#include "dist-runtime/client/checkpoint/checkpoint_index.hpp"

namespace drover::client {

std::string copy_in_pieces(uint64_t size, const decltype(CheckpointShard::read)& fill,
                           const decltype(CheckpointShard::write)& drain,
                           protocol::Progress progress) {
  Hasher hasher;
  Buffer<std::byte> piece;
  for (uint64_t offset = 0; offset < size; offset += piece.size()) {
    piece.resize(std::min(CheckpointShard::piece_bytes, size - offset));
    fill(offset, piece);
    hasher.add(piece);
    if (drain) drain(offset, piece);
    progress.beat();
  }
  return hasher.digest();
}

void read_at(const Fd& file, const fs::path& path, uint64_t offset, std::span<std::byte> out) {
  while (!out.empty()) {
    const ssize_t count = pread(file.get(), out.data(), out.size(), static_cast<off_t>(offset));
    if (count == 0) fail("{} is cut short", path.native());
    if (count < 0 && errno != EINTR) fail_errno("cannot read {}", path.native());
    if (count < 0) continue;
    out = out.subspan(count);
    offset += count;
  }
}

void write_at(const Fd& file, const fs::path& path, uint64_t offset,
              std::span<const std::byte> in) {
  if (lseek(file.get(), static_cast<off_t>(offset), SEEK_SET) < 0) {
    fail_errno("cannot write {}", path.native());
  }
  write_all(file.get(), {reinterpret_cast<const char*>(in.data()), in.size()}, path.native());
}

std::optional<CheckpointShard> find_shard(std::span<const CheckpointShard> shards,
                                          const CheckpointFile& file) {
  const auto shard = std::ranges::find(shards, file.name, &CheckpointShard::name);
  return shard == shards.end() ? std::nullopt : std::optional(*shard);
}

}  // namespace drover::client
