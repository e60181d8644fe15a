#include "launcher/session/results.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/hash.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "launcher/plan/model_card.hpp"
#include "launcher/session/downloads.hpp"

namespace drover::launcher {

namespace {

constexpr int most_fetch_tries = 5;

/// A temporary directory, which is removed unless it is given its final name.
class Draft {
 public:
  explicit Draft(fs::path directory) : path(std::move(directory)) { remove_tree(path); }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() { remove_tree(path); }

  const fs::path path;
};

/// Writes a file from a thread, so that a slow disk does not hold up the heartbeats.
class Download {
 public:
  Download(Loop& loop, fs::path path) : loop_(loop), path_(std::move(path)) {}

  Task<> add(std::string_view bytes) {
    pending_ += bytes;
    if (pending_.size() >= 4 * mib) co_await flush(false);
  }

  Task<> flush(bool last) {
    std::function<void()> work = [file = file_, path = path_, bytes = std::exchange(pending_, {}),
                                  last] {
      if (!*file) {
        make_directories(path.parent_path());
        *file = std::make_unique<AtomicFile>(path);
      }
      (*file)->write(bytes);
      if (last) (*file)->commit(Durability::synced);
    };
    co_await off_loop(loop_, std::move(work));
  }

 private:
  Loop& loop_;
  fs::path path_;
  std::shared_ptr<std::unique_ptr<AtomicFile>> file_ =
      std::make_shared<std::unique_ptr<AtomicFile>>();
  std::string pending_;
};

Task<> fetch_piece(Remote& remote, const protocol::ResultFile& piece, Download& download) {
  Hasher hasher;
  const std::function<Task<>(std::string_view)> take = [&](std::string_view bytes) {
    hasher.add(bytes);
    return download.add(bytes);
  };
  co_await remote.fetch(piece.path, take);
  if (hasher.digest() == piece.hash) co_return;
  throw HostError(protocol::Cause::bad_data,
                  strf("{} arrived with another checksum than it was written with", piece.path),
                  "check that host's disk, and whatever its login scripts print");
}

/// The files that the launcher writes itself, by name.
std::map<std::string, std::string> describe_results(const Collect& what, const Plan& plan,
                                                    const Status& status, const Trained& trained) {
  if (plan.spec->trains()) {
    ModelCard card = describe_model(plan);
    for (const auto& [host, file] : what.files)
      card.files.push_back({file.name, file.size, file.hash});
    return {{protocol::card_file, to_text(card)}, {"metrics.json", metrics_json(status, trained)}};
  }
  if (trained.logged) return {{"metrics.json", metrics_json(status, trained)}};
  if (!plan.spec->inference || plan.spec->inference->spec.shard_directory.empty()) return {};
  std::string list;
  for (const auto& [host, file] : what.files)
    list += strf("{}:{}\n", plan.host_name(host), file.path);
  return {{"shards.txt", list}};
}

/// `tables` has the types of a CSV file's text columns, and nothing for a script's rows.
void convert_to_parquet(const std::map<std::string, std::vector<std::string>>& tables,
                        const fs::path& directory) {
  for (const auto& [name, types] : tables) {
    std::vector<std::string> argv{program_directory() / "drover-graph", "to-parquet",
                                  directory / name};
    argv.insert(argv.end(), types.begin(), types.end());
    const Fd errors = make_memfd("errors");
    const ExitStatus status = wait_for_exit(
        spawn({.argv = argv, .descriptors = {-1, -1, errors.get()}, .die_with_parent = true}));
    if (!path_exists(directory / name)) continue;
    lseek(errors.get(), 0, SEEK_SET);
    fail("drover-graph {}: {}", status.describe(), trim(read_to_end(errors.get(), "its errors")));
  }
}

std::string list_conversions(const std::map<std::string, std::vector<std::string>>& tables) {
  std::string text;
  for (const auto& [name, types] : tables) text += strf("{}/{}\n", name, join(types, " "));
  return text;
}

using Piece = std::pair<size_t, protocol::ResultFile>;

/// A script's `job.save` leaves the model on rank 0, and an empty piece on any other rank.
void check_models_are_written(std::span<const Piece> pieces) {
  for (const auto& [host, file] : pieces) {
    const auto has_contents = [&name = file.name](const Piece& other) {
      return other.second.name == name && other.second.size > 0;
    };
    if (file.name.ends_with(".safetensors") && std::ranges::none_of(pieces, has_contents)) {
      fail("rank {} called job.save for {}, but rank 0, which writes it, did not", file.piece,
           file.name);
    }
  }
}

/// The results, as the hosts have them.
class HeldResults {
 public:
  HeldResults(Loop& loop, std::vector<Remote*> hosts, std::span<const Piece> pieces)
      : loop_(loop), hosts_(std::move(hosts)) {
    for (const auto& [host, file] : pieces) directories_[host] = fs::path(file.path).parent_path();
  }
  HeldResults(const HeldResults&) = delete;
  HeldResults& operator=(const HeldResults&) = delete;
  ~HeldResults() {
    for (const auto& [host, remote] : redialled_) remote->close();
  }

