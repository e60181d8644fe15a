#include "launcher/session/job_run.hpp"

#include <asio/post.hpp>

#include "base/exit_code.hpp"
#include "base/hash.hpp"
#include "base/text.hpp"
#include "launcher/display/console.hpp"
#include "launcher/display/descriptions.hpp"
#include "launcher/display/progress_line.hpp"
#include "launcher/plan/artifacts.hpp"
#include "launcher/plan/fingerprint.hpp"
#include "launcher/record/memory_log.hpp"
#include "launcher/record/summary.hpp"
#include "launcher/session/driver.hpp"
#include "launcher/session/exit_hook.hpp"
#include "launcher/session/logout.hpp"
#include "launcher/session/outputs.hpp"
#include "launcher/session/recorder.hpp"
#include "launcher/session/results.hpp"

namespace drover::launcher {
namespace {

/// A job with its record and its screen.
class Launch final : public JobObserver {
 public:
  Launch(Loop& loop, const Plan& plan, const std::string& id, Detachment& detachment)
      : loop_(loop),
        spec_(plan.spec),
        detachment_(detachment),
        recorder_(
            loop, describe_job(*spec_, id), listing(plan),
            spec_->coordination.value_or(Coordination()).first_entry,
            [this](const Event& event) { driver_.deliver(event); }, [this] { relieved(); }),
        progress_(plan.config().train),
        driver_(loop, plan, {.job = job(), .secret = random_hex(64)}, Goal::run, *this) {}

  int run(const std::vector<EpochDone>& history) {
    const Config& config = spec_->config;
    const auto logout_warning = detachment_.pending() ? outlive_logout() : std::nullopt;
    if (spec_->coordination) leave_screen();
    for (const EpochDone& epoch : history) recorder_.append(epoch);
    const auto& earlier = recorder_.status().created.lineage.resumed_from;
    tell(strf("drover: job {} on {}{}{}\n", job(), counted(config.hosts.size(), "host"),
              spec_->coordination ? ", coordinated by " + printable(spec_->coordination->host) : "",
              earlier ? ", resuming " + printable(*earlier) : ""));
    if (logout_warning) note(Warned{*logout_warning});
    const Ended ended = driver_.run();
    record_memory();

    console_.set_progress("");
    if (const auto failure = recorder_.finish(ended, snapshot())) {
      note(Notice{"cannot record the job's end: " + *failure});
    }
    try {
      if (!ended.trained) keep_metrics(recorder_.status(), results());
    } catch (const Error& error) {
      note(Notice{error.what()});
    }
    const int fd = ended.state == JobState::succeeded ? 1 : 2;
    console_.flush();
    if (on_screen_) console_.print(fd, describe_ending(recorder_.status(), console_.terminal(fd)));
    recorder_.log(launcher_log, describe_ending(recorder_.status(), {}), Screen::none);
    flush();
    if (!config.on_exit.empty()) run_hook();
    return ended.exit_code;
  }

 private:
  void note(const Fact& fact) override {
    if (std::holds_alternative<Restarted>(fact)) record_memory();  // The hosts may change.
    recorder_.append(fact);
    if (const auto* warned = std::get_if<Warned>(&fact)) {
      tell(describe_notice("drover: warning", warned->text));
    }
    if (const auto* restarted = std::get_if<Restarted>(&fact)) {
      progress_ = ProgressLine(driver_.job().plan().config().train);
      show_progress(false);
      if (restarted->verdict)
        tell(describe_failed_attempt(restarted->attempt - 1, *restarted->verdict));
    }
    if (const auto* epoch = std::get_if<EpochDone>(&fact)) {
      show_progress(progress_.note(*epoch, Clock::now()));
      // The first epoch includes warming up, and a short one is not worth tuning.
      if (epoch->epoch > 1 && epoch->seconds > 1 && !epoch->advice.empty() &&
          advised_.insert(epoch->advice).second) {
        note(Notice{epoch->advice});
      }
    }
    if (std::holds_alternative<BarrierOpened>(fact) && detachment_.pending()) detach();
  }

