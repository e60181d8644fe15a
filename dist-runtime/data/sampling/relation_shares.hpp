// R-GCN adds up one mean for each relation that is in a node's sample. Over all of a node's edges
// it would add up more relations than it ever did in training. So evaluation weights each mean by
// the chance that a sample has the relation, which gives the expected value of what training saw.
#pragma once

#include "dist-runtime/data/batch/batch.hpp"

namespace drover {

/// That a sample of `fanout` among `degree` edges has any of `count` of them; 1 if it takes all.
double chance_in_sample(uint64_t degree, uint64_t count, int fanout);

/// For a block that has all of its targets' edges.
void weight_relations(const BlockArrays& block, int fanout);

}  // namespace drover
