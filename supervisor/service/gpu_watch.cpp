#include "supervisor/service/gpu_watch.hpp"

#include "supervisor/host/gpu_memory.hpp"

namespace drover::supervisor {

Task<std::optional<std::string>> GpuWatch::ask(Spawn base, std::vector<std::string> query) {
  base.argv = std::move(query);
  const auto [status, output] = co_await helpers_.run(std::move(base), 30s);
  if (!status || status->code == 127) co_return std::nullopt;
  co_return output;
}

Task<> GpuWatch::await_release(Spawn base, size_t gpus) {
  std::optional<std::string_view> visible;
  if (const auto found = base.environment.find("CUDA_VISIBLE_DEVICES");
      found != base.environment.end())
    visible = found->second;
  constexpr uint64_t slack = 128 * mib;  // Less than one process's context takes.
  for (const Instant deadline = Clock::now() + 1min; Clock::now() < deadline;) {
    const auto output = co_await ask(base, gpu_use_query());
    if (!output) co_return;
    const std::vector<uint64_t> used = parse_gpu_use(*output, visible);
    if (used_before_.size() != used.size()) used_before_ = used;
    bool released = true;
    for (size_t gpu = 0; gpu < std::min(gpus, used.size()); ++gpu)
      released &= used[gpu] <= used_before_[gpu] + slack;
    if (released) co_return;
    co_await pause_for(loop_, 250ms);
  }
  used_before_.clear();
}

Task<> GpuWatch::follow(Spawn base, ProcessTable& process_table, std::function<bool()> wanted) {
  for (Duration pause = 2s;; pause = std::min<Duration>(2 * pause, 10s)) {
    co_await pause_for(loop_, pause);
    if (!wanted() || process_table.tree_processes().empty()) continue;
    const auto output = co_await ask(base, gpu_memory_query());
    if (!output) co_return;
    process_table.set_gpu_memory(parse_gpu_memory(*output));
  }
}

}  // namespace drover::supervisor
