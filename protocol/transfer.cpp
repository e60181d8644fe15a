#include "protocol/transfer.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "base/compression.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace drover::protocol {
namespace {

constexpr std::string_view piece_head = "piece ";
constexpr unsigned peer_patience_seconds = 30;

std::string inner_path(std::string_view name) {
  for (const std::string_view part : split(name, '/')) {
    if (part.empty() || part == "." || part == ".." || contains(part, {"\0", 1}))
      fail("{} is not a path within a folder", in_quotes(name));
  }
  return std::string(name);
}

/// Each field of `text` ends with a zero byte.
std::vector<std::string_view> fields_of(std::string_view text, size_t in_a_row) {
  std::vector<std::string_view> fields = split(text, '\0');
  fields.pop_back();
  if (fields.size() % in_a_row != 0) fail("a list of files is cut short");
  return fields;
}

}  // namespace

std::string encode_sizes(const FileSizes& sizes) {
  std::string text;
  for (const auto& [name, size] : sizes) text += strf("{0}{2}{1}{2}", name, size, '\0');
  return text;
}

FileSizes decode_sizes(std::string_view text) {
  const auto fields = fields_of(text, 2);
  FileSizes sizes;
  for (size_t at = 0; at < fields.size(); at += 2)
    sizes[inner_path(fields[at])] = parse_number<uint64_t>(fields[at + 1]).value_or(0);
  return sizes;
}

FileSizes list_files(const fs::path& directory) {
  FileSizes sizes;
  if (!path_exists(directory)) return sizes;
  std::vector above{fs::canonical(directory)};  // A link to one of these would never end.
  for (fs::recursive_directory_iterator entry(directory,
                                              fs::directory_options::follow_directory_symlink);
       entry != end(entry); ++entry) {
    std::error_code not_a_file;
    const uint64_t size = entry->file_size(not_a_file);
    if (!not_a_file) sizes[entry->path().lexically_relative(directory)] = size;
    if (!entry->is_directory(not_a_file)) {
      entry.disable_recursion_pending();
      continue;
    }
    above.resize(entry.depth() + 1);
    const fs::path real = fs::canonical(*entry);
    if (std::ranges::any_of(above, [&](const fs::path& path) { return is_within(path, real); }))
      entry.disable_recursion_pending();
    above.push_back(real);
  }
  return sizes;
}

Frame to_frame(const FilePiece& piece) {
  return {.head = strf("{}{} {:d} {}", piece_head, piece.offset, piece.executable, piece.name),
          .body = compress(piece.bytes)};
}

std::optional<FilePiece> as_piece(const Frame& frame) {
  if (!frame.head.starts_with(piece_head)) return std::nullopt;
  const auto fields = split(frame.head, ' ');
  const auto offset = fields.size() > 3 ? parse_number<uint64_t>(fields[1]) : std::nullopt;
  if (!offset) fail("a piece of a file is damaged");
  return FilePiece{.name = inner_path(frame.head.substr(fields[3].data() - frame.head.data())),
                   .offset = *offset,
                   .executable = fields[2] == "1",
                   .bytes = decompress(frame.body, FilePiece::most_bytes)};
}

void read_pieces(const fs::path& tree, const std::string& name, uint64_t begin, uint64_t end,
                 const std::function<void(const FilePiece&)>& take) {
  const fs::path path = tree / name;
  const Fd file = open_file(path, O_RDONLY);
  lseek(file.get(), static_cast<off_t>(begin), SEEK_SET);
  FilePiece piece{.name = name, .offset = begin, .executable = access(path.c_str(), X_OK) == 0};
  for (bool more = true; more; piece.offset += piece.bytes.size()) {
    piece.bytes.resize(std::min<uint64_t>(FilePiece::most_bytes, end - piece.offset));
    piece.bytes.resize(read_some(file.get(), piece.bytes, path.native()));
    take(piece);
    more = !piece.bytes.empty() && piece.offset + piece.bytes.size() < end;
  }
}

void write_piece(const fs::path& file, const FilePiece& piece) {
  make_directories(file.parent_path());
  const Fd fd = open_file(file, O_WRONLY | O_CREAT, piece.executable ? 0777 : 0666);
  lseek(fd.get(), static_cast<off_t>(piece.offset), SEEK_SET);
  write_all(fd.get(), piece.bytes, file.native());
}

std::string encode_snapshot(const std::vector<SnapshotEntry>& entries) {
  std::string text;
  for (const auto& [kind, name, value] : entries)
    text += strf("{0}{3}{1}{2}{3}", name, static_cast<char>(kind), value, '\0');
  return text;
}

std::vector<SnapshotEntry> decode_snapshot(std::string_view text) {
  const auto fields = fields_of(text, 2);
  std::vector<SnapshotEntry> entries;
  for (size_t at = 0; at < fields.size(); at += 2) {
    if (fields[at + 1].empty()) fail("a snapshot's list is damaged");
    entries.push_back({.kind = static_cast<SnapshotEntry::Kind>(fields[at + 1][0]),
                       .name = inner_path(fields[at]),
                       .value = std::string(fields[at + 1].substr(1))});
  }
  return entries;
}

std::optional<Frame> StdioChannel::receive() {
  std::vector<char> buffer(64 * kib);
  for (;;) {
    if (auto frame = frames_.next()) return frame;
    alarm(peer_patience_seconds);
    const size_t count = read_some(STDIN_FILENO, buffer, "from the launcher");
    alarm(0);
    if (count == 0) return std::nullopt;
    frames_.feed({buffer.data(), count});
  }
}

void StdioChannel::send(const Frame& frame) {
  alarm(peer_patience_seconds);
  write_all(STDOUT_FILENO, to_wire(frame), "to the launcher");
  alarm(0);
  sent_ = Clock::now();
}

void StdioChannel::stay_busy() {
  if (Clock::now() > sent_ + 1s) send({.head = std::string(busy_head)});
}

}  // namespace drover::protocol
