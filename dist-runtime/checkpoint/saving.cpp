#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.hpp"
#include "base/text.hpp"
#include "dist-runtime/checkpoint/checkpoints.hpp"

namespace drover {
namespace {

constexpr Activity agreeing = Activity::reducing_checkpoint;

}  // namespace

Checkpoints::Checkpoints(const Member& member, Group& group, Progress progress)
    : member_(member),
      group_(group),
      progress_(progress),
      store_(member.self.stores.at(0)),
      first_of_host_(member.self.number == member.host().ranks.begin),
      generation_(member.job.generation) {}

std::vector<std::string> Checkpoints::together(const std::function<std::string()>& work) {
  std::string own;
  try {
    own = "+" + work();
  } catch (const Error& error) {
    own = strf("-on {}, {}", member_.job.host_names.at(member_.self.host), error.what());
  }
  std::vector<std::string> all = group_.gather(own, agreeing);
  for (std::string& said : all) {
    if (said.starts_with('-')) throw Flaw(said.substr(1));
    said.erase(0, 1);
  }
  return all;
}

std::string Checkpoints::write_holding(const fs::path& path, const Holding& holding) const {
  const Fd file = open_file(path, O_WRONLY | O_CREAT | O_TRUNC);
  WriteBehind disk(file.get());
  std::string hash = pump(
      holding.size, holding.read,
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

Catalog Checkpoints::write_files(const fs::path& directory, State& state,
                                 std::span<const Holding> holdings) {
  // Hosts with different instruction sets can differ in the weights' last bits.
  group_.broadcast(state.model, 0, agreeing);
  const std::string& model = state.model;
  const std::vector<std::string> hashes = together([&] {
    // A supervisor of an earlier attempt removes the store as it leaves, if that is still empty.
    mkdir(store_.c_str(), 0700);
    make_directories(directory);
    write_common(directory / weights_file, model);
    std::string own;
    for (const Holding& holding : holdings) {
      if (holding.rank != group_.rank()) continue;
      own += strf("{} {}\n", holding.size, write_holding(directory / holding.name, holding));
    }
    sync_directory(directory);
    return own;
  });

  Catalog catalog{
      .graph = member_.job.graph_id,
      .position = state.position,
      .files = {{.name = weights_file, .size = model.size(), .hash = hash_bytes(model)}}};
  std::vector<size_t> taken(hashes.size());
  for (const Holding& holding : holdings) {
    const auto host = std::ranges::find_if(member_.job.hosts, [&](const HostLayout& layout) {
      return layout.ranks.contains(holding.rank);
    });
    const auto fields = words(lines(hashes[holding.rank]).at(taken[holding.rank]++));
    catalog.files.push_back({.name = holding.name,
                             .size = parse_number<uint64_t>(fields.at(0)).value_or(0),
                             .hash = std::string(fields.at(1)),
                             .host = member_.job.host_names.at(host - member_.job.hosts.begin())});
  }
  return catalog;
}

void Checkpoints::remove(const CheckpointName& name) const {
  if (!first_of_host_) return;
  remove_tree(store_ / name.text() / Catalog::file_name);  // First, or it would seem damaged.
  remove_tree(store_ / name.text());
  progress_.beat();
}

Saved Checkpoints::save(State state, std::span<const Holding> holdings) {
  const Waiting saving(progress_, Activity::checkpointing);
  const Instant start = Clock::now();
  const CheckpointName name{
      .generation = generation_, .serial = ++serial_, .step = state.position.steps};
  const fs::path directory = store_ / name.text();
  Saved saved{.step = name.step};
  try {
    const Catalog catalog = write_files(directory, state, holdings);
    together([&] {
      write_common(directory / Catalog::file_name, to_text(catalog));
      if (first_of_host_) std::ranges::for_each(std::array{directory, store_}, sync_directory);
      return "";
    });
    for (const CheckpointFile& file : catalog.files) saved.bytes += file.size;
  } catch (const Flaw& flaw) {
    remove(name);
    saved.failure = flaw.what();
    return saved;
  }
  // Never a later one: a host that has been cut off and replaced may get this far.
  for (const CheckpointName& other : list_checkpoints(store_)) {
    if (other < name && other != last_) remove(other);
  }
  last_ = name;
  saved.seconds = to_seconds(Clock::now() - start);
  return saved;
}

}  // namespace drover
