#include "launcher/session/results.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/hash.hpp"
#include "base/text.hpp"
#include "launcher/plan/model_card.hpp"

namespace drover {

namespace {

fs::path draft_of(const fs::path& results) {
  return results.parent_path() / strf(".{}.draft", results.filename().native());
}

/// A directory that is removed unless it has been given its name.
class Draft {
 public:
  explicit Draft(const fs::path& name) : path(draft_of(name)) { remove_tree(path); }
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

Task<> fetch_piece(Remote& remote, const ResultFile& piece, Download& download) {
  Hasher hasher;
  const std::function<Task<>(std::string_view)> take = [&](std::string_view bytes) {
    hasher.add(bytes);
    return download.add(bytes);
  };
  co_await remote.fetch(piece.path, take);
  if (hasher.digest() != piece.hash) fail("{} was damaged on its way", piece.name);
}

/// The files that the launcher writes itself, by name.
std::map<std::string, std::string> describe_results(const Collect& what, const Plan& plan,
                                                    const Status& status, const Trained& trained) {
  if (plan.trains()) {
    ModelCard card = describe_model(plan);
    for (const auto& [host, file] : what.files)
      card.files.push_back({file.name, file.size, file.hash});
    return {{ModelCard::file_name, to_text(card)}, {"metrics.json", metrics_json(status, trained)}};
  }
  if (!plan.inference || plan.inference->spec.shard_directory.empty()) return {};
  std::string list;
  for (const auto& [host, file] : what.files)
    list += strf("{}:{}\n", plan.host_name(host), file.path);
  return {{"shards.txt", list}};
}

Task<std::string> keep_on_hosts(std::vector<Remote*> hosts, const Collect& what, const Plan& plan,
                                std::string job, std::map<std::string, std::string> descriptions) {
  std::set<size_t> holders;
  for (const auto& [host, file] : what.files) holders.insert(host);
  std::string kept;
  try {
    for (const size_t host : holders) {
      kept = co_await hosts[host]->keep_results(job, std::exchange(descriptions, {}));
    }
  } catch (const Error& error) {
    co_return strf("run the job again, since they could not be kept on the hosts either: {}",
                   error.what());
  }
  co_return strf("the model is kept on {}: copy it from {}",
                 plan.host_names(std::vector(holders.begin(), holders.end())), kept);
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

void remove_draft(const Created& job) {
  if (!job.output.empty()) remove_tree(draft_of(fs::path(job.output) / job.job));
}

Task<Collected> collect_results(Loop& loop, std::vector<Remote*> hosts, Collect what,
                                const Plan& plan, const Status& status) {
  const std::string job = status.created.job;
  const bool named = plan.inference && !plan.inference->output.empty();
  const Trained trained{.best = what.best,
                        .weights_digest = what.weights_digest,
                        .output = named ? plan.inference->output : plan.config.output + "/" + job};
  std::ranges::sort(what.files, {}, [](const auto& entry) {
    return std::pair(entry.second.name, entry.second.piece);
  });
  const bool stay = plan.inference && !plan.inference->spec.shard_directory.empty();
  const Draft draft(trained.output);
  LocalFault fault;
  try {
    for (auto next = what.files.begin(); next != what.files.end() && !stay;) {
      const std::string name = next->second.name;
      Download download(loop, draft.path / name);
      for (; next != what.files.end() && next->second.name == name; ++next) {
        co_await fetch_piece(*hosts[next->first], next->second, download);
      }
      co_await download.flush(true);
    }
    std::function<void()> finish = [files = describe_results(what, plan, status, trained),
                                    from = draft.path, to = trained.output] {
      make_directories(from);
      for (const auto& [name, text] : files) write_file(from / name, text, Durability::synced);
      if (rename(from.c_str(), to.c_str()) != 0) fail_errno("cannot create {}", to);
    };
    co_await off_loop(loop, std::move(finish));
    co_return Collected{trained};
  } catch (const HostError& error) {
    fault = {.cause = Cause::host_lost, .problem = {.what = error.what()}};
  } catch (const Error& error) {
    fault = {.cause = error.disk_full() ? Cause::disk_full : Cause::exit,
             .problem = {.what = error.what()}};
  }
  fault.problem.what.insert(0, strf("{} finished, but its results could not be saved: ",
                                    plan.trains() ? "training" : "the prediction"));

  if (!plan.trains()) {
    fault.problem.advice = "run it again, with --out on another disk or with --on-hosts";
  } else if (what.checkpointed) {
    fault.problem.advice = "resume the job, which only has to bring its results home";
  } else {
    fault.problem.advice = co_await keep_on_hosts(hosts, what, plan, job,
                                                  describe_results(what, plan, status, trained));
  }
  co_return Collected{fault};
}

}  // namespace drover
