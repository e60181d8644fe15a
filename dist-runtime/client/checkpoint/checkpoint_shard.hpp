#pragma once

#include <functional>
#include <optional>
#include <span>

#include "base/files.hpp"
#include "base/units.hpp"
#include "protocol/progress.hpp"

namespace drover::client {

/// Bytes that one rank holds, saved as one file of a checkpoint. All ranks know of every shard, but
/// only the owning rank may call `read` and `write`.
struct CheckpointShard {
  /// Large files are read and written in pieces of this size, each of which counts as progress.
  static constexpr uint64_t piece_bytes = 4 * mib;

  std::string name;
  std::string what;  ///< For messages: "the embeddings of part 3".
  int rank = 0;
  uint64_t size = 0;
  std::function<void(uint64_t offset, std::span<std::byte> out)> read;
  std::function<void(uint64_t offset, std::span<const std::byte> in)> write;
};

/// Copies `size` bytes from `fill` to `drain`, piece by piece. Returns their hash.
std::string copy_in_pieces(uint64_t size, const decltype(CheckpointShard::read)& fill,
                           const decltype(CheckpointShard::write)& drain,
                           protocol::Progress progress);

/// These throw unless all of the bytes are moved. `path` is what an error calls the file.
void read_at(const Fd& file, const fs::path& path, uint64_t offset, std::span<std::byte> out);
void write_at(const Fd& file, const fs::path& path, uint64_t offset, std::span<const std::byte> in);

struct CheckpointFile;
/// The shard that has the file's name, if there is one.
std::optional<CheckpointShard> find_shard(std::span<const CheckpointShard> shards,
                                          const CheckpointFile& file);

}  // namespace drover::client
