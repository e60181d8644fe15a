#include "launcher/cli/find_model.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/terminal.hpp"
#include "base/text.hpp"
#include "launcher/coordinator/job_handle.hpp"
#include "launcher/plan/model_card.hpp"

namespace drover::launcher {

namespace {

/// Also fetches a model that is still on its coordinator.
Status read_job(const RecordPaths& paths) {
  Status status = RecordReader(paths).refresh();
  if (status.created.epochs == 0 || !status.contact) return status;
  const auto job = open_job(paths);
  status = job->refresh(JobHandle::Detail::state);
  if (status.ended && status.ended->trained) job->fetch(false);
  return status;
}

std::string output_of(const Status& status) {
  if (status.created.epochs == 0 || !status.ended || !status.ended->trained) return "";
  return status.ended->trained->output;
}

/// What `last` may stand for: the training jobs, from the latest to the earliest. If some have
/// their cluster files in `folder`, the others are another project's.
std::vector<RecordPaths> candidates_for(const std::string& model, const fs::path& folder) {
  if (model != "last") return {};
  std::vector<RecordPaths> all = list_jobs();
  std::ranges::reverse(all);
  std::vector<RecordPaths> own;
  std::vector<RecordPaths> others;
  for (const RecordPaths& paths : all) {
    Created job;
    try {
      job = RecordReader(paths).refresh().created;
    } catch (const Error&) {
      if (own.empty() && others.empty()) throw;  // It may be the last training job's.
      continue;
    }
    std::error_code gone;
    if (job.epochs == 0) continue;
    (fs::equivalent(fs::path(job.file).parent_path(), folder, gone) ? own : others)
        .push_back(paths);
  }
  return own.empty() ? others : own;
}

fs::path announced(const std::string& output) {
  show(2, strf("drover: the last model is that in {}\n", printable(output)));
  return output;
}

}  // namespace

fs::path find_finished_model(const std::string& model, const fs::path& folder,
                             const fs::path& output) {
  for (const RecordPaths& paths : candidates_for(model, folder)) {
    if (const std::string found = output_of(read_job(paths)); !found.empty())
      return announced(found);
  }
  return find_model(model, folder, output);
}

fs::path find_model(const std::string& model, const fs::path& folder, const fs::path& output) {
  if (contains(model, "/") || path_exists(fs::path(model) / protocol::card_file)) {
    return fs::absolute(model).lexically_normal();
  }
  if (const auto jobs = candidates_for(model, folder); !jobs.empty())
    return announced(find_model(jobs[0].directory.filename(), folder, output));
  // Results outlive their job's record.
  if (!path_exists(jobs_directory() / model) && path_exists(output / model / protocol::card_file))
    return output / model;
  const Status status = read_job(find_job(model));
  if (!output_of(status).empty()) return output_of(status);
  if (status.created.epochs == 0) fail("job {} trained no model of Drover's", status.created.job);
  if (status.over() && status.saved_step()) {
    fail(
        "job {} has no model yet: its state is {}; resume it, with a smaller train.epochs if it "
        "has trained enough",
        status.created.job, name(status.state()));
  }
  fail("job {} has no model yet: its state is {}", status.created.job, name(status.state()));
}

}  // namespace drover::launcher
