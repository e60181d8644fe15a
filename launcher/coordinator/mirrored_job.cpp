#include "launcher/coordinator/mirrored_job.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <thread>

#include "base/hash.hpp"
#include "launcher/display/descriptions.hpp"
#include "launcher/record/tensorboard.hpp"
#include "launcher/session/downloads.hpp"
#include "launcher/session/outputs.hpp"
#include "launcher/session/results.hpp"

namespace drover::launcher {
namespace {

/// Takes the files that are no longer in the directory off the list, and returns their number.
size_t drop_removed(protocol::FileSizes& fetched, const fs::path& directory) {
  const bool has_conversions = fetched.erase(conversions_file) > 0;
  return std::erase_if(fetched, [&](const auto& file) {
    fs::path path = directory / file.first;
    return !path_exists(path) &&
           !(has_conversions && path_exists(path.replace_extension(".parquet")));
  });
}

/// Removes the draft's files that a fetch which then failed has already put in place.
void drop_arrived(const fs::path& draft, const fs::path& directory) {
  for (const auto& [name, size] : protocol::list_files(draft)) {
    std::error_code absent;
    if (fs::file_size(directory / name, absent) == size &&
        hash_file(directory / name) == hash_file(draft / name))
      remove_tree(draft / name);
  }
}

}  // namespace

Contact MirroredJob::poll(Detail detail, Extent extent, const Created& job, Contact contact) {
  const std::string tensorboard =
      (paths_.results() / TensorBoardWriter::file_name).lexically_relative(paths_.directory);
  const fs::path own_tensorboard = fs::path(job.results) / TensorBoardWriter::file_name;
  protocol::FileSizes sizes = protocol::list_files(paths_.directory);
  sizes[tensorboard] = tree_bytes(own_tensorboard);
  const coordinator::Polled polled = coordinator_->poll(
      {.job = job.job,
       .with_logs = detail != Detail::state,
       .with_tensorboard = detail == Detail::screen && plots_,
       .whole = extent != Extent::some,
       .body = protocol::encode_sizes(sizes)},
      [&](const protocol::FilePiece& piece) {
        if (piece.name != tensorboard) return write_piece(paths_.directory / piece.name, piece);
        try {
          if (plots_) write_piece(own_tensorboard, piece);
        } catch (const Error&) {
          plots_ = false;  // Fetching the results meets the same trouble, and names it.
        }
      });
  if (!polled.body.empty()) write_file(paths_.live(), polled.body);
  has_more_ = polled.more;
  contact.has_logs |= polled.launcher_done && detail != Detail::state && !polled.more;
  return {.time = wall_time(),
          .launcher_alive = polled.launcher_alive,
          .launcher_done = polled.launcher_done,
          .has_logs = contact.has_logs};
}

const Status& MirroredJob::update(Detail detail, Extent extent) {
  const Status& known = reader_.refresh();
  Contact contact = known.contact.value_or(Contact());
  const auto is_complete = [&] {
    return detail == Detail::state ? contact.launcher_done : contact.has_logs;
  };
  has_more_ = false;
  // A job that is lost may only have been slow to get its record.
  const bool is_final =
      is_complete() && known.ended && (extent != Extent::again || known.created.hosts.empty());
  if (!is_final && !reader_.launcher_holds_lock()) {
    try {
      contact = poll(detail, extent, known.created, contact);
    } catch (const HostError& error) {
      contact.failure = error.what();
      transient_ = error.transient;
    }
    write_file(paths_.contact(), to_text(contact));
  }
  done_ = is_complete();
  return reader_.refresh();
}

void MirroredJob::bear_outage(const std::string& failure, bool transient) {
  const std::string what =
      strf("the coordinator {} cannot be reached: {}", coordinator_->name(), failure);
  if (!transient || (outage_ && reconnect_ && Clock::now() > *outage_ + *reconnect_)) {
    const Status& status = reader_.refresh();
    throw OutOfReach(
        strf("{}; job {} {}", what, status.created.job,
             status.over() ? "is over, and its results are there" : "may still be running there"));
  }
  if (!outage_) {
    outage_ = Clock::now();
    print(describe_notice("drover",
                          what + "; the job needs no link to this machine, which keeps trying"));
  }
  std::this_thread::sleep_for(1s);
}

void MirroredJob::end_outage() {
  if (std::exchange(outage_, std::nullopt))
    print(describe_notice("drover", strf("{} answers again", coordinator_->name())));
}

const Status& MirroredJob::follow(Detail detail) {
  is_following_ = true;
  if (!has_more_ && !done_) std::this_thread::sleep_for(100ms);
  const Status& status = update(detail, Extent::some);
  if (status.contact && status.is_stale() && !done_) {
    bear_outage(status.contact->failure, transient_);
  } else {
    end_outage();
  }
  return status;
}

bool MirroredJob::request_stop(bool now) {
  const Created& job = reader_.refresh().created;
  if (job.hosts.empty() && update(Detail::state, Extent::some).created.hosts.empty()) return false;
  try {
    coordinator_->ask(coordinator::StopJob{.job = job.job, .now = now});
    return true;
  } catch (const HostError&) {
    return false;
  }
}

std::vector<std::string> MirroredJob::sweep_directly(const Status& status, bool now) {
  const Created& job = status.created;
  std::vector<std::string> doubts;
  if (job.access.traits().one_machine || job.access.traits().scheduled) return doubts;
  Errands errands{.access = coordinator_->address().access};
  for (const HostSpec& host : status.uncleared_hosts()) {
    if (host.name != job.access.own_host)
      errands.all.push_back(
          {.host = host, .fenced = {job.job}, .swept = {job.job}, .patient = !now});
  }
  const std::vector<ErrandOutcome> outcomes = run_errands(errands);
  for (size_t at = 0; at < outcomes.size(); ++at) {
    if (outcomes[at].failure.empty()) continue;
    doubts.push_back(strf("cannot confirm that {} is clean: {}", errands.all[at].host.name,
                          outcomes[at].failure));
  }
  if (!errands.all.empty() && doubts.empty())
    print(describe_notice("drover", "the job has been ended on its hosts"));
  if (!job.has_outputs || status.outputs.complete) return doubts;
  std::vector<HostSpec> hosts = status.all_hosts();
  std::erase_if(hosts, [&](const HostSpec& host) { return host.name == job.access.own_host; });
  OutputsOutcome fetched = download_outputs(job, errands.access, hosts, job.results);
  if (fetched.files > 0) print(describe_notice("drover", "their outputs are in " + job.results));
  std::ranges::move(fetched.failures, std::back_inserter(doubts));
  return doubts;
}

std::vector<std::string> MirroredJob::sweep(bool now) {
  const Status& status = reader_.refresh();
  const bool is_clean = status.ended && status.uncleared_hosts().empty() &&
                        (status.state() == JobState::succeeded || status.created.shards.empty());
  if (is_clean || (status.created.hosts.empty() && status.over())) return {};
  try {
    std::vector<std::string> doubts =
        coordinator_->ask(coordinator::SweepJob{.job = status.created.job, .now = now}).lines;
    update(Detail::state, Extent::again);
    return doubts;
  } catch (const HostError& error) {
    std::vector<std::string> doubts = sweep_directly(status, now);
    doubts.insert(doubts.begin(), strf("cannot confirm that the coordinator {} is clean: {}",
                                       coordinator_->name(), error.what()));
    return doubts;
  }
}

protocol::FileSizes MirroredJob::read_fetched() const {
  return protocol::decode_sizes(try_read_file(paths_.fetched()).value_or(""));
}

void MirroredJob::download_results(const Created& job, bool again) {
  // Another command may be fetching them too.
  const Fd lock = open_file(paths_.coordinated(), O_RDWR);
  flock(lock.get(), LOCK_EX);
  const fs::path directory = job.results;
  protocol::FileSizes fetched = read_fetched();
  if (again) drop_removed(fetched, directory);
  fetched.erase(conversions_file);
  const fs::path draft = download_dir_of(directory.parent_path(), job.job);
  coordinator_->download(strf("{}/jobs/{}/{}", coordinator::state_directory, job.job,
                              paths_.results().filename().native()),
                         draft, fetched);
  fetched.merge(protocol::list_files(draft));
  if (path_exists(draft)) {
    convert_listed(draft);
    if (path_exists(draft / TensorBoardWriter::file_name))
      remove_tree(directory / TensorBoardWriter::file_name);
    drop_arrived(draft, directory);
    merge_into(draft, directory, coordinator_->name());
  }
  if (fetched.empty() && reader_.refresh().awaits_fetch())
    fail("the results of {} are no longer on {}", job.job, coordinator_->name());
  write_file(paths_.fetched(), protocol::encode_sizes(fetched), Durability::synced);
}

std::vector<std::string> MirroredJob::fetch(bool again) {
  const Status& status = reader_.refresh();
  protocol::FileSizes fetched = read_fetched();
  const bool is_missing = again && drop_removed(fetched, status.created.results) > 0;
  if (!status.awaits_fetch() && !status.may_have_outputs() && !is_missing) return {};
  for (;;) {
    try {
      std::vector<std::string> failures;
      if (again && status.may_have_outputs()) {
        failures = coordinator_->ask(coordinator::FetchOutputs{status.created.job}).lines;
        update(Detail::state, Extent::again);
      }
      download_results(status.created, is_missing);
      end_outage();
      return failures;
    } catch (const HostError& error) {
      // What has arrived is kept, so a link that works now and then is enough.
      const uint64_t bytes = tree_bytes(
          download_dir_of(fs::path(status.created.results).parent_path(), status.created.job));
      if (std::exchange(draft_bytes_, bytes) != bytes && outage_) outage_ = Clock::now();
      bear_outage(error.what(), error.transient && (is_following_ || bytes > 0));
    }
  }
}

}  // namespace drover::launcher
