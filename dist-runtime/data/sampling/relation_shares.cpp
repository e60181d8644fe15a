#include "dist-runtime/data/sampling/relation_shares.hpp"

#include <algorithm>

namespace drover::data {

double chance_in_sample(uint64_t degree, uint64_t count, int fanout) {
  const auto picks = static_cast<uint64_t>(fanout);
  if (fanout < 0 || picks + count > degree) return 1;
  double missed = 1;
  for (uint64_t at = 0; at < std::min(picks, count); ++at) {
    missed *= 1 - static_cast<double>(std::max(picks, count)) / static_cast<double>(degree - at);
  }
  return 1 - missed;
}

void weight_relations(const BlockArrays& block, int fanout) {
  for (size_t target = 0; target < block.target_count; ++target) {
    const int32_t last = block.offsets[target + 1];
    for (int32_t begin = block.offsets[target], end = begin; begin < last; begin = end) {
      while (end < last && block.relations[end] == block.relations[begin]) ++end;
      const double chance = chance_in_sample(last - block.offsets[target], end - begin, fanout);
      for (float& share : block.shares.subspan(begin, end - begin))
        share *= static_cast<float>(chance);
    }
  }
}

}  // namespace drover::data
