#include "launcher/cli/find_model.hpp"

#include <ranges>

#include "base/error.hpp"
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

}  // namespace

fs::path find_finished_model(const std::string& model, const fs::path& output) {
  const std::vector<RecordPaths> jobs = model == "last" ? list_jobs() : std::vector<RecordPaths>();
  for (const RecordPaths& paths : std::views::reverse(jobs)) {
    if (std::string found = output_of(read_job(paths)); !found.empty()) return found;
  }
  return find_model(model, output);
}

fs::path find_model(const std::string& model, const fs::path& output) {
  if (contains(model, "/") || path_exists(fs::path(model) / protocol::card_file)) {
    return fs::absolute(model).lexically_normal();
  }
  // `last` means the last training job, so predictions are skipped.
  const std::vector<RecordPaths> jobs = model == "last" ? list_jobs() : std::vector<RecordPaths>();
  for (const RecordPaths& paths : std::views::reverse(jobs)) {
    const Status status = read_job(paths);
    if (status.created.epochs == 0) continue;
    if (!output_of(status).empty()) return output_of(status);
    return find_model(status.created.job, output);
  }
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