  /// Throws the last try's HostError, which is about last_host().
  Task<> fetch(std::span<const Piece> pieces, fs::path destination) {
    for (int tries = 1;; ++tries) {
      try {
        Download download(loop_, destination);
        for (const auto& [host, piece] : pieces) {
          last_host_ = host;
          co_await fetch_piece(*hosts_[host], piece, download);
        }
        co_await download.flush(true);
        co_return;
      } catch (const HostError& error) {
        if (tries == 1) first_failure = error.what();
        if (tries == most_fetch_tries ||
            (error.cause == protocol::Cause::unreachable && !error.transient)) {
          throw;
        }
      }
      redial(last_host_);
      co_await pause_for(loop_, 500ms * (1 << tries));
    }
  }

  /// Puts the launcher's own files beside the results on the hosts, to make them a whole model.
  Task<> describe(std::map<std::string, std::string> files) {
    if (directories_.empty() || described_) co_return;
    const auto& [host, directory] = *directories_.begin();
    try {
      for (const auto& [name, text] : files) co_await hosts_[host]->put(directory / name, text);
      described_ = true;
    } catch (const HostError&) {
      co_return;  // The fetch meets the same trouble, and names it.
    }
  }

  /// Removes the results from the hosts that answer. `drover kill` and `drover clean` do the rest.
  Task<> remove(std::optional<size_t> unreachable) {
    for (const auto& [host, directory] : directories_) {
      const std::vector<std::string> paths{directory};
      try {
        if (host != unreachable) co_await hosts_[host]->measure(paths, true);
      } catch (const HostError&) {
        continue;
      }
    }
  }

  std::string where(const Plan& plan) const {
    std::vector<size_t> hosts;
    hosts.reserve(directories_.size());
    for (const auto& [host, directory] : directories_) hosts.push_back(host);
    return strf("the model is kept on {}: copy it from {}", plan.host_names(hosts),
                directories_.empty() ? "" : directories_.begin()->second.native());
  }
  size_t last_host() const { return last_host_; }

  std::string first_failure;

 private:
  void redial(size_t host) {
    auto fresh = hosts_[host]->redial();
    if (redialled_.contains(host)) redialled_[host]->close();
    hosts_[host] = (redialled_[host] = std::move(fresh)).get();
  }

