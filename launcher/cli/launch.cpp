#include "launcher/cli/launch.hpp"

#include <asio/post.hpp>

#include "base/hash.hpp"
#include "base/text.hpp"
#include "launcher/bundle/runtime.hpp"
#include "launcher/cli/load_spec.hpp"
#include "launcher/display/console.hpp"
#include "launcher/display/descriptions.hpp"
#include "launcher/display/progress_line.hpp"
#include "launcher/plan/artifacts.hpp"
#include "launcher/record/claim.hpp"
#include "launcher/record/memory_log.hpp"
#include "launcher/record/resume.hpp"
#include "launcher/session/detach.hpp"
#include "launcher/session/driver.hpp"
#include "launcher/session/exit_hook.hpp"
#include "launcher/session/recorder.hpp"
#include "launcher/session/results.hpp"
#include "launcher/session/sweeping.hpp"

namespace drover::launcher {
namespace {

Created describe(const Plan& plan) {
  const Config& config = plan.config();
  Created created{.name = config.name,
                  .file = config.file,
                  .access = config.access,
                  .hosts = config.hosts,
                  .epochs = plan.spec->trains() ? config.train.epochs : 0,
                  .settings = plan.workload().fingerprint(*plan.spec),
                  .signed_sums = config.train.inputs.signed_sums,
                  .lineage = plan.spec->lineage,
                  .staged = {SupervisorBuild::load().copy_path()},
                  .output = plan.workload().has_results() ? config.output : ""};
  if (plan.spec->inference) {
    created.out = plan.spec->inference->output;
    created.shards = plan.spec->inference->spec.shard_directory;
  }
  for (const std::string& setting : config.overrides) {
    const std::string_view key = trim(split(setting, '=')[0]);
    const bool secret =
        key.starts_with("env") || key == "job" || key == "job.setup" || key == "job.on_exit";
    created.overrides.push_back(secret ? strf("{}=...", key) : setting);
  }
  for (const protocol::Artifact& artifact : artifacts_for(plan, 0))
    created.staged.push_back(artifact.copy_path());
  if (const auto& runtime = plan.spec->runtime.artifact) {
    created.staged.push_back(runtime->copy_path() + "/" + plan.spec->runtime.program_folder);
  }
  return created;
}

/// A job with its record and its screen.
class Launch final : public JobObserver {
 public:
  Launch(Loop& loop, const Plan& plan, Detachment& detachment)
      : loop_(loop),
        detachment_(detachment),
        recorder_(
            loop, describe(plan), listing(plan),
            [this](const Event& event) { driver_.deliver(event); }, [this] { relieved(); }),
        progress_(plan.config().train),
        driver_(loop, plan, {.job = job(), .secret = random_hex(64)}, Goal::run, *this) {}

  int run(const std::vector<EpochDone>& history) {
    const Config& config = driver_.job().plan().config();
    for (const EpochDone& epoch : history) recorder_.append(epoch);
    const auto& earlier = recorder_.status().created.lineage.resumed_from;
    tell(strf("drover: job {} on {}{}\n", job(), counted(config.hosts.size(), "host"),
              earlier ? ", resuming " + printable(*earlier) : ""));
    const Ended ended = driver_.run();
    record_memory();

    console_.set_progress("");
    if (const auto failure = recorder_.finish(ended, snapshot())) {
      note(Notice{"cannot record the job's end: " + *failure});
    }
    const int fd = ended.state == JobState::succeeded ? 1 : 2;
    console_.flush();
    if (on_screen_) console_.print(fd, describe_ending(recorder_.status(), console_.terminal(fd)));
    recorder_.log(launcher_log, describe_ending(recorder_.status(), {}));
    flush();
    if (!config.on_exit.empty()) {
      if (const auto failure =
              run_exit_hook(config, recorder_.status(), recorder_.paths().log(launcher_log))) {
        note(Notice{*failure});
      }
      flush();
    }
    return ended.exit_code;
  }

 private:
  void note(const Fact& fact) override {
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
  }

  void note(const protocol::Output& output) override {
    const std::string& process = driver_.job().plan().processes.at(output.process).name;
    recorder_.log(process, output.body);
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
                           recorder_.status());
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
    recorder_.log(launcher_log, text);
    if (on_screen_) console_.print(2, text);
  }

  void show_progress(bool keep) {
    if (on_screen_) console_.set_progress(progress_.text());
    if (keep) tell(progress_.text() + "\n");
  }

  void detach() {
    recorder_.refresh(snapshot());
    console_.print(1, job() + "\n");
    console_.flush();
    recorder_.flush(
        2s);  // So that `drover status` finds the job running. The hosts wait meanwhile.
    on_screen_ = false;
    detachment_.let_go();
  }

  void flush() {
    console_.flush();
    recorder_.flush();
  }

  Loop& loop_;
  Detachment& detachment_;
  Console console_{[this] { relieved(); }};
  Recorder recorder_;
  ProgressLine progress_;
  Driver driver_;
  Instant next_snapshot_;
  MemoryLog memory_{Clock::now()};
  std::set<std::string> advised_;
  bool on_screen_ = true;
};

/// Locks the job's checkpoint or output directory, if another job could be given the same one.
std::unique_ptr<Claim> claim_directory(const JobSpec& spec) {
  if (!spec.lineage.owner.empty()) {
    return std::make_unique<Claim>(
        Claim::for_checkpoints(spec.lineage.directory("")),
        strf("another job is already resuming {}; `drover status` shows it", spec.lineage.owner));
  }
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

/// The hosts of a job that has lost its launcher may still be writing its last checkpoint.
void settle(const Status& earlier) {
  if (earlier.ended && earlier.uncleared_hosts().empty()) return;
  const std::string job = printable(earlier.created.job);
  show(2, strf("drover: making sure that {} has stopped on its hosts\n", job));
  for (const std::string& doubt : sweep_job(find_job(earlier.created.job), earlier, false)) {
    show(2, describe_notice("drover", doubt));
  }
}

}  // namespace

int launch_command(const ClusterFile& file, bool detach, const std::string& job) {
  JobSpec spec = load_spec(file);
  if (job.empty()) return launch(std::move(spec), detach);
  const std::optional<Status> earlier = job == "auto" ? find_unfinished(spec) : find_ended(job);
  if (!earlier) {
    show(2, "drover: no unfinished job has this name and these settings; starting afresh\n");
    return launch(std::move(spec), detach);
  }
  for (const std::string& change : resume(spec, *earlier, job == "auto")) {
    show(2, describe_notice("drover", change));
  }
  if (spec.trains() && !earlier->saved_step()) {
    show(2, strf("drover: {} has no checkpoint on record; unless its hosts have one, training "
                 "starts afresh\n",
                 printable(earlier->created.job)));
  }
  return launch(std::move(spec), detach, earlier);
}

int launch(JobSpec spec, bool detach, const std::optional<Status>& earlier) {
  if (spec.workload->has_results()) prepare_output(spec.config.output);
  SupervisorBuild::load();  // Refuse a missing supervisor before a record is made.
  pack_runtime(spec, hash_memo());
  Detachment detachment;
  if (const auto code = detach ? detachment.begin() : std::nullopt) return *code;
  const auto claim = claim_directory(spec);
  if (earlier) settle(*earlier);
  Loop loop;
  return Launch(loop, make_plan(std::move(spec)), detachment)
      .run(earlier ? earlier->epochs : std::vector<EpochDone>());
}

}  // namespace drover::launcher
