// The encoders of categories, lists of categories, and text.

#include <algorithm>
#include <cmath>

#include "base/format.hpp"
#include "base/text.hpp"
#include "dist-runtime/prepare/encode/column_encoder.hpp"
#include "dist-runtime/prepare/encode/sketches.hpp"

namespace drover::prepare {
namespace {

/// A category as it is stored: short, valid UTF-8, and the same from CSV as from Parquet. "NA" is
/// a category like any other, since it may be Namibia.
std::string category_name(std::string text) {
  if (text.ends_with(".0") && parse_number<int64_t>({text.data(), text.size() - 2}))
    text.resize(text.size() - 2);
  if (text == "True" || text == "true" || text == "TRUE") return "1";
  if (text == "False" || text == "false" || text == "FALSE") return "0";
  return text.size() <= 64 && is_utf8(text) ? text : strf("#{:016x}", feature_hash(text));
}

/// Adds the items of "a|b", "a; b", "a,b" or "['a', 'b']".
void add_list_items(std::string_view list, std::vector<std::string>& items) {
  if ((list.starts_with('[') && list.ends_with(']')) ||
      (list.starts_with('{') && list.ends_with('}')))
    list = list.substr(1, list.size() - 2);
  while (!list.empty()) {
    const size_t end = std::min(list.find_first_of("|;,"), list.size());
    std::string_view item = trim(list.substr(0, end));
    list.remove_prefix(std::min(end + 1, list.size()));
    if (item.starts_with('\'') || item.starts_with('"')) item.remove_prefix(1);
    if (item.ends_with('\'') || item.ends_with('"')) item.remove_suffix(1);
    if (!item.empty()) items.push_back(category_name(std::string(item)));
  }
}

/// A feature for each of its `values`. If training had more than those, all others get a code of
/// signs from their hash, whose length is the one number among its parameters.
class CategoryEncoder final : public ColumnEncoder {
 public:
  CategoryEncoder(const EncoderInput& input, bool lists) : columns_(input.columns), lists_(lists) {}

  void observe(const Rows& rows) override {
    for (const std::string& item : read(rows)) seen_.add(item);
  }

  graph::Encoder fit() const override {
    if (seen_.empty()) return {.numbers = {0}, .values = {""}};
    if (auto all = seen_.all(64); !all.empty()) return {.numbers = {0}, .values = std::move(all)};
    return {.numbers = {24}, .values = seen_.frequent(40)};
  }

  size_t use(const graph::Encoder& parameters) override {
    const std::vector<double>& numbers = parameters.numbers;
    if (numbers.size() != 1 || numbers[0] < 0 || numbers[0] > 64 ||
        !std::ranges::is_sorted(parameters.values))
      return 0;
    values_ = parameters.values;
    return values_.size() + static_cast<size_t>(numbers[0]);
  }

  void encode(const Rows& rows, std::span<float> features) override {
    const std::span code = features.subspan(values_.size());
    size_t hashed = 0;
    for (const std::string& item : read(rows)) {
      const auto own = std::ranges::equal_range(values_, item);
      count_value(own.empty() && code.empty() ? "new to the model; check their spelling and case"
                                              : "");
      if (!own.empty()) {
        features[own.begin() - values_.begin()] = 1;
        continue;
      }
      const uint64_t signs = feature_hash(item);
      for (size_t at = 0; at < code.size(); ++at) code[at] += (signs >> at & 1) != 0 ? 1 : -1;
      ++hashed;
    }
    if (hashed == 0) return;
    for (float& element : code) element /= std::sqrt(static_cast<float>(hashed * code.size()));
  }

 private:
  const std::vector<std::string>& read(const Rows& rows) {
    items_.clear();
    if (!lists_) {
      const Cell cell = first_cell(rows, columns_);
      const bool gap = !std::holds_alternative<std::string_view>(cell) && is_missing(cell);
      items_.push_back(gap ? "" : category_name(text_of(cell)));
      return items_;
    }
    for (const size_t column : columns_) add_list_items(text_of(rows.cell(column)), items_);
    std::ranges::sort(items_);
    items_.erase(std::ranges::unique(items_).begin(), items_.end());
    return items_;
  }

  std::vector<size_t> columns_;
  bool lists_;
  FrequentValues seen_;
  std::vector<std::string> values_;
  std::vector<std::string> items_;
};

/// Calls `visit` with each run of letters and digits, and with each character of the scripts that
/// put no spaces between words.
template <class Visit>
void for_each_word(std::string_view text, Visit visit) {
  size_t begin = 0;
  for (size_t at = 0; at < text.size();) {
    const auto [letter, bytes] = first_character(text.substr(at));
    const size_t next = at + std::max<size_t>(bytes, 1);
    const bool alone = bytes > 0 && letter >= 0x2e80;
    const bool in_word = bytes == 0 || (letter < 0x80 ? std::isalnum(static_cast<int>(letter)) != 0
                                                      : letter >= 0xc0 && letter < 0x2000);
    if (!in_word) {
      if (at > begin) visit(text.substr(begin, at - begin));
      if (alone) visit(text.substr(at, bytes));
      begin = next;
    }
    at = next;
  }
  if (text.size() > begin) visit(text.substr(begin));
}

/// A hashed bag of words, of length 1. Each word adds a sign in three places, so that two words
/// seldom look alike. Its one parameter is the width.
class TextEncoder final : public ColumnEncoder {
 public:
  explicit TextEncoder(const EncoderInput& input) : columns_(input.columns) {}

  void observe(const Rows& /*rows*/) override {}
  graph::Encoder fit() const override { return {.numbers = {32}}; }

  size_t use(const graph::Encoder& parameters) override {
    const std::vector<double>& numbers = parameters.numbers;
    return numbers.size() == 1 && numbers[0] >= 1 && numbers[0] <= 32768
               ? static_cast<size_t>(numbers[0])
               : 0;
  }

  void encode(const Rows& rows, std::span<float> features) override {
    for_each_word(lowercase(text_of(first_cell(rows, columns_))), [&](std::string_view word) {
      uint64_t bits = feature_hash(word);
      for (int place = 0; place < 3; ++place, bits >>= 16)
        features[(bits >> 1 & 0x7fff) % features.size()] += (bits & 1) != 0 ? 1 : -1;
    });
    float squares = 0;
    for (const float feature : features) squares += feature * feature;
    if (squares == 0) return;
    for (float& feature : features) feature /= std::sqrt(squares);
  }

 private:
  std::vector<size_t> columns_;
};

}  // namespace

std::unique_ptr<ColumnEncoder> make_category_encoder(const EncoderInput& input) {
  return std::make_unique<CategoryEncoder>(input, false);
}

std::unique_ptr<ColumnEncoder> make_categories_encoder(const EncoderInput& input) {
  return std::make_unique<CategoryEncoder>(input, true);
}

std::unique_ptr<ColumnEncoder> make_text_encoder(const EncoderInput& input) {
  return std::make_unique<TextEncoder>(input);
}

}  // namespace drover::prepare
