#include "launcher/cli/launch.hpp"

#include <asio/post.hpp>

#include "base/hash.hpp"
#include "base/text.hpp"
#include "launcher/bundle/runtime.hpp"
#include "launcher/cli/load_plan.hpp"
#include "launcher/display/console.hpp"
#include "launcher/display/descriptions.hpp"
#include "launcher/display/progress_line.hpp"
#include "launcher/plan/settings.hpp"
#include "launcher/record/claim.hpp"
#include "launcher/record/memory_log.hpp"
#include "launcher/record/resume.hpp"
#include "launcher/session/detach.hpp"
#include "launcher/session/driver.hpp"
#include "launcher/session/exit_hook.hpp"
#include "launcher/session/recorder.hpp"
#include "launcher/session/results.hpp"
#include "launcher/session/sweeping.hpp"

namespace drover {
namespace {

Created describe(const Plan& plan) {
  const Config& config = plan.config;
  Created created{.name = config.name,
                  .file = config.file,
                  .access = config.access,
                  .hosts = config.hosts,
                  .epochs = plan.trains() ? config.train.epochs : 0,
                  .settings = settings_of(plan),
                  .signed_sums = config.train.inputs.signed_sums,
                  .lineage = plan.lineage,
                  .staged = {SupervisorBuild::load().copy_path()},
                  .output = plan.bundled() ? config.output : ""};
  if (plan.inference) {
    created.out = plan.inference->output;
    created.shards = plan.inference->spec.shard_directory;
  }
  for (const std::string& setting : config.overrides) {
    const std::string_view key = trim(split(setting, '=')[0]);
    const bool secret =
        key.starts_with("env") || key == "job" || key == "job.setup" || key == "job.on_exit";
    created.overrides.push_back(secret ? strf("{}=...", key) : setting);
  }
  for (const Cargo& cargo : cargo_for(plan, 0)) created.staged.push_back(cargo.copy_path());
  if (const auto& runtime = plan.runtime.cargo) {
    created.staged.push_back(runtime->copy_path() + "/" + plan.runtime.program_folder);
  }
  return created;
}

/// A job with its record and its screen.
class Launch final : public Audience {
 public:
  Launch(Loop& loop, Plan plan, Detachment& detachment)
      : loop_(loop),
        detachment_(detachment),
        recorder_(
            loop, describe(plan), listing(plan),
            [this](const Event& event) { driver_.deliver(event); }, [this] { relieved(); }),
        progress_(plan.config.train),
        driver_(loop, std::move(plan), {.job = job(), .secret = random_hex(64)}, Job::Goal::run,
                *this) {}

  int run(const std::vector<EpochDone>& history) {
    const Config& config = driver_.job().plan().config;
    for (const EpochDone& epoch : history) recorder_.append(epoch);
    const auto& earlier = recorder_.status().created.lineage.resumed_from;
    tell(strf("drover: job {} on {}{}\n", job(), counted(config.hosts.size(), "host"),
              earlier ? ", resuming " + printable(*earlier) : ""));
    const Ended ended = driver_.run();
    record_memory();

    console_.set_progress("");
    if (const auto failure = recorder_.finish(ended, snapshot())) {
      note(Say{"cannot record the job's end: " + *failure});
    }
    const int fd = ended.state == JobState::succeeded ? 1 : 2;
    console_.flush();
    if (on_screen_) console_.print(fd, describe_ending(recorder_.status(), console_.terminal(fd)));
    recorder_.log(launcher_log, describe_ending(recorder_.status(), {}));
    flush();
    if (!config.on_exit.empty()) {
      if (const auto failure =
              run_exit_hook(config, recorder_.status(), recorder_.paths().log(launcher_log))) {
        note(Say{*failure});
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
      progress_ = ProgressLine(driver_.job().plan().config.train);
      show_progress(false);
      if (restarted->verdict)
        tell(describe_failed_attempt(restarted->attempt - 1, *restarted->verdict));
    }
    if (const auto* epoch = std::get_if<EpochDone>(&fact)) {
      show_progress(progress_.note(*epoch, Clock::now()));
      // The first epoch includes warming up, and a short one is not worth tuning.
      if (epoch->epoch > 1 && epoch->seconds > 1 && !epoch->advice.empty() &&
          advised_.insert(epoch->advice).second) {
        note(Say{epoch->advice});
      }
    }
    if (std::holds_alternative<BarrierOpened>(fact) && detachment_.pending()) detach();
  }

  void note(const Say& say) override { tell(describe_notice("drover", say.text)); }
  void note(const StepReport& step) override { show_progress(progress_.note(step, Clock::now())); }

  void note(const Output& output) override {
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

  /// Called on a scribe's thread.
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

/// Of the one directory that another job could be given too, if the job has one.
std::unique_ptr<Claim> claim_directory(const Plan& plan) {
  if (!plan.lineage.owner.empty()) {
    return std::make_unique<Claim>(
        Claim::for_store(plan.lineage.store("")),
        strf("another job is already resuming {}; `drover status` shows it", plan.lineage.owner));
  }
  if (!plan.inference || plan.inference->output.empty()) return nullptr;
  const fs::path out = plan.inference->output;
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
  if (earlier.ended && earlier.doubtful_hosts().empty()) return;
  const std::string job = printable(earlier.created.job);
  show(2, strf("drover: making sure that {} has stopped on its hosts\n", job));
  for (const std::string& doubt : sweep_job(find_job(earlier.created.job), earlier, false)) {
    show(2, describe_notice("drover", doubt));
  }
}

}  // namespace

int launch_command(const ClusterFile& file, bool detach, const std::string& job) {
  Plan plan = load_plan(file);
  if (job.empty()) return launch(std::move(plan), detach);
  const std::optional<Status> earlier = job == "auto" ? find_unfinished(plan) : find_ended(job);
  if (!earlier) {
    show(2, "drover: no unfinished job has this name and these settings; starting afresh\n");
    return launch(std::move(plan), detach);
  }
  for (const std::string& change : resume(plan, *earlier, job == "auto")) {
    show(2, describe_notice("drover", change));
  }
  if (plan.trains() && !earlier->saved_step()) {
    show(2, strf("drover: {} has no checkpoint on record; unless its hosts have one, training "
                 "starts afresh\n",
                 printable(earlier->created.job)));
  }
  return launch(std::move(plan), detach, earlier);
}

int launch(Plan plan, bool detach, const std::optional<Status>& earlier) {
  if (plan.bundled()) prepare_output(plan.config.output);
  SupervisorBuild::load();  // Its absence is refused before there is a record.
  pack_runtime(plan, hash_memo());
  Detachment detachment;
  if (const auto code = detach ? detachment.begin() : std::nullopt) return *code;
  const auto claim = claim_directory(plan);
  if (earlier) settle(*earlier);
  Loop loop;
  return Launch(loop, std::move(plan), detachment)
      .run(earlier ? earlier->epochs : std::vector<EpochDone>());
}

}  // namespace drover