  void note(const Notice& say) override { tell(describe_notice("drover", say.text)); }
  void note(const protocol::StepReport& step) override {
    show_progress(progress_.note(step, Clock::now()));
    // A script that has no loader of Drover's counts its steps anew in each epoch.
    if (spec_->inference || Clock::now() < next_metrics_ || (step.steps == 0 && step.epoch > 1))
      return;
    next_metrics_ = Clock::now() + 5s;
    MetricsReported metrics;
    const uint64_t total = static_cast<uint64_t>(step.epoch - 1) * step.steps + step.step;
    for (const auto& [name, value] :
         spec_->config.command ? step.logged : protocol::Logged{{"loss", step.loss}})
      metrics.values.push_back({strf("{}{}", step_prefix, name), total, value});
    if (!metrics.values.empty()) recorder_.append(metrics);
  }

  void note(const protocol::Output& output) override {
    const std::string& process = driver_.job().plan().processes.at(output.process).name;
    recorder_.log(process, output.body, output.is_stderr ? Screen::error : Screen::out);
    // The id is all that a detaching launch puts on stdout.
    if (on_screen_) {
      console_.process_output(process, output.is_stderr || detachment_.pending(), output.body);
    }
  }

  void look_at(const Job& /*job*/) override {
    if (Clock::now() < next_snapshot_) return;
    next_snapshot_ = Clock::now() + 250ms;
    Live live = snapshot();
    memory_.observe(recorder_.status().planned, live);
    if (memory_.due(Clock::now())) record_memory();
    recorder_.refresh(std::move(live));
  }

  bool congested() const override { return recorder_.congested() || console_.congested(); }

  Task<Collected> collect(std::vector<Remote*> hosts, Collect what) override {
    return collect_results(loop_, std::move(hosts), std::move(what), driver_.job().plan(),
                           recorder_.status(), results());
  }

  Task<Ended> conclude(Ended ended, std::vector<Remote*> hosts, bool others) override {
    const Status& status = recorder_.status();
    if (!status.may_have_outputs()) co_return ended;
    others |= std::erase_if(hosts, [&](const Remote* host) {
                return !status.cleared.contains(host->host().number);
              }) > 0;
    Alarm slow(loop_);
    slow.set(2s, [this] { note(Notice{"fetching the outputs"}); });
    const OutputsOutcome outcome =
        co_await collect_outputs(loop_, hosts, status.created, results());
    recorder_.append(
        OutputsFetched{.files = outcome.files, .complete = !others && outcome.failures.empty()});
    if (ended.state == JobState::succeeded && !outcome.failures.empty()) {
      ended.state = JobState::failed;
      ended.exit_code = exit_code::failed;
      ended.verdict = {.summary = "the command succeeded, but its outputs could not be fetched",
                       .evidence = outcome.failures,
                       .aftermath = ended.leftovers,
                       .advice = strf("`drover fetch {}`, once that is mended", job())};
      co_return ended;
    }
    for (const std::string& failure : outcome.failures) note(Warned{failure});
    co_return ended;
  }

  fs::path results() const { return results_here(recorder_.paths(), recorder_.status().created); }

  void run_hook() {
    Status status = recorder_.status();
    fs::path directory = fs::path(spec_->config.file).parent_path();
    if (spec_->coordination) {
      if (status.ended && status.ended->trained) status.ended->trained->output = results();
      const std::string& workspace = spec_->config.workspace;
      if (is_within(directory, workspace) && !spec_->snapshot.directory.empty())
        directory = spec_->snapshot.directory + directory.native().substr(workspace.size());
      if (!path_exists(directory)) directory = recorder_.paths().directory;
    }
    if (const auto failure =
            run_exit_hook(spec_->config, status, directory, recorder_.paths().log(launcher_log)))
      note(Notice{*failure});
    flush();
  }

  const std::string& job() const { return recorder_.status().created.job; }

  Live snapshot() const {
    Live live = driver_.job().live();
    live.progress = progress_.text();
    return live;
  }

  void record_memory() {
    if (const auto held = memory_.take(Clock::now())) recorder_.append(*held);
  }

