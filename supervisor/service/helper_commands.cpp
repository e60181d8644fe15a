#include "supervisor/service/helper_commands.hpp"

#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/error.hpp"

namespace drover::supervisor {

std::string read_back(const Fd& file, off_t most) {
  lseek(file.get(), std::max<off_t>(lseek(file.get(), 0, SEEK_END) - most, 0), SEEK_SET);
  return read_to_end(file.get(), "a helper's output");
}

Task<protocol::HelperResult> HelperCommands::run(Spawn request, Timeout patience, int extra) {
  const Fd output = make_memfd("drover-errand");
  request.descriptors = {-1, output.get(), output.get()};
  if (extra >= 0) request.descriptors.push_back(extra);
  request.new_session = true;
  pid_t pid = 0;
  try {
    pid = spawn(request);
  } catch (const Error& error) {
    co_return protocol::HelperResult{.status = ExitStatus{.code = 127}, .output = error.what()};
  }
  latest_.push_back(pid);
  if (latest_.size() > 64) latest_.pop_front();

  const auto entry = running_.try_emplace(pid).first;
  bool late = false;
  Alarm deadline(loop_);
  deadline.set(patience, [&] {
    late = true;
    if (!entry->second) kill(-pid, SIGKILL);
    ended_.notify();
  });
  while (!entry->second && !late) co_await ended_.wait();
  co_return protocol::HelperResult{.status = running_.extract(entry).mapped(),
                                   .output = read_back(output, 64 * kib)};
}

void HelperCommands::reaped(std::span<const Reaped> processes) {
  for (const Reaped& end : processes) {
    if (const auto entry = running_.find(end.pid); entry != running_.end()) {
      entry->second = end.status;
    }
  }
  ended_.notify();
}

bool HelperCommands::started(pid_t pid) const {
  return std::ranges::count(latest_, pid) > 0;
}

}  // namespace drover::supervisor
