#include <fcntl.h>

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/text.hpp"
#include "dist-runtime/client/checkpoint/checkpoints.hpp"
#include "protocol/fault.hpp"

namespace drover::client {

std::vector<CheckpointName> Checkpoints::find_committed(const fs::path& checkpoint_dir) {
  std::string own;
  for (const CheckpointName& name :
       first_of_host_ ? list_checkpoints(checkpoint_dir) : std::vector<CheckpointName>()) {
    if (path_exists(checkpoint_dir / name.text() / CheckpointIndex::file_name))
      own += name.text() + " ";
  }
  std::set<CheckpointName> names;
  for (const std::string& said : group_.gather(own, agreeing)) {
    for (const std::string_view word : words(said)) {
      if (const auto name = CheckpointName::parse(word)) names.insert(*name);
    }
  }
  return {names.rbegin(), names.rend()};
}

std::string Checkpoints::read_anywhere(const fs::path& path,
                                       const std::function<void(std::string_view)>& check) {
  auto bytes = first_of_host_ ? try_read_file(path) : std::nullopt;
  std::string finding;
  try {
    if (bytes) check(*bytes);
    if (bytes) finding = "+";
  } catch (const Error& error) {
    finding = strf("{} {}", path.native(), error.what());
  }
  const std::vector<std::string> findings = group_.gather(finding, agreeing);
  const auto reader = std::ranges::find(findings, "+") - findings.begin();
  if (reader < std::ssize(findings)) {
    std::string whole = std::move(bytes).value_or("");
    group_.broadcast(whole, static_cast<int>(reader), agreeing);
    return whole;
  }
  const std::string& worst = std::ranges::max(findings);
  throw CheckpointError(worst.empty() ? strf("{} is missing", path.native()) : worst);
}

std::vector<int> Checkpoints::find_readers(const fs::path& directory,
                                           std::span<const CheckpointFile> files,
                                           std::span<const CheckpointShard> shards) {
  std::string own;
  for (size_t at = 0; at < files.size(); ++at) {
    const bool looks = first_of_host_ || shards[at].rank == group_.rank();
    own += looks && path_exists(directory / files[at].name) ? '+' : '-';
  }
  const std::vector<std::string> seen = group_.gather(own, agreeing);
  std::vector<int> readers;
  for (size_t at = 0; at < files.size(); ++at) {
    const auto sees = [&](const std::string& said) { return said.at(at) == '+'; };
    const auto first = std::ranges::find_if(seen, sees);
    if (first != seen.end()) {
      const int rank = shards[at].rank;
      readers.push_back(sees(seen[rank]) ? rank : static_cast<int>(first - seen.begin()));
      continue;
    }
    const bool gone = std::ranges::count(info_.job.host_names, files[at].host) == 0;
    CheckpointError flaw(gone ? strf("{} were only on the disk of {}, in {}", shards[at].what,
                                     files[at].host, directory.native())
                              : strf("{} is missing", (directory / files[at].name).native()));
    flaw.host_gone = gone;
    throw flaw;  // NOLINT(misc-throw-by-value-catch-by-reference): it has just been completed.
  }
  return readers;
}

std::string Checkpoints::load_shard(const fs::path& path, const CheckpointFile& file,
                                    const CheckpointShard& shard, int reader) {
  const bool reads = reader == group_.rank();
  const bool holds = shard.rank == group_.rank();
  if (!reads && !holds) return "";
  Fd source;
  std::string trouble;
  const auto fill = [&](uint64_t offset, std::span<std::byte> piece) {
    if (!reads) return group_.receive(piece, reader);
    // After an error it still sends every piece, since the other rank waits for each.
    try {
      if (!source) source = open_file(path, O_RDONLY);
      read_at(source, path, offset, piece);
    } catch (const Error& error) {
      trouble = error.what();
    }
    if (!holds) group_.send(piece, shard.rank);
  };
  if (holds && file.size != shard.size) {
    throw protocol::Fault(protocol::Cause::bad_data, strf("{} is of another model", path.native()),
                          "launch the job afresh, without --resume");
  }
  const std::string hash =
      copy_in_pieces(file.size, fill, holds ? shard.write : nullptr, progress_);
  if (trouble.empty() && reads && hash != file.hash) trouble = path.native() + " is damaged";
  return trouble;
}

Checkpoints::State Checkpoints::load(const fs::path& directory, const ShardFinder& find_shard) {
  const CheckpointIndex index = parse_checkpoint_index(
      read_anywhere(directory / CheckpointIndex::file_name,
                    [](std::string_view text) { parse_checkpoint_index(text); }));
  if (index.graph != info_.job.graph_id) {
    throw CheckpointError(strf("{} is of another graph", directory.native()));
  }
  State state{.position = index.position};
  state.model = read_anywhere(directory / protocol::weights_file, [&](std::string_view bytes) {
    if (hash_bytes(bytes) != index.files.at(0).hash) fail("is damaged");
  });

  const auto files = std::span(index.files).subspan(1);
  state.files.assign(files.begin(), files.end());
  std::vector<CheckpointShard> targets;
  for (const CheckpointFile& file : files) {
    auto shard = find_shard(file);
    if (!shard) throw CheckpointError(strf("{} is of another model", directory.native()));
    targets.push_back(std::move(*shard));
  }
  const std::vector<int> readers = find_readers(directory, files, targets);
  std::string trouble;
  for (size_t at = 0; at < files.size(); ++at) {
    std::string found = load_shard(directory / files[at].name, files[at], targets[at], readers[at]);
    if (trouble.empty()) trouble = std::move(found);
  }
  together([&] {
    if (!trouble.empty()) throw Error(trouble);
    return "";
  });
  return state;
}

std::optional<Checkpoints::State> Checkpoints::restore(const ShardFinder& find_shard,
                                                       std::vector<std::string>& warnings) {
  const protocol::Waiting restoring(progress_, protocol::Activity::restoring);
  std::optional<CheckpointError> newest;
  for (const fs::path checkpoint_dir : info_.self.checkpoint_dirs) {
    const std::vector<CheckpointName> committed = find_committed(checkpoint_dir);
    if (checkpoint_dir == own_dir_ && !committed.empty()) {
      if (generation_ == 1) {
        throw protocol::Fault(
            protocol::Cause::bad_data,
            strf("{} has the checkpoints of another job that had this id", checkpoint_dir.native()),
            "launch the job again, which gives it another");
      }
      // A job whose record is gone may have written here since the one that is resumed.
      generation_ = std::max(generation_, committed.front().generation + 1);
    }
    if (checkpoint_dir == own_dir_) {
      for (const CheckpointName& name : list_checkpoints(checkpoint_dir)) {
        if (std::ranges::count(committed, name) == 0) remove(name);
      }
    }
    for (const CheckpointName& name : committed) {
      try {
        State state = load(checkpoint_dir / name.text(), find_shard);
        if (checkpoint_dir == own_dir_) last_ = name;
        return state;
      } catch (const CheckpointError& flaw) {
        warnings.push_back(
            strf("the checkpoint of step {} cannot be used: {}", name.step, flaw.what()));
        if (!newest) newest = flaw;
      }
    }
  }
  const std::string sharing =
      "For later jobs, set job.checkpoint_dir to a directory that all hosts and spares share";
  if (newest && newest->host_gone) {
    throw protocol::Fault(
        protocol::Cause::host_lost, warnings.front(),
        "once that host is back, launch with --resume and with it among the hosts. " + sharing);
  }
  if (newest) {
    throw protocol::Fault(protocol::Cause::bad_data, join(warnings, "; "),
                          "launch the job afresh, without --resume");
  }
  if (!info_.job.saved_step) return std::nullopt;
  throw protocol::Fault(
      protocol::Cause::bad_data,
      strf("none of these hosts has the checkpoint of step {}, or an earlier one, in {}",
           *info_.job.saved_step, listed(info_.self.checkpoint_dirs)),
      "resume on a host that the job ran on, or launch it afresh. " + sharing);
}

}  // namespace drover::client
