#include "dist-runtime/data/batch/batch_layout.hpp"

#include <algorithm>
#include <cstring>
#include <stdexcept>

namespace drover::data {

namespace {

size_t aligned(size_t bytes) {
  return (bytes + BatchLayout::alignment - 1) / BatchLayout::alignment * BatchLayout::alignment;
}

}  // namespace

BatchLayout BatchLayout::read(std::span<const std::byte> bytes) {
  BatchLayout layout;
  std::memcpy(&layout.header, bytes.data(), sizeof layout.header);
  if (layout.header.version != BatchHeader::current_version)
    throw std::runtime_error("a batch was made by another release of Drover");
  layout.arrays_.resize(layout.header.array_count);
  const auto table = std::as_writable_bytes(std::span(layout.arrays_));
  std::ranges::copy(bytes.subspan(sizeof layout.header, table.size()), table.begin());
  return layout;
}

void BatchLayout::write(std::span<std::byte> bytes) const {
  std::memcpy(bytes.data(), &header, sizeof header);
  std::ranges::copy(std::as_bytes(std::span(arrays_)), bytes.subspan(sizeof header).begin());
}

void BatchLayout::add(std::string_view name, uint32_t index, ElementType type, uint64_t rows,
                      uint64_t width) {
  ArrayEntry entry{
      .index = index, .type = type, .rows = rows, .width = width, .offset = array_bytes()};
  if (name.size() >= entry.name.size()) throw std::length_error("an array's name is too long");
  std::ranges::copy(name, entry.name.begin());
  arrays_.push_back(entry);
  ++header.array_count;
}

const ArrayEntry* BatchLayout::find(std::string_view name, uint32_t index) const {
  const auto found = std::ranges::find_if(arrays_, [&](const ArrayEntry& entry) {
    return entry.index == index && entry.name.data() == name;
  });
  return found == arrays_.end() ? nullptr : &*found;
}

size_t BatchLayout::table_bytes() const {
  return aligned(sizeof header + arrays_.size() * sizeof(ArrayEntry));
}

size_t BatchLayout::array_bytes() const {
  if (arrays_.empty()) return 0;
  const ArrayEntry& last = arrays_.back();
  return last.offset + aligned(last.rows * last.width * element_size(last.type));
}

size_t BatchLayout::bytes() const {
  return table_bytes() + array_bytes();
}

}  // namespace drover::data
