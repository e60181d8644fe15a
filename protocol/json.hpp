#pragma once

// What the files that turn structures into JSON share. It is slow to compile: include it from
// those files alone.

#include <nlohmann/json.hpp>

#include <optional>
#include <variant>

#include "base/error.hpp"
#include "base/process.hpp"
#include "base/units.hpp"
#include "protocol/cause.hpp"
#include "protocol/epoch_costs.hpp"
#include "protocol/frame.hpp"
#include "protocol/job_spec.hpp"

/// Lists the fields that a structure has in JSON. One that is absent keeps its default, so that a
/// later release can add fields and still read what an earlier one wrote.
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

/// Spells an enumeration by its name(), and reads it back from the values up to `last`.
#define DROVER_JSON_ENUM(Type, last)                                          \
  [[maybe_unused]] inline void to_json(::drover::Json& json, Type value) {    \
    json = name(value);                                                       \
  }                                                                           \
  [[maybe_unused]] inline void from_json(const ::drover::Json& json,          \
                                         std::type_identity_t<Type>& value) { \
    value = ::drover::enum_named(json.get<std::string>(), (last));            \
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

/// What the library found wrong, without its own number for that.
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

/// The library would cast it to an integer, however large it is.
inline void refuse_fractions(const Json& json, const char* name) {
  for (const Json& item : json) {  // A number is a range of itself.
    if (item.is_number_float()) {
      throw Json::type_error::create(302, strf("{} is not a whole number", name), nullptr);
    }
  }
}

template <class Value>
[[gnu::noinline]] void get_field(const Json& json, const char* name, Value& value) {
  const auto found = json.find(name);
  if (found == json.end()) return;
  if constexpr (std::is_floating_point_v<Value>) {
    // JSON has no NaN or infinity: they were written as null.
    value = found->is_null() ? std::numeric_limits<Value>::quiet_NaN() : found->get<Value>();
  } else {
    if constexpr (holds_integers<Value>()) refuse_fractions(*found, name);
    value = found->get<Value>();
  }
}

template <class Enum>
Enum enum_named(const std::string& text, Enum last) {
  for (int value = 0; value <= static_cast<int>(last); ++value) {
    if (name(static_cast<Enum>(value)) == text) return static_cast<Enum>(value);
  }
  fail("unknown value \"{}\"", text);
}

/// Bytes that are not UTF-8 become U+FFFD.
inline std::string dump(const Json& json, int indent = -1) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

/// Indented, ended by "\n", and all ASCII, so that no text in it can command a terminal.
inline std::string dump_for_terminal(const Json& json) {
  return json.dump(2, ' ', true, Json::error_handler_t::replace) + "\n";
}

/// An object with the fields of whichever alternative is held, and its `tag` as "type".
template <class... Alternatives>
Json to_tagged(const std::variant<Alternatives...>& variant) {
  return std::visit(
      []<class Held>(const Held& held) {
        Json json{{"type", Held::tag}};
        if constexpr (std::is_constructible_v<Json, Held>) json.update(Json(held));
        return json;
      },
      variant);
}

/// None if no alternative has the object's "type".
template <class Variant, size_t Index = 0>
std::optional<Variant> from_tagged(const Json& json) {
  if constexpr (Index == std::variant_size_v<Variant>) {
    return std::nullopt;
  } else {
    using Held = std::variant_alternative_t<Index, Variant>;
    if (json.at("type").get_ref<const std::string&>() != Held::tag) {
      return from_tagged<Variant, Index + 1>(json);
    }
    if constexpr (std::is_constructible_v<Json, Held>) {
      return json.get<Held>();
    } else {
      return Held{};
    }
  }
}

/// A message's field named `body` travels as the frame's raw bytes.
template <class Variant>
Frame to_frame(const Variant& message, int attempt) {
  Json head = to_tagged(message);
  head["attempt"] = attempt;
  Frame frame{.head = dump(head)};
  std::visit(
      [&](const auto& held) {
        if constexpr (requires { held.body; }) frame.body = held.body;
      },
      message);
  return frame;
}

template <class Variant>
Variant from_frame(Frame frame, int& attempt) {
  try {
    const Json head = Json::parse(frame.head);
    std::optional<Variant> message = from_tagged<Variant>(head);
    if (!message) fail("a control message has the unknown type {}", dump(head.at("type")));
    refuse_fractions(head.at("attempt"), "attempt");
    attempt = head.at("attempt").get<int>();
    std::visit(
        [&](auto& held) {
          if constexpr (requires { held.body; }) held.body = std::move(frame.body);
        },
        *message);
    return std::move(*message);
  } catch (const Json::exception& error) {
    fail("a control message is malformed: {}", json_fault(error));
  }
}

// Here, since a type that several files convert must be converted alike in all of them.
DROVER_JSON(ExitStatus, code, signal)
DROVER_JSON(EpochCosts, waiting_seconds, compute_seconds, all_reduce_seconds, remote_rows,
            cached_rows, network_bytes)
DROVER_JSON(CargoFile, name, size, hash)
DROVER_JSON(Score, epoch, metric, train, valid, test, all_valid, all_test, warning)
DROVER_JSON(FeatureColumn, name, width)
DROVER_JSON(FeatureScale, feature, mean, factor, has_gaps)
DROVER_JSON_ENUM(Objective, Objective::links)
DROVER_JSON(EdgeSplit, valid, test, seed)
DROVER_JSON(TaskSpec, objective, target, outputs, metric, distmult, negatives, shared_negatives,
            eval_negatives, edge_split)
DROVER_JSON_ENUM(Cause, Cause::device)
DROVER_JSON_ENUM(Role, Role::after)

}  // namespace drover