  Loop& loop_;
  std::vector<Remote*> hosts_;
  std::map<size_t, std::unique_ptr<Remote>> redialled_;
  std::map<size_t, fs::path> directories_;
  size_t last_host_ = 0;
  bool described_ = false;
};

LocalFault describe_failure(const HostError& error, const HeldResults& held, const Plan& plan) {
  std::string what = strf("from {}: {}", plan.host_name(held.last_host()), held.first_failure);
  if (held.first_failure != error.what()) what += strf("; and on the last try: {}", error.what());
  const bool lost = error.cause == protocol::Cause::unreachable;
  return {.cause = lost ? protocol::Cause::host_lost
                        : (error.cause == protocol::Cause::preflight ? protocol::Cause::exit
                                                                     : error.cause),
          .problem = {.what = "could not be fetched " + what},
          .host = held.last_host(),
          .transient = error.transient};
}

}  // namespace

void prepare_output(const fs::path& output) {
  try {
    make_directories(output);
    if (access(output.c_str(), W_OK | X_OK) != 0) fail_errno("cannot write to {}", output.native());
  } catch (const Error& error) {
    throw error.within("job.output");
  }
}

fs::path download_dir_of(const fs::path& output, const std::string& job) {
  return output / strf(".{}.draft", job);
}

void convert_listed(const fs::path& directory) {
  const std::string text = try_read_file(directory / conversions_file).value_or("");
  std::map<std::string, std::vector<std::string>> tables;
  for (const std::string_view line : lines(text)) {
    const auto fields = split(line, '/');
    const auto types = words(fields.back());
    if (path_exists(directory / fields[0]))
      tables[std::string(fields[0])].assign(types.begin(), types.end());
  }
  convert_to_parquet(tables, directory);
  remove_tree(directory / conversions_file);
}

Task<Collected> collect_results(Loop& loop, std::vector<Remote*> hosts, Collect what,
                                const Plan& plan, const Status& status, fs::path directory) {
  const std::string job = status.created.job;
  const bool is_script = plan.trainers().is_user_code;
  const Trained trained{.best = what.best,
                        .weights_digest = what.weights_digest,
                        .output = status.created.results,
                        .logged = is_script ? std::optional(what.logged) : std::nullopt};
  std::ranges::sort(what.files, {}, [](const auto& entry) {
    return std::pair(entry.second.name, entry.second.piece);
  });
  const bool stay = plan.spec->inference && !plan.spec->inference->spec.shard_directory.empty();
  const bool only_copy =
      is_script ? !what.files.empty() : plan.spec->trains() && !what.checkpointed;
  auto tables = plan.spec->inference.value_or(Inference()).column_types;
  for (const auto& [host, file] : what.files) {
    if (is_script && file.name.ends_with(".rows")) tables[file.name];
  }
  const auto descriptions = describe_results(what, plan, status, trained);
  const std::span<const Piece> pieces = std::span(what.files).first(stay ? 0 : what.files.size());
  HeldResults held(loop, std::move(hosts), pieces);
  if (only_copy) co_await held.describe(descriptions);

  const Draft draft(download_dir_of(directory.parent_path(), job));
  std::optional<LocalFault> fault;
  try {
    check_models_are_written(pieces);
    for (auto next = pieces.begin(); next != pieces.end();) {
      const std::string name = next->second.name;
      const auto first = next;
      while (next != pieces.end() && next->second.name == name) ++next;
      co_await held.fetch({first, next}, draft.path / name);
    }
    std::function<void()> finish = [descriptions, from = draft.path, directory, tables,
                                    converts = !plan.spec->coordination] {
      make_directories(from);
      if (!tables.empty()) write_file(from / conversions_file, list_conversions(tables));
      if (converts) convert_listed(from);
      for (const auto& [name, text] : descriptions) {
        write_file(from / name, text, Durability::synced);
      }
      merge_into(from, directory, "drover");
    };
    co_await off_loop(loop, std::move(finish));
  } catch (const HostError& error) {
    fault = describe_failure(error, held, plan);
  } catch (const Error& error) {
    fault = {.cause = error.disk_full() ? protocol::Cause::disk_full : protocol::Cause::exit,
             .problem = {.what = strf("could not be saved: {}", error.what())}};
  }
  const bool lost = fault && fault->cause == protocol::Cause::host_lost;
  if (!fault || !only_copy) co_await held.remove(lost ? fault->host : std::nullopt);
  if (!fault) co_return Collected{trained};

  protocol::Problem& problem = fault->problem;
  problem.what.insert(0, strf("{} finished, but its results ",
                              plan.spec->inference ? "the prediction" : "training"));
  if (only_copy) {
    if (!lost) co_await held.describe(descriptions);
    problem.advice = held.where(plan);
    fault->transient = false;
  } else if (!plan.spec->inference) {
    problem.advice = "resume the job, which only has to bring its results home";
  } else {
    problem.advice = strf("run it again, {}with --on-hosts",
                          fault->host ? "perhaps " : "with --out on another disk or ");
  }
  co_return Collected{*fault};
}

}  // namespace drover::launcher
