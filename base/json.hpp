#pragma once

// Helpers for converting structures to and from JSON. This header is slow to compile: include it
// only from files that do such conversions.

#include <nlohmann/json.hpp>

#include <optional>
#include <variant>

#include "base/enums.hpp"
#include "base/error.hpp"
#include "base/units.hpp"

/// Lists the fields that a stored structure has in JSON. One that is absent keeps its default, so
/// that a later release can add fields and still read what an earlier one wrote.
#define DROVER_JSON(Type, ...)                                                      \
  [[maybe_unused]] inline void to_json(::drover::Json& json, const Type& value) {   \
    json = ::drover::Json::object();                                                \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(DROVER_JSON_TO, __VA_ARGS__))          \
  }                                                                                 \
  [[maybe_unused]] inline void from_json(const ::drover::Json& json, Type& value) { \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(DROVER_JSON_FROM, __VA_ARGS__))        \
  }
#define DROVER_JSON_TO(field) ::drover::put_field(json, #field, value.field);
#define DROVER_JSON_FROM(field) ::drover::get_field(json, #field, value.field);

/// Stores an enumeration as its name().
#define DROVER_JSON_ENUM(Type)                                                \
  [[maybe_unused]] inline void to_json(::drover::Json& json, Type value) {    \
    json = name(value);                                                       \
  }                                                                           \
  [[maybe_unused]] inline void from_json(const ::drover::Json& json,          \
                                         std::type_identity_t<Type>& value) { \
    value = ::drover::parse_enum<Type>(json.get<std::string>());              \
  }

namespace nlohmann {

template <>
struct adl_serializer<drover::Duration> {
  static void to_json(ordered_json& json, drover::Duration value) { json = value.count(); }
  static void from_json(const ordered_json& json, drover::Duration& value) {
    value = drover::Duration(json.get<int64_t>());
  }
};

template <class Value>
struct adl_serializer<std::optional<Value>> {
  static void to_json(ordered_json& json, const std::optional<Value>& value) {
    json = value ? ordered_json(*value) : ordered_json(nullptr);
  }
  static void from_json(const ordered_json& json, std::optional<Value>& value) {
    value = json.is_null() ? std::nullopt : std::optional(json.get<Value>());
  }
};

}  // namespace nlohmann

namespace drover {

using Json = nlohmann::ordered_json;

/// The JSON library's error message, without its leading error id.
inline std::string_view json_fault(const std::exception& error) {
  const std::string_view why = error.what();
  return why.substr(why.find(' ') + 1);
}

template <class Value>
[[gnu::noinline]] void put_field(Json& json, const char* name, const Value& value) {
  json[name] = value;
}

template <class Value>
constexpr bool holds_integers() {
  if constexpr (requires { typename Value::value_type; }) {
    return holds_integers<typename Value::value_type>();
  } else {
    return std::is_integral_v<Value> || std::is_same_v<Value, Duration>;
  }
}

/// Throws for a float, which the library would cast to an integer however large it is.
inline void refuse_fractions(const Json& json, const char* name) {
  for (const Json& item : json) {  // Iterating over a scalar visits the scalar itself.
    if (item.is_number_float()) {
      throw Json::type_error::create(302, strf("{} is not a whole number", name), nullptr);
    }
  }
}

/// `name` is what an error calls the value.
template <class Value>
void read_value(const Json& json, const char* name, Value& value) {
  if constexpr (std::is_floating_point_v<Value>) {
    // JSON has no NaN or infinity: they were written as null.
    value = json.is_null() ? std::numeric_limits<Value>::quiet_NaN() : json.get<Value>();
  } else if constexpr (std::is_same_v<Value, std::optional<std::map<std::string, double>>>) {
    std::map<std::string, double> numbers;
    for (const auto& [key, item] : json.items()) read_value(item, name, numbers[key]);
    value = json.is_null() ? Value() : Value(std::move(numbers));
  } else {
    if constexpr (holds_integers<Value>()) refuse_fractions(json, name);
    value = json.get<Value>();
  }
}

template <class Value>
[[gnu::noinline]] void get_field(const Json& json, const char* name, Value& value) {
  if (const auto found = json.find(name); found != json.end()) read_value(*found, name, value);
}

template <class Enum>
Enum parse_enum(const std::string& text) {
  const auto value = enum_named<Enum>(text);
  if (!value) fail("unknown value \"{}\"", text);
  return *value;
}

/// Bytes that are not UTF-8 become U+FFFD.
inline std::string dump(const Json& json, int indent = -1) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

/// Indented, ended by "\n", and all ASCII, so that no text in it can command a terminal.
inline std::string dump_for_terminal(const Json& json) {
  return json.dump(2, ' ', true, Json::error_handler_t::replace) + "\n";
}

/// A Variant that holds the default value of the alternative with this `tag`; none if no
/// alternative has the tag.
template <class Variant, size_t Index = 0>
std::optional<Variant> alternative_tagged(std::string_view tag) {
  if constexpr (Index == std::variant_size_v<Variant>) {
    return std::nullopt;
  } else {
    using Held = std::variant_alternative_t<Index, Variant>;
    return tag == Held::tag ? Held{} : alternative_tagged<Variant, Index + 1>(tag);
  }
}

}  // namespace drover
