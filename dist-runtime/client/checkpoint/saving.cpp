#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/text.hpp"
#include "dist-runtime/client/checkpoint/checkpoints.hpp"

namespace drover::client {

Checkpoints::Checkpoints(const data::RankInfo& info, Collectives& group,
                         protocol::Progress progress)
    : info_(info),
      group_(group),
      progress_(progress),
      own_dir_(info.self.checkpoint_dirs.at(0)),
      first_of_host_(info.self.number == info.host().ranks.begin),
      generation_(info.job.generation) {}

std::vector<std::string> Checkpoints::together(const std::function<std::string()>& work) {
  std::string own;
  try {
    own = "+" + work();
  } catch (const Error& error) {
    own = strf("-on {}, {}", info_.job.host_names.at(info_.self.host), error.what());
  }
  std::vector<std::string> all = group_.gather(own, agreeing);
  for (std::string& said : all) {
    if (said.starts_with('-')) throw CheckpointError(said.substr(1));
    said.erase(0, 1);
  }
  return all;
}

std::string Checkpoints::write_shard(const fs::path& path, const CheckpointShard& shard) const {
  const Fd file = open_file(path, O_WRONLY | O_CREAT | O_TRUNC);
  WriteBehind disk(file.get());
  std::string hash = copy_in_pieces(
      shard.size, shard.read,
      [&](uint64_t offset, std::span<const std::byte> piece) {
        write_at(file, path, offset, piece);
        disk.note(piece.size());
      },
      progress_);
  if (fsync(file.get()) != 0) fail_errno("cannot write {}", path.native());
  return hash;
}

void Checkpoints::write_common(const fs::path& path, std::string_view bytes) const {
  if (first_of_host_ && !path_exists(path)) write_file(path, bytes, Durability::synced);
  progress_.beat();
}

CheckpointIndex Checkpoints::write_files(const fs::path& directory, State& state,
                                         std::span<const CheckpointShard> shards) {
  // Hosts with different instruction sets can differ in the weights' last bits.
  group_.broadcast(state.model, 0, agreeing);
  const std::string& model = state.model;
  const std::vector<std::string> hashes = together([&] {
    // An earlier attempt's supervisor removes the checkpoint directory as it exits, if it is empty.
    mkdir(own_dir_.c_str(), 0700);
    make_directories(directory);
    write_common(directory / protocol::weights_file, model);
    std::string own;
    for (const CheckpointShard& shard : shards) {
      if (shard.rank != group_.rank()) continue;
      own += strf("{} {}\n", shard.size, write_shard(directory / shard.name, shard));
    }
    sync_directory(directory);
    return own;
  });

  CheckpointIndex index{
      .graph = info_.job.graph_id,
      .position = state.position,
      .files = {{.name = protocol::weights_file, .size = model.size(), .hash = hash_bytes(model)}}};
  std::vector<size_t> taken(hashes.size());
  for (const CheckpointShard& shard : shards) {
    const auto host = std::ranges::find_if(
        info_.job.hosts,
        [&](const protocol::HostLayout& layout) { return layout.ranks.contains(shard.rank); });
    const auto fields = words(lines(hashes[shard.rank]).at(taken[shard.rank]++));
    index.files.push_back({.name = shard.name,
                           .size = parse_number<uint64_t>(fields.at(0)).value_or(0),
                           .hash = std::string(fields.at(1)),
                           .host = info_.job.host_names.at(host - info_.job.hosts.begin())});
  }
  return index;
}

void Checkpoints::remove(const CheckpointName& name) const {
  if (!first_of_host_) return;
  // The index goes first, or the checkpoint would seem damaged.
  remove_tree(own_dir_ / name.text() / CheckpointIndex::file_name);
  remove_tree(own_dir_ / name.text());
  progress_.beat();
}

protocol::Saved Checkpoints::save(State state, std::span<const CheckpointShard> shards) {
  const protocol::Waiting saving(progress_, protocol::Activity::checkpointing);
  const Instant start = Clock::now();
  const CheckpointName name{
      .generation = generation_, .serial = ++serial_, .step = state.position.steps};
  const fs::path directory = own_dir_ / name.text();
  protocol::Saved saved{.step = name.step};
  try {
    const CheckpointIndex index = write_files(directory, state, shards);
    together([&] {
      write_common(directory / CheckpointIndex::file_name, to_text(index));
      if (first_of_host_) std::ranges::for_each(std::array{directory, own_dir_}, sync_directory);
      return "";
    });
    for (const CheckpointFile& file : index.files) saved.bytes += file.size;
  } catch (const CheckpointError& flaw) {
    remove(name);
    saved.failure = flaw.what();
    return saved;
  }
  // Never remove a later checkpoint: a host that was cut off and replaced may get this far.
  for (const CheckpointName& other : list_checkpoints(own_dir_)) {
    if (other < name && other != last_) remove(other);
  }
  last_ = name;
  saved.seconds = to_seconds(Clock::now() - start);
  return saved;
}

}  // namespace drover::client
