#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.hpp"
#include "base/write_behind.hpp"

namespace drover {

namespace fs = std::filesystem;

std::string read_file(const fs::path& path);
/// None if the file cannot be read. For files that may vanish, such as those of /proc.
std::optional<std::string> try_read_file(const fs::path& path);

/// The names in a directory, sorted; none if it cannot be read.
std::vector<std::string> list_directory(const fs::path& path);
void make_directories(const fs::path& path);
/// Creates a directory that only its owner can enter. Throws if it already exists.
void make_private_directory(const fs::path& path);
bool path_exists(const fs::path& path);
/// Whether `path` is `directory` or lies below it, by their text alone.
bool is_within(const std::string& path, const std::string& directory);
/// Removes a file or a tree, if it can.
void remove_tree(const fs::path& path);
/// The bytes in a file or a tree; 0 if it is not there.
uint64_t tree_bytes(const fs::path& path);

/// Makes a directory's entries survive a loss of power.
void sync_directory(const fs::path& path);

/// The directory of the running program.
fs::path program_directory();

enum class Durability { cached, synced };

/// A file that appears whole under its name on commit(), or not at all.
class AtomicFile {
 public:
  explicit AtomicFile(fs::path path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(std::string_view bytes);
  void commit(Durability durability);

 private:
  fs::path path_;
  fs::path draft_;
  Fd fd_;
  WriteBehind disk_{fd_.get()};
};

void write_file(const fs::path& path, std::string_view bytes,
                Durability durability = Durability::cached);

}  // namespace drover
