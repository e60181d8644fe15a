#include "dist-runtime/data/process/rank_info.hpp"

#include <algorithm>

namespace drover::data {

int RankInfo::owner_of(int part) const {
  const protocol::HostLayout& holder = *std::ranges::find_if(
      job.hosts, [&](const protocol::HostLayout& layout) { return layout.parts.contains(part); });
  return holder.ranks.begin + (part - holder.parts.begin) % holder.ranks.size();
}

WriteBehind RankInfo::embeddings_disk() const {
  const std::optional<uint64_t>& backlog = host().disk_backlog;
  return backlog ? WriteBehind(protocol::inherited::embeddings, *backlog) : WriteBehind();
}

}  // namespace drover::data
