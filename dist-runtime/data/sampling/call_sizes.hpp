#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "dist-runtime/data/rpc/calls.hpp"

namespace drover::data {

inline constexpr size_t nodes_per_call = 8192;
inline constexpr size_t left_out_per_call = 65536;

/// Cuts one call's worth off a host's `count` nodes, from `first` on, and returns where it ends.
/// Moves those nodes' excluded edges from `rest` to `left_out`, with their places in the call.
inline size_t take_call(size_t first, size_t count, std::span<const ExcludedEdge>& rest,
                        std::vector<ExcludedEdge>& left_out) {
  size_t end = std::min(first + nodes_per_call, count);
  if (rest.size() > left_out_per_call)
    end = std::clamp<size_t>(rest[left_out_per_call].place, first + 1, end);
  for (left_out.clear(); !rest.empty() && std::cmp_less(rest[0].place, end); rest = rest.subspan(1))
    left_out.push_back({rest[0].place - static_cast<graph::LocalId>(first), rest[0].source});
  return end;
}

}  // namespace drover::data
