#include "dist-runtime/batch/batch.hpp"

#include <cstring>

namespace drover {

size_t BatchShape::bytes() const {
  return Batch(*this, nullptr).bytes;
}

Batch::Batch(const BatchShape& batch_shape, std::byte* start) : shape(batch_shape) {
  const auto place = [&]<class Element>(std::span<Element>& array, size_t count) {
    if (start != nullptr) array = {reinterpret_cast<Element*>(start + bytes), count};
    bytes += (count * sizeof(Element) + alignment - 1) / alignment * alignment;
  };
  std::span<BatchShape> head;
  place(head, 1);
  place(input_ids, shape.inputs);
  place(labels, size_t{shape.labels} * shape.label_words);
  place(negatives, shape.negatives);
  place(degrees, shape.degrees ? shape.inputs : 0);
  place(by_type, shape.payload == Payload::by_type ? shape.inputs : 0);
  for (size_t layer = 0; layer < shape.block_count; ++layer) {
    BlockArrays& block = blocks.at(layer);
    block.shape = shape.blocks.at(layer);
    place(block.offsets, size_t{block.shape.targets} + 1);
    place(block.sources, block.shape.edges);
    place(block.relations, block.shape.typed ? block.shape.edges : 0);
    place(block.shares, block.shape.typed ? block.shape.edges : 0);
  }
  if (shape.referenced) {
    place(references, size_t{shape.inputs} + shape.input_edges);
    place(reference_offsets, shape.payload == Payload::aggregated ? size_t{shape.inputs} + 1 : 0);
  }
  place(payload, size_t{shape.payload_rows()} * shape.payload_width + shape.typed_floats);
}

Batch Batch::create(const BatchShape& shape, std::span<std::byte> bytes) {
  std::memcpy(bytes.data(), &shape, sizeof shape);
  return {shape, bytes.data()};
}

Batch Batch::open(std::span<std::byte> bytes) {
  BatchShape shape;
  std::memcpy(&shape, bytes.data(), sizeof shape);
  return {shape, bytes.data()};
}

}  // namespace drover
