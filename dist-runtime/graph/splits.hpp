#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string_view>

namespace drover::graph {

enum class Split { train, valid, test };
std::string_view name(Split split);
/// None unless the text is a split's name.
std::optional<Split> find_split(std::string_view text);
inline constexpr std::initializer_list<Split> all_splits = {Split::train, Split::valid,
                                                            Split::test};

/// The splits, and then none, which stands for the examples that are in no split.
inline constexpr std::initializer_list<std::optional<Split>> splits_and_rest = {
    Split::train, Split::valid, Split::test, std::nullopt};

/// How the edges of a graph that has none held out are split. Both directions, and all the edges
/// between two nodes, go together.
struct EdgeSplit {
  double valid = 0;
  double test = 0;
  uint64_t seed = 0;
  /// With a relation, only the edges between its two node types are split.
  std::optional<uint32_t> relation;

  bool any() const { return valid + test > 0; }
};

}  // namespace drover::graph
