#pragma once

// The kinds of value that the rows of settings.cpp are made of.

#include <algorithm>

#include "base/json.hpp"
#include "base/text.hpp"
#include "catalog/settings.hpp"

namespace drover::catalog {

template <class Held>
std::string setting_text(const Held& value) {
  if constexpr (std::is_same_v<Held, std::map<std::string, std::string>>) {
    std::vector<std::string> entries;
    entries.reserve(value.size());
    for (const auto& [key, item] : value) entries.push_back(strf("{} = {}", key, item));
    return strf("{{{}}}", join(entries, ", "));
  } else if constexpr (requires { value.has_value(); }) {
    return value ? setting_text(*value) : "";
  } else if constexpr (std::is_same_v<Held, Duration>) {
    return format_duration(value);
  } else if constexpr (std::is_same_v<Held, std::array<double, 3>>) {
    // The first share is what the others leave, and has their rounding errors.
    return strf("[{:g}, {}, {}]", value[0], value[1], value[2]);
  } else if constexpr (std::is_same_v<Held, std::vector<int>> ||
                       std::is_same_v<Held, std::vector<std::string>>) {
    std::vector<std::string> items(value.size());
    std::ranges::transform(value, items.begin(), setting_text<typename Held::value_type>);
    return strf("[{}]", join(items, ", "));
  } else {
    return strf("{}", value);
  }
}

template <class Held>
constexpr std::string_view setting_type() {
  if constexpr (requires(Held held) { held.has_value(); }) {
    return setting_type<typename Held::value_type>();
  } else if constexpr (std::is_same_v<Held, bool>) {
    return "boolean";
  } else if constexpr (std::is_arithmetic_v<Held>) {
    return std::is_integral_v<Held> ? "integer" : "number";
  } else if constexpr (std::is_same_v<Held, Duration>) {
    return "duration";
  } else if constexpr (std::is_same_v<Held, std::string>) {
    return "string";
  } else if constexpr (requires { typename Held::mapped_type; }) {
    return "table";
  } else {
    using Item = Held::value_type;
    if (std::is_integral_v<Item>) return "array of integers";
    return std::is_floating_point_v<Item> ? "array of numbers" : "array of strings";
  }
}

/// For a key that is written otherwise than it is held.
inline SettingField typed(std::string_view type, SettingField field) {
  field.type = type;
  return field;
}

/// A setting for the member at the end of `Path`. `read` converts the cluster file's value.
template <auto... Path, class Read>
SettingField field(const Read& read) {
  return {.read = [read](const Value& value,
                         TrainSpec& train) { (train.*....*Path) = std::invoke(read, value); },
          .text = [](const TrainSpec& train) { return setting_text((train.*....*Path)); },
          .to_json = [](const TrainSpec& train) { return Json((train.*....*Path)); },
          .from_json = [](const Json& json,
                          TrainSpec& train) { read_value(json, "a setting", (train.*....*Path)); },
          .type = setting_type<
              std::remove_reference_t<decltype((std::declval<TrainSpec&>().*....*Path))>>()};
}

/// A setting that takes one of `words`. An enumeration or a bool holds the word's index.
template <auto... Path>
SettingField choice(const std::vector<std::string>& words) {
  using Held = std::remove_reference_t<decltype((std::declval<TrainSpec&>().*....*Path))>;
  if constexpr (std::is_same_v<Held, std::string>) {
    SettingField made =
        field<Path...>([words](const Value& value) { return words.at(value.choice(words)); });
    made.choices = words;
    return made;
  } else {
    const auto read = [words](const Value& value, TrainSpec& train) {
      (train.*....*Path) = static_cast<Held>(value.choice(words));
    };
    const auto text = [words](const TrainSpec& train) {
      return words.at(static_cast<size_t>((train.*....*Path)));
    };
    return {
        .read = read,
        .text = text,
        .to_json = text,
        .from_json =
            [read](const Json& json, TrainSpec& train) {
              read({.path = "a setting", .origin = "model.json", .held = json.get<std::string>()},
                   train);
            },
        .choices = words};
  }
}

template <auto... Path>
SettingField whole(int64_t least, int64_t most) {
  return field<Path...>([=](const Value& value) { return value.integer(least, most); });
}

template <auto... Path>
SettingField flag() {
  return field<Path...>(&Value::boolean);
}

/// A number for which `fits` holds. `wanted` completes "must be".
template <auto... Path>
SettingField number(bool (*fits)(double), std::string_view wanted) {
  return field<Path...>([=](const Value& value) {
    if (!fits(value.number())) value.expected(wanted);
    return value.number();
  });
}

template <auto... Path>
SettingField positive() {
  return number<Path...>([](double value) { return value > 0; }, "above 0");
}

template <auto... Path>
SettingField non_negative() {
  return number<Path...>([](double value) { return value >= 0; }, "0 or more");
}

template <auto... Path>
SettingField rate() {
  return number<Path...>([](double value) { return value >= 0 && value < 1; },
                         "at least 0 and below 1");
}

}  // namespace drover::catalog
