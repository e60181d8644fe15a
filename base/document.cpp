#include "base/document.hpp"

// toml++ asserts things that bad input makes false, and under NDEBUG the compiler assumes them.
#undef NDEBUG
#define TOML_ASSERT(condition) static_cast<void>(0)
#include <toml++/toml.h>

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/overloaded.hpp"
#include "base/text.hpp"

namespace drover {
namespace {

std::string path_below(const Value& parent, std::string_view key) {
  return parent.path.empty() ? std::string(key) : strf("{}.{}", parent.path, key);
}

/// With no `file`, the node comes from --set.
void fill(Value& value, const toml::node& node, const std::string& file) {
  value.origin = file.empty() ? "--set" : strf("{}:{}", file, node.source().begin.line);
  if (const auto* table = node.as_table()) {
    value.held = Value::Table{};
    for (const auto& [key, child] : *table) {
      value.children.push_back({.key = std::string(key), .path = path_below(value, key)});
      fill(value.children.back(), child, file);
    }
  } else if (const auto* array = node.as_array()) {
    value.held = Value::Array{};
    for (const toml::node& child : *array) {
      value.children.push_back({.path = value.path});
      fill(value.children.back(), child, file);
    }
  } else if (const auto* text = node.as_string()) {
    value.held = text->get();
  } else if (const auto* integer = node.as_integer()) {
    value.held = integer->get();
  } else if (const auto* number = node.as_floating_point()) {
    value.held = number->get();
  } else if (const auto* boolean = node.as_boolean()) {
    value.held = boolean->get();
  }
}

void apply_override(Value& root, std::string_view assignment) {
  const size_t equals = assignment.find('=');
  const auto keys = split(trim(assignment.substr(0, equals)), '.');
  if (equals == std::string_view::npos || std::ranges::count(keys, "") > 0) {
    fail("--set takes key=value, as in train.epochs=10, not {}", in_quotes(assignment));
  }
  Value* value = &root;
  for (const std::string_view key : keys) {
    if (!value->is<Value::Table>()) fail("--set: {} has no keys below it", printable(value->path));
    auto child = std::ranges::find(value->children, key, &Value::key);
    if (child == value->children.end()) {
      child = value->children.insert(child, {.key = std::string(key),
                                             .path = path_below(*value, key),
                                             .origin = "--set",
                                             .held = Value::Table{}});
    }
    value = &*child;
  }
  const std::string typed(assignment.substr(equals + 1));
  *value = {
      .key = value->key, .path = value->path, .origin = "--set", .held = typed, .typed = typed};
  try {
    const toml::table parsed = toml::parse("value = " + typed);
    if (parsed.size() == 1) fill(*value, *parsed.get("value"), "");
  } catch (const toml::parse_error&) {
    return;  // Text needs no quotes on a command line.
  }
}

std::string describe(const Value& value) {
  return std::visit(Overloaded{
                        [](std::monostate) -> std::string { return "a date or time"; },
                        [](Value::Array) -> std::string { return "an array"; },
                        [](Value::Table) -> std::string { return "a table"; },
                        [](const std::string& text) { return in_quotes(text); },
                        [](double number) { return strf("{:#}", number); },
                        [](auto other) { return strf("{}", other); },
                    },
                    value.held);
}

std::string toml_key(const std::string& key) {
  const bool bare = std::ranges::all_of(
      key, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '-'; });
  return bare ? key : toml_string(key);
}

/// On one line, with its key if it has one.
std::string toml_entry(const Value& value) {
  std::vector<std::string> entries(value.children.size());
  std::ranges::transform(value.children, entries.begin(), toml_entry);
  std::string text = describe(value);
  if (value.is<Value::Table>()) text = strf("{{ {} }}", join(entries, ", "));
  if (value.is<Value::Array>()) text = strf("[{}]", join(entries, ", "));
  // What was typed for a variable or a name is text, whatever it looks like.
  const bool wordy = value.typed && value.children.empty() &&
                     (value.path.starts_with("env.") || value.path == "job.name");
  if (value.is<std::string>() || wordy) text = toml_string(value.text());
  return value.key.empty() ? text : strf("{} = {}", toml_key(value.key), text);
}

}  // namespace

