#pragma once

#include <array>
#include <span>
#include <string_view>
#include <vector>

#include "base/element_type.hpp"
#include "dist-runtime/graph/ids.hpp"

namespace drover::data {

/// Which pass over the data a batch belongs to, and where in it.
struct BatchTag {
  uint32_t epoch = 0;
  uint32_t step = 0;
  uint32_t rank = 0;
  bool operator==(const BatchTag&) const = default;
};

/// The remote traffic that it took to make a batch.
struct Traffic {
  uint64_t remote_rows = 0;  ///< Uses of other hosts' rows.
  uint64_t cached_rows = 0;  ///< How many of those uses hit the cache.
  uint64_t bytes = 0;        ///< Requests to servers and their replies.
};

/// Names one of a batch's arrays, and the type of its elements.
template <class Element>
struct BatchField {
  std::string_view name;
  uint32_t index = 0;  ///< The layer or node type, for an array that has one for each.

  constexpr BatchField operator[](size_t at) const { return {name, static_cast<uint32_t>(at)}; }

  static constexpr ElementType type = [] {
    static_assert(sizeof(Element) == 4);
    if (std::is_same_v<Element, float>) return ElementType::f32;
    return std::is_same_v<Element, int32_t> ? ElementType::i32 : ElementType::u32;
  }();
};

/// The start of a batch. A table of `array_count` ArrayEntry follows it.
struct BatchHeader {
  static constexpr uint32_t current_version = 1;

  uint32_t version = current_version;
  uint32_t array_count = 0;
  BatchTag tag;
  uint32_t examples = 0;
  uint64_t global_examples = 0;  ///< The examples of all ranks in this step.
  Traffic traffic;
};

/// One array of a batch: `rows` by `width` elements.
struct ArrayEntry {
  std::array<char, 32> name{};  ///< Padded with zeros.
  uint32_t index = 0;
  ElementType type = ElementType::u8;
  uint64_t rows = 0;
  uint64_t width = 0;
  uint64_t offset = 0;  ///< In bytes, from the end of the table, where the arrays begin.
};

/// Which arrays a batch has, and where. A batch begins with this, so a reader needs to know nothing
/// of how it was made.
class BatchLayout {
 public:
  static constexpr size_t alignment = 64;

  /// Throws if the bytes are a batch of another version.
  static BatchLayout read(std::span<const std::byte> bytes);
  void write(std::span<std::byte> bytes) const;

  void add(std::string_view name, uint32_t index, ElementType type, uint64_t rows, uint64_t width);
  template <class Element>
  void add(BatchField<Element> field, uint64_t rows, uint64_t width = 1) {
    add(field.name, field.index, field.type, rows, width);
  }

  std::span<const ArrayEntry> arrays() const { return arrays_; }
  /// Null if the batch has no such array.
  const ArrayEntry* find(std::string_view name, uint32_t index = 0) const;
  /// Where the array begins, from the batch's start.
  size_t position(const ArrayEntry& array) const { return table_bytes() + array.offset; }
  /// The size of the whole batch.
  size_t bytes() const;

  BatchHeader header;

 private:
  size_t table_bytes() const;
  size_t array_bytes() const;

  std::vector<ArrayEntry> arrays_;
};

}  // namespace drover::data
