#include "launcher/record/resume.hpp"

#include <ranges>
#include <thread>

#include "base/error.hpp"
#include "base/text.hpp"
#include "launcher/plan/fingerprint.hpp"
#include "launcher/record/reader.hpp"

namespace drover::launcher {
namespace {

/// A launcher that died on another machine seems to live until it has been silent for a while. Of a
/// coordinator that cannot be reached, only the job's hosts can tell.
Status await_end(RecordReader reader) {
  const WallTime written = reader.refresh().live.time;
  while (!reader.refresh().over() && !reader.refresh().is_stale()) {
    const Status& status = reader.refresh();
    if (status.contact || status.live.time != written || reader.launcher_holds_lock()) {
      fail("job {0} is still running; `drover kill {0}` stops it", status.created.job);
    }
    std::this_thread::sleep_for(100ms);
  }
  return reader.refresh();
}

/// A job that failed in preflight made no choices, so those of the job that it resumed are used.
std::vector<Choice> choices_of(const Status& job) {
  const std::optional<std::string>& before = job.created.lineage.resumed_from;
  if (!job.choices.empty() || !before) return job.choices;
  try {
    return choices_of(RecordReader(find_job(*before)).refresh());
  } catch (const Error&) {
    return {};  // The earlier job's record has been removed.
  }
}

}  // namespace

std::optional<Status> find_unfinished(const JobSpec& spec) {
  const Fingerprint fingerprint = spec.workload->fingerprint(spec);
  const std::vector<RecordPaths> jobs = list_jobs();
  for (const RecordPaths& paths : std::views::reverse(jobs)) {
    RecordReader reader(paths);
    try {
      const Created& created = reader.refresh().created;
      if (created.name != spec.config.name || created.settings.empty() ||
          compare(created.settings, fingerprint).any())
        continue;
    } catch (const Error&) {
      continue;  // `drover status` names a damaged record.
    }
    Status status = await_end(std::move(reader));
    if (status.state() == JobState::succeeded) break;
    return status;
  }
  return std::nullopt;
}

Status find_ended(const std::string& job) {
  // `last` means the last job that is not a prediction.
  const std::vector<RecordPaths> jobs = job == "last" ? list_jobs() : std::vector<RecordPaths>();
  for (const RecordPaths& paths : std::views::reverse(jobs)) {
    RecordReader reader(paths);
    if (!is_prediction(reader.refresh().created.settings)) return await_end(std::move(reader));
  }
  return await_end(RecordReader(find_job(job)));
}

std::vector<std::string> resume(JobSpec& spec, const Status& earlier, bool continues) {
  const Created& created = earlier.created;
  Differences differences = compare(created.settings, spec.workload->fingerprint(spec));
  if (!differences.of_model.empty()) {
    fail("cannot resume {}: {}", created.job, join(differences.of_model, "; "));
  }
  const Lineage& theirs = created.lineage;
  Lineage& ours = spec.lineage;
  ours.resumed_from = created.job;
  ours.saved_step = earlier.saved_step();
  ours.earlier = theirs.earlier;
  // A user's command has one checkpoint directory, and looks in no other.
  const bool one_directory = !spec.workload->traits(protocol::Role::trainer).saves;
  if (one_directory) ours.root = theirs.root;
  if ((continues || one_directory) && ours.root == theirs.root) {
    ours.owner = theirs.owner.empty() ? created.job : theirs.owner;
    ours.attempts_before = theirs.attempts_before + static_cast<int>(earlier.attempts.size());
  } else {
    ours.earlier.insert(ours.earlier.begin(), theirs.directory(created.job));
  }
  spec.config.train.inputs.signed_sums = created.signed_sums;
  spec.choices = choices_of(earlier);
  return std::move(differences.others);
}

}  // namespace drover::launcher
