#include "dist-runtime/client/command/result_files.hpp"

#include <fcntl.h>

#include <algorithm>

#include "base/format.hpp"
#include "base/text.hpp"
#include "dist-runtime/client/outgoing.hpp"

namespace drover::client {
namespace {

constexpr std::string_view shard_prefix = "result-";

}  // namespace

ResultFiles::ResultFiles(const data::RankInfo& info, protocol::Progress progress)
    : info_(info), progress_(progress), directory_(info.self.results_path) {
  make_directories(directory_);
  keep_only({});
}

std::optional<int> ResultFiles::rank_of(std::string_view file) const {
  const auto writer = parse_number<uint16_t>(split(file, '.')[0]);
  return writer ? std::optional(*writer % info_.ranks()) : std::nullopt;
}

std::vector<std::string> ResultFiles::own_files() const {
  std::vector<std::string> files = list_directory(directory_);
  std::erase_if(files,
                [this](const std::string& file) { return rank_of(file) != info_.self.number; });
  return files;
}

CheckpointShard ResultFiles::shard(const std::string& file) const {
  const fs::path path = directory_ / file;
  return {.name = strf("{}{}", shard_prefix, file),
          .what = "the results " + in_quotes(file),
          .rank = rank_of(file).value_or(0),
          .read =
              [path](uint64_t offset, std::span<std::byte> out) {
                read_at(open_file(path, O_RDONLY), path, offset, out);
              },
          .write =
              [path](uint64_t offset, std::span<const std::byte> in) {
                write_at(open_file(path, O_WRONLY), path, offset, in);
              }};
}

std::vector<CheckpointShard> ResultFiles::shards(Collectives& group) const {
  std::vector<CheckpointShard> all;
  for (const std::string& said :
       group.gather(join(own_files(), "\n"), protocol::Activity::reducing_checkpoint)) {
    for (const std::string_view file : lines(said)) {
      all.push_back(shard(std::string(file)));
      if (all.back().rank == info_.self.number) all.back().size = fs::file_size(directory_ / file);
    }
  }
  return all;
}

std::optional<CheckpointShard> ResultFiles::shard_for(const CheckpointFile& file) const {
  if (!file.name.starts_with(shard_prefix) || contains(file.name, "/")) return std::nullopt;
  const std::string name = file.name.substr(shard_prefix.size());
  CheckpointShard found = shard(name);
  found.size = file.size;
  if (found.rank == info_.self.number) write_file(directory_ / name, "");
  return found;
}

void ResultFiles::keep_only(std::span<const CheckpointFile> files) const {
  for (const std::string& file : own_files()) {
    if (std::ranges::count(files, strf("{}{}", shard_prefix, file), &CheckpointFile::name) == 0)
      remove_tree(directory_ / file);
  }
}

std::vector<protocol::ResultFile> ResultFiles::hand_over() const {
  std::vector<protocol::ResultFile> files;
  for (const std::string& file : own_files()) {
    const size_t dot = file.find('.');
    const uint64_t size = fs::file_size(directory_ / file);
    files.push_back({.name = file.substr(dot + 1),
                     .piece = parse_number<int>(file.substr(0, dot)).value_or(0),
                     .path = directory_ / file,
                     .size = size,
                     .hash = copy_in_pieces(size, shard(file).read, nullptr, progress_)});
  }
  move_to_outgoing(files, info_.self.kept_path);
  return files;
}

}  // namespace drover::client
