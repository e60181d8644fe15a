#pragma once

#include <vector>

#include "dist-runtime/prepare/formats/cell.hpp"

namespace drover::prepare {

/// Numbers distinct ids in the order in which they come. An id is its text: "7" is the integer 7 of
/// a binary file, and "007" is neither.
class IdTable {
 public:
  IdTable() = default;
  /// The ids are `first` and those that follow it, and take no memory.
  IdTable(int64_t first, uint32_t count) : first_(first), size_(count) {}

  uint32_t size() const { return size_; }
  /// The first id, if they are consecutive. Then "3.0" is 3 too.
  std::optional<int64_t> first() const { return first_; }
  uint64_t bytes() const;

  std::optional<uint32_t> find(const Cell& id) const {
    if (const auto* integer = std::get_if<int64_t>(&id); integer != nullptr && first_) {
      return in_range(*integer);
    }
    return look_up(id);
  }
  /// Adds an id that the table lacks. Not for a table of consecutive ids.
  uint32_t add(const Cell& id);

  /// How many ids are not integers from 0.
  uint32_t texts() const { return texts_; }
  /// The id with this number. Valid until the next add().
  Cell id(uint32_t number) const;

 private:
  static constexpr uint32_t vacant = UINT32_MAX;
  static constexpr uint64_t text_flag = 1ULL << 63;
  static constexpr uint64_t short_flag = 3ULL << 62;

  std::optional<uint32_t> in_range(int64_t id) const {
    const uint64_t offset = static_cast<uint64_t>(id) - static_cast<uint64_t>(first_.value_or(0));
    return offset < size_ ? std::optional(static_cast<uint32_t>(offset)) : std::nullopt;
  }
  std::optional<uint32_t> look_up(const Cell& id) const;
  /// The slot where the id is, or would go. The id is an integer from 0, or text.
  size_t slot_of(const Cell& id) const;

  std::optional<int64_t> first_;
  uint32_t size_ = 0;
  uint32_t texts_ = 0;
  /// By number: an integer; `text_flag` and where in `text_` a length and that many bytes are; or
  /// up to 7 bytes of text, with `short_flag` and their length in the last byte.
  std::vector<uint64_t> keys_;
  std::string text_;
  std::vector<uint32_t> slots_ = std::vector<uint32_t>(16, vacant);
};

/// The id as one of consecutive integers: any whole number, but none with zeros before it.
std::optional<int64_t> consecutive_id(const Cell& id);

}  // namespace drover::prepare
