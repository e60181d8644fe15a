#include "dist-runtime/data/batch/batch.hpp"

namespace drover::data {

Batch Batch::create(const BatchLayout& layout, std::span<std::byte> bytes) {
  layout.write(bytes);
  return {layout, bytes.data()};
}

std::vector<BlockArrays> Batch::blocks() const {
  const Batch& batch = *this;
  std::vector<BlockArrays> all;
  for (size_t at = 0; has(field::offsets[at]); ++at) {
    all.push_back({.target_count = batch[field::offsets[at]].size() - 1,
                   .source_count = at == 0 ? input_count() : all.back().target_count,
                   .typed = has(field::relations[at]),
                   .offsets = batch[field::offsets[at]],
                   .sources = batch[field::sources[at]],
                   .relations = batch[field::relations[at]],
                   .shares = batch[field::shares[at]],
                   .edge_features = batch[field::edge_features[at]]});
  }
  return all;
}

}  // namespace drover::data
