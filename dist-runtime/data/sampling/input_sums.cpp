#include "dist-runtime/data/sampling/input_sums.hpp"

#include <cmath>
#include <cstring>

#include "dist-runtime/data/sampling/relation_shares.hpp"

namespace drover::data {

void InputSums::begin(std::span<const graph::NodeId> targets) {
  targets_ = targets.size();
  nodes_.assign(targets.begin(), targets.end());
  offsets_.assign(1, 0);
  weights_.clear();
}

void InputSums::append(std::span<const uint32_t> sources) {
  const size_t end = nodes_.size();
  nodes_.resize(end + sources.size());
  if (!sources.empty()) std::memcpy(&nodes_[end], sources.data(), sources.size_bytes());
}

void InputSums::add(std::span<const uint32_t> sources, std::span<const uint32_t> relations,
                    std::span<const float> shares) {
  if (!by_relation()) {
    append(sources);
    if (spec_.degrees) nodes_.push_back(nodes_[offsets_.size() - 1]);  // GCN's self-loop.
    return end_sum();
  }
  runs_.assign(count_, {});
  for (size_t at = 0; at < relations.size(); ++at) {
    graph::Share& run = runs_.at(spec_.inputs.model_relation(relations[at]));
    if (run.count++ == 0) run.first = at;
  }
  for (const graph::Share run : runs_) {
    if (run.count > 0) {
      const double chance = chance_in_sample(sources.size(), run.count, spec_.weighting_fanout);
      append(sources.subspan(run.first, run.count));
      weights_.insert(weights_.end(), run.count,
                      shares.empty() ? static_cast<float>(chance / static_cast<double>(run.count))
                                     : shares[relations[run.first]]);
    }
    end_sum();
  }
}

void InputSums::normalize(std::span<const float> of_targets, std::span<const float> of_sources) {
  weights_.resize(of_sources.size());
  for (size_t edge = 0; edge < weights_.size(); ++edge)
    weights_[edge] = 1 / std::sqrt(of_sources[edge] + 1);
  for (size_t target = 0; target < targets_; ++target) {
    const int32_t loop = offsets_[target + 1] - 1;
    const float root = weights_[loop] = 1 / std::sqrt(of_targets[target] + 1);
    // The true degree times a uniform sample's mean is the whole sum, without bias.
    const float scale =
        root * of_targets[target] / static_cast<float>(std::max(loop - offsets_[target], 1));
    for (int32_t edge = offsets_[target]; edge < loop; ++edge) weights_[edge] *= scale;
    weights_[loop] *= root;
  }
}

}  // namespace drover::data
