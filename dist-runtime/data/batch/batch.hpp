#pragma once

#include <stdexcept>
#include <utility>

#include "dist-runtime/data/batch/batch_fields.hpp"

namespace drover::data {

/// One layer's sampled graph. Its targets are the first of its sources.
struct BlockArrays {
  size_t target_count = 0;
  size_t source_count = 0;
  bool typed = false;  ///< Whether the block has `relations` and `shares`.
  std::span<int32_t> offsets;
  std::span<graph::LocalId> sources;
  std::span<int32_t> relations;
  std::span<float> shares;
  std::span<float> edge_features;
};

/// A view of a batch, which is one run of bytes so that it moves to a device in one copy. The view
/// keeps its own copy of the layout and never reads the bytes, which may therefore be on a device.
class Batch {
 public:
  Batch(BatchLayout layout, std::byte* start) : layout_(std::move(layout)), start_(start) {}
  /// Writes the layout, and leaves the arrays to be filled.
  static Batch create(const BatchLayout& layout, std::span<std::byte> bytes);
  static Batch open(std::span<std::byte> bytes) { return {BatchLayout::read(bytes), bytes.data()}; }

  const BatchLayout& layout() const { return layout_; }
  const BatchHeader& header() const { return layout_.header; }

  template <class Element>
  bool has(BatchField<Element> field) const {
    return layout_.find(field.name, field.index) != nullptr;
  }
  /// The array's rows and width, which are 0 if the batch lacks it.
  template <class Element>
  std::array<int64_t, 2> shape(BatchField<Element> field) const {
    const ArrayEntry* array = layout_.find(field.name, field.index);
    if (array == nullptr) return {};
    return {static_cast<int64_t>(array->rows), static_cast<int64_t>(array->width)};
  }
  /// The array's elements; none if the batch lacks it. Throws if they have another type.
  template <class Element>
  std::span<Element> operator[](BatchField<Element> field) const {
    const ArrayEntry* array = layout_.find(field.name, field.index);
    if (array == nullptr) return {};
    if (array->type != field.type) throw std::logic_error("a batch's array has another type");
    return {reinterpret_cast<Element*>(bytes_of(*array).data()), array->rows * array->width};
  }
  std::span<std::byte> bytes_of(const ArrayEntry& array) const {
    return {start_ + layout_.position(array), array.rows * array.width * element_size(array.type)};
  }

  size_t input_count() const { return (*this)[field::input_ids].size(); }
  /// Whether the input layer's sums of features are in the batch.
  bool is_aggregated() const { return has(field::self_and_sums) || has(field::reference_offsets); }
  /// Input layer first.
  std::vector<BlockArrays> blocks() const;

 private:
  BatchLayout layout_;
  std::byte* start_;
};

}  // namespace drover::data
