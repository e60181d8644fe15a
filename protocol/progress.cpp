#include "protocol/progress.hpp"

#include <magic_enum/magic_enum.hpp>

#include <array>

namespace drover::protocol {

std::string_view name(Activity activity) {
  static constexpr std::array names{"",
                                    "starting",
                                    "at the barrier",
                                    "loading",
                                    "serving",
                                    "sampling",
                                    "computing",
                                    "evaluating",
                                    "saving results",
                                    "writing a checkpoint",
                                    "reading a checkpoint",
                                    "finished",
                                    "waiting for a batch",
                                    "waiting for its turn in the ring",
                                    "waiting for rows for the GPU",
                                    "waiting for room in the ring",
                                    "waiting for a reply",
                                    "waiting for the probe message",
                                    "passing on a checkpoint",
                                    "connecting to the other trainers",
                                    "probe all-reduce",
                                    "NCCL probe all-reduce",
                                    "gradient all-reduce",
                                    "embedding update",
                                    "checkpoint all-reduce",
                                    "evaluation all-reduce",
                                    "job.step or job.log"};
  static_assert(names.size() == magic_enum::enum_count<Activity>());
  const auto index = static_cast<size_t>(activity);
  return index < names.size() ? names[index] : "";  // A crashing process may scribble on its page.
}

}  // namespace drover::protocol
