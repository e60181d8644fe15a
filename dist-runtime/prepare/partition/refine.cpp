#include "dist-runtime/prepare/partition/refine.hpp"

#include <cmath>

#include "dist-runtime/prepare/partition/tally.hpp"

namespace drover::prepare {
namespace {

constexpr int most_refining_passes = 12;
/// How much more than its share a part may have, as METIS allows.
constexpr double slack = 1.03;

class Refiner {
 public:
  Refiner(const PartitionProblem& graph, PartMap& part_of)
      : graph_(graph), part_of_(part_of), loads_(graph.parts), tally_(graph.parts) {
    Load total;
    for (size_t node = 0; node < graph.nodes(); ++node) {
      total += graph.load(node);
      if (part_of[node] != no_part) loads_[part_of[node]] += graph.load(node);
    }
    for (size_t kind = 0; kind < Load::kinds; ++kind) {
      most_[kind] =
          std::max(std::ceil(slack * static_cast<double>(total.amounts[kind]) / graph.parts), 1.0);
    }
  }

  /// Returns how many nodes moved. A part that is too full gives up a node that loses it at most
  /// `sacrifice` neighbours.
  uint64_t pass(uint32_t sacrifice) {
    uint64_t moved = 0;
    graph_.symmetric.for_each(graph_.workspace, "refining the cut",
                              [&](uint32_t node, auto neighbours) {
                                for (const graph::InputId neighbour : neighbours) {
                                  const uint16_t part = part_of_[index(neighbour)];
                                  if (part != no_part && index(neighbour) != node) tally_.add(part);
                                }
                                const Load load = graph_.load(node);
                                const uint16_t own = part_of_[node];
                                if (own != no_part) loads_[own] -= load;
                                part_of_[node] = choose(own, load, sacrifice);
                                loads_[part_of_[node]] += load;
                                moved += part_of_[node] != own ? 1 : 0;
                                tally_.clear();
                              });
    return moved;
  }

  bool balanced() const {
    for (const Load& load : loads_) {
      for (size_t kind = 0; kind < Load::kinds; ++kind) {
        if (static_cast<double>(load.amounts[kind]) > most_[kind]) return false;
      }
    }
    return true;
  }

 private:
  /// How full the part would be with this load, in the kinds that the load has; above 1 is too
  /// full.
  double fullness(uint32_t part, const Load& load) const {
    double fullest = 0;
    for (size_t kind = 0; kind < Load::kinds; ++kind) {
      if (load.amounts[kind] == 0) continue;
      const auto amount = static_cast<double>(loads_[part].amounts[kind] + load.amounts[kind]);
      fullest = std::max(fullest, amount / most_[kind]);
    }
    return fullest;
  }

  uint16_t choose(uint16_t own, const Load& load, uint32_t sacrifice) const {
    const bool may_stay = own != no_part && fullness(own, load) <= 1;
    uint32_t best = may_stay ? own : no_part;
    for (const uint32_t part : tally_.groups()) {
      if (part == best || (best != no_part && tally_[part] < tally_[best])) continue;
      const double full = fullness(part, load);
      if (full <= 1 &&
          (best == no_part || tally_[part] > tally_[best] || full < fullness(best, load))) {
        best = part;
      }
    }
    if (best == no_part) {
      best = own != no_part ? own : 0;
      for (uint32_t part = 0; part < loads_.size(); ++part) {
        if (fullness(part, load) < fullness(best, load)) best = part;
      }
    }
    const bool too_dear = own != no_part && tally_[own] > uint64_t{tally_[best]} + sacrifice;
    return too_dear ? own : static_cast<uint16_t>(best);
  }

  const PartitionProblem& graph_;
  PartMap& part_of_;
  std::vector<Load> loads_;
  std::array<double, Load::kinds> most_{};
  Tally tally_;
};

}  // namespace

void refine(const PartitionProblem& graph, PartMap& part_of) {
  Refiner refiner(graph, part_of);
  for (int pass = 0; pass < most_refining_passes; ++pass) {
    const uint64_t moved = refiner.pass(pass == 0 ? 0 : 1U << (2 * pass - 2));
    if (moved <= graph.nodes() / 500 && refiner.balanced()) return;
  }
}

}  // namespace drover::prepare
