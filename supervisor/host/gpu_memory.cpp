#include "supervisor/host/gpu_memory.hpp"

#include "base/text.hpp"
#include "base/units.hpp"

namespace drover::supervisor {

std::vector<std::string> gpu_memory_query() {
  return {"nvidia-smi", "--query-compute-apps=pid,used_memory", "--format=csv,noheader,nounits"};
}

std::map<pid_t, uint64_t> parse_gpu_memory(std::string_view output) {
  std::map<pid_t, uint64_t> used;
  for (const std::string_view line : lines(output)) {
    const auto fields = split(line, ',');
    const auto pid = parse_number<pid_t>(trim(fields.front()));
    const auto mebibytes = parse_number<uint64_t>(trim(fields.back()));  // Or "[N/A]".
    if (fields.size() == 2 && pid && mebibytes) used[*pid] += *mebibytes * mib;
  }
  return used;
}

std::vector<std::string> gpu_use_query() {
  return {"nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"};
}

uint64_t parse_gpu_use(std::string_view output) {
  uint64_t used = 0;
  for (const std::string_view line : lines(output)) {
    used += parse_number<uint64_t>(trim(line)).value_or(0) * mib;
  }
  return used;
}

}  // namespace drover::supervisor