const Value* Value::find(std::string_view name) const {
  const auto found = std::ranges::find(children, name, &Value::key);
  return found == children.end() ? nullptr : &*found;
}

void Value::refuse(std::string_view complaint) const {
  fail("{}: {} {}", origin, printable(path), complaint);
}

void Value::expected(std::string_view wanted) const {
  refuse(strf("must be {}, not {}", wanted, describe(*this)));
}

bool Value::boolean() const {
  if (!is<bool>()) expected("true or false");
  return std::get<bool>(held);
}

int64_t Value::integer(int64_t least, int64_t most) const {
  const auto* found = std::get_if<int64_t>(&held);
  if (found == nullptr || *found < least || *found > most) {
    expected(strf("a whole number from {} to {}", least, format_count(most)));
  }
  return *found;
}

double Value::number() const {
  if (is<int64_t>()) return static_cast<double>(std::get<int64_t>(held));
  if (!is<double>() || !std::isfinite(std::get<double>(held))) expected("a number");
  return std::get<double>(held);
}

std::string Value::text() const {
  if (!is<std::string>() && typed) return *typed;
  if (!is<std::string>()) expected("text in quotes");
  const auto& found = std::get<std::string>(held);
  if (found.find('\0') != std::string::npos) refuse("cannot hold a NUL character");
  return found;
}

size_t Value::choice(std::span<const std::string> words) const {
  const std::string word = is<std::string>() ? text() : "";
  const auto found = std::ranges::find(words, word);
  if (found != words.end()) return static_cast<size_t>(found - words.begin());
  const auto close = nearest(word, words);
  refuse(strf("must be one of \"{}\", not {}{}", join(words, "\", \""), describe(*this),
              close ? strf("; did you mean \"{}\"?", *close) : ""));
}

Timeout Value::timeout() const {
  if (is<std::string>() && text() == "off") return std::nullopt;
  const auto duration = is<std::string>() ? parse_duration(text()) : std::nullopt;
  if (!duration) expected(R"(a duration with its unit, as in "30s" or "2m", or "off")");
  return duration;
}

uint64_t Value::size() const {
  const auto bytes = is<std::string>() ? parse_size(text()) : std::nullopt;
  if (!bytes) expected(R"(a size with its unit, as in "512MiB")");
  return *bytes;
}

const std::vector<Value>& Value::array() const {
  if (!is<Array>()) expected("an array");
  return children;
}

const std::vector<Value>& Value::table() const {
  if (!is<Table>()) expected("a table");
  return children;
}

void Value::allow_only(std::span<const std::string> keys) const {
  for (const Value& child : table()) {
    if (std::ranges::count(keys, child.key) > 0) continue;
    const auto close = nearest(child.key, keys);
    fail("{}: unknown key {}; {}", child.origin, printable(child.path),
         close ? strf("did you mean {}?", path_below(*this, *close))
               : "the keys here are " + listed(keys, keys.size()));
  }
}

std::string toml_string(std::string_view text) {
  std::string spelled = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') spelled += '\\';
    spelled += static_cast<unsigned char>(c) < 0x20 || c == 0x7f ? strf("\\u{:04x}", c)
                                                                 : std::string(1, c);
  }
  return spelled + '"';
}

std::string to_toml(const Value& root) {
  std::vector<std::string> sections;
  for (const Value& section : root.children) {
    std::string& text = sections.emplace_back(strf("[{}]\n", toml_key(section.key)));
    for (const Value& entry : section.table()) text += toml_entry(entry) + "\n";
  }
  return join(sections, "\n");
}

Value parse_document(std::string_view text, const std::string& name,
                     std::span<const std::string> overrides) {
  Value root;
  try {
    fill(root, toml::parse(text), name);
  } catch (const toml::parse_error& error) {
    fail("{}:{}: {}", name, error.source().begin.line, printable(error.description()));
  }
  root.origin = name;
  for (const std::string& assignment : overrides) apply_override(root, assignment);
  return root;
}

}  // namespace drover
