#pragma once

// A TOML file as a tree of values that remember where they were written.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/units.hpp"

namespace drover {

struct Value {
  struct Array {};
  struct Table {};

  std::string key;     ///< The last component of `path`.
  std::string path;    ///< "train.fanout".
  std::string origin;  ///< "cora.toml:12", or "--set".
  /// Empty (monostate) for a date or a time, which no key takes.
  std::variant<std::monostate, bool, int64_t, double, std::string, Array, Table> held;
  std::vector<Value> children;
  /// What --set gave, so that a key that wants text can take `007` or `true` as it was typed.
  std::optional<std::string> typed;

  template <class Kind>
  bool is() const {
    return std::holds_alternative<Kind>(held);
  }
  const Value* find(std::string_view name) const;
  bool overridden() const { return origin == "--set"; }

  // Each of these throws an error that names the place, the key and what is wanted.
  [[noreturn]] void refuse(std::string_view complaint) const;
  [[noreturn]] void expected(std::string_view wanted) const;
  bool boolean() const;
  int64_t integer(int64_t least, int64_t most) const;
  int count(int least, int most) const { return static_cast<int>(integer(least, most)); }
  double number() const;
  std::string text() const;
  /// The index of the value in `words`.
  size_t choice(std::span<const std::string> words) const;
  Timeout timeout() const;
  uint64_t size() const;
  const std::vector<Value>& array() const;
  const std::vector<Value>& table() const;
  /// Refuses a table that has any other key.
  void allow_only(std::span<const std::string> keys) const;
};

/// `name` is what errors call the file. Each override is "key=value".
Value parse_document(std::string_view text, const std::string& name,
                     std::span<const std::string> overrides);

/// Serialises the tree as TOML.
std::string to_toml(const Value& root);
/// Quotes `text` as a TOML string.
std::string toml_string(std::string_view text);

}  // namespace drover
