#pragma once

// JSON for messages, from the fields that their structures have. Both ends are of one release, so
// no list of fields is kept. Stored formats have explicit lists; see base/json.hpp.

#include <boost/pfr.hpp>

#include <ranges>

#include "base/json.hpp"
#include "protocol/frame.hpp"

namespace drover::protocol {

template <class Value>
concept Optional = std::same_as<Value, std::optional<typename Value::value_type>>;
template <class Value>
concept Keyed = requires { typename Value::mapped_type; };
template <class Value>
concept Sequence = std::ranges::range<Value> && !std::same_as<Value, std::string>;

/// A message's field of this name travels as the frame's raw bytes.
inline constexpr std::string_view body_field = "body";

template <class Value>
[[gnu::noinline]] Json reflect(const Value& value) {
  if constexpr (std::is_enum_v<Value>) {
    return magic_enum::enum_integer(value);
  } else if constexpr (Optional<Value>) {
    return value ? reflect(*value) : Json();
  } else if constexpr (Keyed<Value>) {
    Json object = Json::object();
    for (const auto& [key, item] : value) object[key] = reflect(item);
    return object;
  } else if constexpr (Sequence<Value>) {
    Json array = Json::array();
    for (const auto& item : value) array.push_back(reflect(item));
    return array;
  } else if constexpr (std::is_aggregate_v<Value>) {
    Json object = Json::object();
    boost::pfr::for_each_field_with_name(value, [&](std::string_view name, const auto& field) {
      if (name != body_field) object[name] = reflect(field);
    });
    return object;
  } else {
    return value;
  }
}

/// The reverse of reflect(). A number that no enumerator has is read as the first, since a crashing
/// process may scribble on its progress page.
template <class Value>
[[gnu::noinline]] void read_reflected(const Json& json, Value& value) {
  if constexpr (std::is_enum_v<Value>) {
    std::underlying_type_t<Value> number{};
    read_reflected(json, number);
    value = magic_enum::enum_cast<Value>(number).value_or(magic_enum::enum_value<Value>(0));
  } else if constexpr (Optional<Value>) {
    typename Value::value_type held{};
    if (!json.is_null()) read_reflected(json, held);
    value = json.is_null() ? Value() : Value(std::move(held));
  } else if constexpr (Keyed<Value>) {
    value.clear();
    for (const auto& [key, item] : json.get_ref<const Json::object_t&>())
      read_reflected(item, value[key]);
  } else if constexpr (Sequence<Value> && std::is_aggregate_v<Value>) {
    for (size_t at = 0; at < value.size(); ++at) read_reflected(json.at(at), value[at]);
  } else if constexpr (Sequence<Value>) {
    value.clear();
    for (const Json& item : json.get_ref<const Json::array_t&>()) {
      typename Value::value_type element{};
      read_reflected(item, element);
      value.insert(value.end(), std::move(element));
    }
  } else if constexpr (std::is_aggregate_v<Value>) {
    boost::pfr::for_each_field_with_name(value, [&](std::string_view name, auto& field) {
      if (const auto found = json.find(name); found != json.end()) read_reflected(*found, field);
    });
  } else {
    read_value(json, "a number", value);
  }
}

template <class Variant>
Frame to_frame(const Variant& message, int attempt) {
  return std::visit(
      [&]<class Held>(const Held& held) {
        Json head = reflect(held);
        head["type"] = Held::tag;
        head["attempt"] = attempt;
        Frame frame{.head = dump(head)};
        if constexpr (requires { held.body; }) frame.body = held.body;
        return frame;
      },
      message);
}

template <class Variant>
Variant from_frame(Frame frame, int& attempt) {
  try {
    const Json head = Json::parse(frame.head);
    auto message = alternative_tagged<Variant>(head.at("type").get<std::string>());
    if (!message) fail("a control message has the unknown type {}", dump(head.at("type")));
    read_value(head.at("attempt"), "attempt", attempt);
    std::visit(
        [&](auto& held) {
          read_reflected(head, held);
          if constexpr (requires { held.body; }) held.body = std::move(frame.body);
        },
        *message);
    return std::move(*message);
  } catch (const Json::exception& error) {
    fail("a control message is malformed: {}", json_fault(error));
  }
}

}  // namespace drover::protocol
