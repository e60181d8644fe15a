#include "dist-runtime/prepare/ingest/id_table.hpp"

#include <cstring>

#include "base/random.hpp"
#include "base/text.hpp"

namespace drover::prepare {
namespace {

bool is_padded(std::string_view text) {
  return text.size() > 1 && text[0] == '0' && text[1] >= '0' && text[1] <= '9';
}

/// An integer from 0, or else text, which may be kept in `spelled`.
Cell canonical(const Cell& id, std::string& spelled) {
  if (const auto* text = std::get_if<std::string_view>(&id)) {
    const auto integer = parse_number<int64_t>(*text);
    return integer && (*text)[0] != '-' && !is_padded(*text) ? Cell(*integer) : id;
  }
  const auto integer = whole_number_in(id);
  if (integer && *integer >= 0) return *integer;
  return std::string_view(spelled = text_of(integer ? Cell(*integer) : id));
}

}  // namespace

std::optional<int64_t> consecutive_id(const Cell& id) {
  const auto* text = std::get_if<std::string_view>(&id);
  return text != nullptr && is_padded(*text) ? std::nullopt : whole_number_in(id);
}

uint64_t IdTable::bytes() const {
  return keys_.capacity() * sizeof(uint64_t) + text_.capacity() + slots_.size() * sizeof(uint32_t);
}

Cell IdTable::id(uint32_t number) const {
  if (first_) return *first_ + number;
  const uint64_t key = keys_[number];
  if (key < text_flag) return static_cast<int64_t>(key);
  if (key >= short_flag)
    return std::string_view(reinterpret_cast<const char*>(&keys_[number]), key >> 56 & 7);
  const char* stored = text_.data() + (key - text_flag);
  uint32_t length = 0;
  std::memcpy(&length, stored, sizeof length);
  return std::string_view(stored + sizeof length, length);
}

size_t IdTable::slot_of(const Cell& id) const {
  const auto* integer = std::get_if<int64_t>(&id);
  size_t slot = integer != nullptr ? scramble(*integer)
                                   : std::hash<std::string_view>()(std::get<std::string_view>(id));
  for (;; ++slot) {
    slot &= slots_.size() - 1;
    if (slots_[slot] == vacant || this->id(slots_[slot]) == id) return slot;
  }
}

std::optional<uint32_t> IdTable::look_up(const Cell& id) const {
  if (first_) {
    const auto integer = consecutive_id(id);
    return integer ? in_range(*integer) : std::nullopt;
  }
  std::string spelled;
  const uint32_t number = slots_[slot_of(canonical(id, spelled))];
  return number == vacant ? std::nullopt : std::optional(number);
}

uint32_t IdTable::add(const Cell& id) {
  if (size_ >= slots_.size() / 2) {
    const size_t slots = 2 * slots_.size();
    slots_ = std::vector<uint32_t>();  // Frees the old slots before the new ones are allocated.
    slots_.assign(slots, vacant);
    for (uint32_t number = 0; number < size_; ++number) slots_[slot_of(this->id(number))] = number;
  }
  std::string spelled;
  const Cell key = canonical(id, spelled);
  slots_[slot_of(key)] = size_;
  const auto* text = std::get_if<std::string_view>(&key);
  if (text == nullptr) {
    keys_.push_back(std::get<int64_t>(key));
  } else if (text->size() < sizeof(uint64_t)) {
    uint64_t packed = short_flag | text->size() << 56;
    text->copy(reinterpret_cast<char*>(&packed), text->size());
    keys_.push_back(packed);
  } else {
    keys_.push_back(text_flag + text_.size());
    const auto length = static_cast<uint32_t>(text->size());
    text_.append(reinterpret_cast<const char*>(&length), sizeof length).append(*text);
  }
  texts_ += text != nullptr ? 1 : 0;
  return size_++;
}

}  // namespace drover::prepare
