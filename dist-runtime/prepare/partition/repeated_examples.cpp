#include "dist-runtime/prepare/partition/repeated_examples.hpp"

#include <algorithm>

#include "base/format.hpp"
#include "base/random.hpp"
#include "base/text.hpp"

namespace drover::prepare {

void RepeatedExamples::add(const EdgeRow& row, EdgeValues values) {
  const bool trains = row.split == graph::Split::train;
  if (!row.split || (!trains && held_out_.size() == most_held_out)) return;
  Key hash = Key()
                 .at(row.edge.tag.type())
                 .at(row.edge.source)
                 .at(row.edge.target)
                 .at(static_cast<uint64_t>(row.time));
  for (const uint32_t label : values.labels) hash = hash.at(label);
  for (const float feature : values.features) hash = hash.at(std::bit_cast<uint32_t>(feature));
  trains ? training_.push_back(hash.bits()) : held_out_.push_back(hash.bits());
}

void RepeatedExamples::warn() {
  if (held_out_.empty()) return;
  std::ranges::sort(held_out_);
  std::vector<bool> found(held_out_.size());
  uint64_t repeated = 0;
  training_.for_each(
      [&](uint64_t hash) {
        const auto equal = std::ranges::equal_range(held_out_, hash);
        if (equal.empty() || found[equal.begin() - held_out_.begin()]) return;
        found[equal.begin() - held_out_.begin()] = true;
        repeated += equal.size();
      },
      [](uint64_t) {});
  if (repeated == 0) return;
  workspace_.warn(strf(
      "of {}{} in valid and test, train has {} too, with the same ends, time, label and features; "
      "if those rows are copies, the metrics will be too good",
      held_out_.size() == most_held_out ? "the first " : "", counted(held_out_.size(), "edge"),
      format_count(repeated)));
}

}  // namespace drover::prepare
