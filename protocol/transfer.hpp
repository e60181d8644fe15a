#pragma once

// Moving trees of files in frames: a workspace's snapshot to a host, and outputs and job records
// back. Names travel as bytes, since a user's file may be called anything.

#include <functional>
#include <map>
#include <vector>

#include "base/files.hpp"
#include "base/units.hpp"
#include "protocol/frame.hpp"

namespace drover::protocol {

/// By each file's path within its tree.
using FileSizes = std::map<std::string, uint64_t>;
std::string encode_sizes(const FileSizes& sizes);
FileSizes decode_sizes(std::string_view text);
/// The regular files under a directory, and the links to such files. None if it is not there.
FileSizes list_files(const fs::path& directory);

/// A run of a file's bytes, which is compressed on its way.
struct FilePiece {
  static constexpr size_t most_bytes = 256 * kib;

  std::string name;
  uint64_t offset = 0;
  bool executable = false;
  std::string bytes;
};

Frame to_frame(const FilePiece& piece);
/// None for a frame of another kind. Throws for a name that leads out of its tree.
std::optional<FilePiece> as_piece(const Frame& frame);

/// Gives `take` the bytes of a tree's file from `begin` to `end`, in at least one piece.
void read_pieces(const fs::path& tree, const std::string& name, uint64_t begin, uint64_t end,
                 const std::function<void(const FilePiece&)>& take);
/// Writing a piece twice does no harm, so several processes may copy one file at once.
void write_piece(const fs::path& file, const FilePiece& piece);

/// One path of a workspace's snapshot.
struct SnapshotEntry {
  enum class Kind : char { file = 'f', program = 'x', link = 'l', directory = 'd' };
  Kind kind = Kind::file;
  std::string name;
  std::string value;  ///< The hash of a file, or the target of a link.
};

std::string encode_snapshot(const std::vector<SnapshotEntry>& entries);
std::vector<SnapshotEntry> decode_snapshot(std::string_view text);

/// The head of a frame that only shows that its sender is at work.
inline constexpr std::string_view busy_head = "busy";

/// Frames on the stdin and stdout of a program that serves one connection. The program dies of
/// SIGALRM if its peer is gone without a word, as a laptop is that has been closed.
class StdioChannel {
 public:
  /// None at the end of the input.
  std::optional<Frame> receive();
  void send(const Frame& frame);
  /// Sends a busy frame, unless some frame has gone out within the last second.
  void stay_busy();

 private:
  FrameReader frames_;
  Instant sent_ = Clock::now();
};

}  // namespace drover::protocol
