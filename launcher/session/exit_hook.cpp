#include "launcher/session/exit_hook.hpp"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "base/error.hpp"

namespace drover::launcher {

std::optional<std::string> run_exit_hook(const Config& config, const Status& status,
                                         const fs::path& directory, const fs::path& log) {
  constexpr Duration patience = 1min;
  try {
    const Fd input = make_memfd("drover-status");
    write_all(input.get(), to_json(status), "the status");
    lseek(input.get(), 0, SEEK_SET);
    const Fd output(open(log.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
    Spawn request{.argv = config.on_exit,
                  .directory = directory,
                  .descriptors = {input.get(), output.get(), output.get()},
                  .new_session = true,
                  .die_with_parent = true};
    request.environment["DROVER_JOB"] = status.created.job;
    request.environment["DROVER_STATE"] = name(status.state());
    const pid_t pid = spawn(request);

    int raw = 0;
    for (const Instant deadline = Clock::now() + patience; waitpid(pid, &raw, WNOHANG) == 0;) {
      if (Clock::now() > deadline) {
        kill(-pid, SIGKILL);
        return strf("job.on_exit took over {}, and was killed", format_duration(patience));
      }
      std::this_thread::sleep_for(5ms);
    }
    const ExitStatus end = ExitStatus::from_wait(raw);
    if (end.success()) return std::nullopt;
    return strf("job.on_exit {}; see `drover logs {} launcher`", end.describe(),
                status.created.job);
  } catch (const Error& error) {
    return error.within("job.on_exit").what();
  }
}

}  // namespace drover::launcher
