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
  return {"nvidia-smi", "--query-gpu=index,uuid,memory.used", "--format=csv,noheader,nounits"};
}

std::vector<uint64_t> parse_gpu_use(std::string_view output,
                                    std::optional<std::string_view> visible) {
  std::vector<uint64_t> used;
  // An entry is a GPU's index, or the start of its UUID. An empty one stands for all.
  for (const std::string_view entry : split(visible.value_or(""), ',')) {
    for (const std::string_view line : lines(output)) {
      const auto fields = split(line, ',');
      if (fields.size() == 3 && (fields[0] == entry || trim(fields[1]).starts_with(entry)))
        used.push_back(parse_number<uint64_t>(trim(fields[2])).value_or(0) * mib);
    }
  }
  return used;
}

}  // namespace drover::supervisor
