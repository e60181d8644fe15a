// `attach`, `wait` and `fetch`.

#include "launcher/cli/attach.hpp"

#include <unistd.h>

#include <atomic>
#include <csignal>

#include "base/exit_code.hpp"
#include "base/text.hpp"
#include "launcher/cli/commands.hpp"
#include "launcher/display/descriptions.hpp"
#include "launcher/display/screen_replay.hpp"

namespace drover::launcher {
namespace {

/// Counts Ctrl-C, and leaves at once on any signal that is no request to the job: the loop may be
/// waiting for a dead link, and a mirror is sound at every moment.
class Signals {
 public:
  /// The first `for_the_job` of the interrupts are counted.
  static void watch(const std::string& job, int for_the_job) {
    farewell() = strf(
        "\ndrover: detached; `drover attach {0}` follows the job again, and `drover "
        "kill {0}` stops it\n",
        printable(job));
    allowed = for_the_job;
    std::signal(SIGINT, handle);
    std::signal(SIGTERM, handle);
    if (std::signal(SIGHUP, handle) == SIG_IGN) std::signal(SIGHUP, SIG_IGN);
  }

  static inline std::atomic<int> interrupts = 0;
  static inline std::atomic<int> allowed = 0;

 private:
  static std::string& farewell() {
    static std::string text;
    return text;
  }

  static void handle(int signal) {
    if (signal == SIGINT && ++interrupts <= allowed) return;
    std::ignore = write(STDERR_FILENO, farewell().data(), farewell().size());
    _exit(exit_code::killed);
  }
};

}  // namespace

int show_ending(JobHandle& job) {
  if (job.refresh(JobHandle::Detail::state).awaits_fetch()) job.fetch(false);
  const Status& status = job.refresh(JobHandle::Detail::state);
  const int fd = status.state() == JobState::succeeded ? 1 : 2;
  show(fd, describe_ending(status, Terminal(fd)));
  return status.exit_code();
}

int attach(JobHandle& job, Attachment how) {
  const std::string id = job.paths().directory.filename();
  ScreenReplay screen(job.paths(), how == Attachment::until_running, how == Attachment::as_viewer);
  job.print = [&](std::string_view text) { screen.print(text); };
  Signals::watch(id, how == Attachment::as_viewer ? 0 : 2);
  if (how == Attachment::as_viewer) job.refresh(JobHandle::Detail::screen);
  int delivered = 0;
  int announced = 0;
  for (;;) {
    const Status& status = job.follow(JobHandle::Detail::screen);
    screen.show_new(status.over() ? "" : status.live.progress);
    if (how == Attachment::until_running && status.barrier_at && Signals::interrupts == 0) {
      screen.print("");
      show(1, id + "\n");
      return exit_code::succeeded;
    }
    if (job.is_done()) break;
    const int asked = Signals::interrupts;
    if (asked > delivered && job.request_stop(asked > 1)) delivered = asked;
    if (asked > delivered && std::exchange(announced, asked) != asked) {
      Signals::allowed = asked;
      screen.print(
          "drover: the job is stopped once its coordinator answers; another Ctrl-C leaves it "
          "running\n");
    }
  }
  Signals::allowed = 0;
  return show_ending(job);
}

int attach_command(const std::string& job) {
  return attach(*open_job(find_job(job)), Attachment::as_viewer);
}

int wait_command(const std::string& name) {
  const auto job = open_job(find_job(name));
  while (!job->is_done()) job->follow(JobHandle::Detail::state);
  return show_ending(*job);
}

int fetch_command(const std::string& name) {
  const auto job = open_job(find_job(name));
  const Status& status = job->refresh(JobHandle::Detail::state);
  if (!status.over() && status.is_stale())
    throw OutOfReach(
        strf("{}; if it is gone for good, `drover kill {}` ends the job on its hosts, and brings "
             "their outputs",
             trim(describe_outage(status)), status.created.job));
  if (!status.over())
    fail("job {0} is still running; `drover wait {0}` fetches its results when it ends",
         status.created.job);
  while (!job->is_done()) job->follow(JobHandle::Detail::state);
  const std::vector<std::string> failures = job->fetch(true);
  for (const std::string& failure : failures) show(2, describe_notice("drover", failure));
  const std::string& directory = status.ended && status.ended->trained
                                     ? status.ended->trained->output
                                     : status.created.results;
  if (path_exists(directory)) {
    show(1, printable(directory) + "\n");
  } else {
    show(2, strf("drover: job {} has no results\n", printable(status.created.job)));
  }
  return failures.empty() ? exit_code::succeeded : exit_code::failed;
}

}  // namespace drover::launcher
