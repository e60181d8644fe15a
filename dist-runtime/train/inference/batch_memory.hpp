#pragma once

#include "dist-runtime/data/sampling/batch_builder.hpp"

namespace drover::train {

/// Holds one batch at a time, for a trainer that samples by itself.
class BatchMemory {
 public:
  data::Batch build(const data::BatchBuilder& builder, const data::BatchLayout& layout) {
    if (layout.bytes() > bytes_.capacity()) release();  // Growing would copy it.
    bytes_.resize(layout.bytes());
    data::Batch batch = data::Batch::create(layout, bytes_);
    builder.fill(batch);
    return batch;
  }

  void release() { bytes_ = Buffer<std::byte>(); }

 private:
  Buffer<std::byte> bytes_;
};

}  // namespace drover::train
