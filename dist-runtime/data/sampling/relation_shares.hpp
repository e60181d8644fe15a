// R-GCN adds up one mean for each relation that is in a node's sample. Over all of a node's edges
// it would add up more relations than it ever did in training. So evaluation weights each mean by
// the chance that a sample has the relation, which gives the expected value of what training saw.
#pragma once

#include "dist-runtime/data/batch/batch.hpp"

namespace drover::data {

/// The chance that a sample of `fanout` of `degree` edges includes any of `count` given edges; 1 if
/// the sample takes all.
double chance_in_sample(uint64_t degree, uint64_t count, int fanout);

/// Scales the block's shares by those chances. The block must have all of its targets' edges.
void weight_relations(const BlockArrays& block, int fanout);

}  // namespace drover::data