  /// Called on a writer's thread.
  void relieved() {
    asio::post(loop_, [this] { driver_.give_credit(); });
  }

  void tell(const std::string& text) {
    recorder_.log(launcher_log, text, Screen::error);
    if (on_screen_) console_.print(2, text);
  }

  void show_progress(bool keep) {
    if (on_screen_) console_.set_progress(progress_.text());
    if (!keep) return;
    recorder_.log(launcher_log, progress_.text() + "\n", Screen::progress);
    if (on_screen_) console_.print(2, fit_progress(progress_.text(), console_.terminal(2)) + "\n");
  }

  void detach() {
    recorder_.refresh(snapshot());
    console_.print(1, job() + "\n");
    console_.flush();
    recorder_.flush(
        2s);  // So that `drover status` finds the job running. The hosts wait meanwhile.
    leave_screen();
  }

  void leave_screen() {
    on_screen_ = false;
    detachment_.let_go();
  }

  void flush() {
    console_.flush();
    recorder_.flush();
  }

  Loop& loop_;
  std::shared_ptr<const JobSpec> spec_;
  Detachment& detachment_;
  Console console_{[this] { relieved(); }};
  Recorder recorder_;
  ProgressLine progress_;
  Driver driver_;
  Instant next_snapshot_;
  Instant next_metrics_;
  MemoryLog memory_{Clock::now()};
  std::set<std::string> advised_;
  bool on_screen_ = true;
};

}  // namespace

Created describe_job(const JobSpec& spec, const std::string& job) {
  const Config& config = spec.config;
  Created created{.job = job,
                  .name = config.name,
                  .file = config.file,
                  .access = config.access,
                  .hosts = config.hosts,
                  .epochs = spec.trains() ? config.train.epochs : 0,
                  .settings = spec.workload->fingerprint(spec),
                  .signed_sums = config.train.inputs.signed_sums,
                  .lineage = spec.lineage,
                  .staged = copy_paths(spec),
                  .output = spec.workload->has_results() ? config.output : "",
                  .results = spec.results_directory(job),
                  .has_outputs = config.command.has_value(),
                  .coordinator = config.coordinator ? config.coordinator->name : "",
                  .metric = config.command ? "" : config.train.task.metric,
                  .other_settings = other_settings(spec)};
  if (spec.inference) {
    created.out = spec.inference->output;
    created.shards = spec.inference->spec.shard_directory;
  }
  for (const std::string& setting : config.overrides) {
    const std::string_view key = trim(split(setting, '=')[0]);
    const bool secret =
        key.starts_with("env") || key == "job" || key == "job.setup" || key == "job.on_exit";
    created.overrides.push_back(secret ? strf("{}=...", key) : setting);
  }
  created.staged.push_back(SupervisorBuild::load().copy_path());
  if (config.sync != protocol::Sync::none)
    created.staged.push_back(strf("{}/{}", protocol::workspaces_directory, job));
  return created;
}

std::unique_ptr<Claim> claim_output(const JobSpec& spec) {
  if (!spec.inference || spec.inference->output.empty()) return nullptr;
  const fs::path out = spec.inference->output;
  auto claim = std::make_unique<Claim>(
      Claim::for_output(out),
      strf("another prediction is writing to {}; name a new directory with --out", out.native()));
  if (path_exists(out) && (!fs::is_directory(out) || !fs::is_empty(out))) {
    fail("{} is already there; name a new directory with --out", out.native());
  }
  return claim;
}

std::unique_ptr<Claim> claim_checkpoints(const JobSpec& spec) {
  if (spec.lineage.owner.empty()) return nullptr;
  make_directories(jobs_directory());
  return std::make_unique<Claim>(
      Claim::for_checkpoints(spec.lineage.directory("")),
      strf("another job is already resuming {}; `drover status` shows it", spec.lineage.owner));
}

int run_job(JobSpec spec, const std::string& job, const std::vector<EpochDone>& history,
            Detachment& detachment) {
  Loop loop;
  return Launch(loop, make_plan(std::move(spec)), job, detachment).run(history);
}

}  // namespace drover::launcher
