#include "dist-runtime/prepare/ingest/toml_columns.hpp"

#include <algorithm>

#include "base/format.hpp"
#include "base/text.hpp"
#include "dist-runtime/prepare/encode/table_encoder.hpp"
#include "dist-runtime/prepare/ingest/date_column.hpp"

namespace drover::prepare {
namespace {

std::string date_format(const Value& value) {
  std::string format = value.text();
  if (std::ranges::count(unix_formats, format) > 0) return format;
  if (!contains(format, "%")) {
    value.expected(strf("a format of strptime, such as \"%d/%m/%Y %H:%M\", or one of {}",
                        listed(unix_formats)));
  }
  if (contains(format, "%Z") || contains(format, "%s"))
    value.refuse("cannot have %Z or %s; %z reads a zone such as +0100, and \"unix_s\" seconds");
  return format;
}

}  // namespace

std::string column_text(const Value& value) {
  return value.is<int64_t>() ? std::to_string(value.integer(1, max_columns)) : value.text();
}

ColumnName column_name(const Value& value) {
  return {.name = column_text(value), .origin = value.origin};
}

std::span<const Value> one_or_more(const Value& value) {
  if (!value.is<Value::Array>()) return {&value, 1};
  if (value.array().empty()) value.refuse("cannot be empty");
  return value.array();
}

ColumnRoles read_column_roles(const Value& section, std::span<const std::string> types,
                              bool labels_are_optional) {
  ColumnRoles found{.labels_are_optional = labels_are_optional};
  if (const Value* time = section.find("time")) found.time = column_name(*time);
  if (const Value* weight = section.find("weight")) found.weight = column_name(*weight);
  if (const Value* labels = section.find("labels"))
    std::ranges::transform(one_or_more(*labels), std::back_inserter(found.labels), column_name);
  if (const Value* features = section.find("features")) {
    if (!features->is<Value::Table>())
      features->expected(R"(the kinds of the file's columns, as in { age = "number" })");
    const std::vector<std::string> kinds = encoder_kinds();
    for (const Value& each : features->table())
      found.features.push_back(
          {.column = {each.key, each.origin}, .kind = kinds[each.choice(kinds)]});
  }
  if (const Value* references = section.find("references")) {
    for (const Value& each : references->table())
      found.references.push_back(
          {.column = {each.key, each.origin}, .target = types[each.choice(types)]});
  }
  const Value* format = section.find("date_format");
  if (format == nullptr) return found;
  if (!format->is<Value::Table>()) found.date_formats[""] = date_format(*format);
  const std::vector<ColumnName> named = found.all();
  for (const Value& each : format->children) {
    if (std::ranges::count(named, each.key, &ColumnName::name) == 0)
      each.refuse("is neither the time nor among the features");
    found.date_formats[each.key] = date_format(each);
  }
  return found;
}

LabelOptions read_label_options(const Value& section) {
  LabelOptions found;
  if (const Value* kind = section.find("label_kind"))
    found.kind = static_cast<LabelKind>(kind->choice(label_kind_names));
  if (const Value* text = section.find("missing_label")) found.missing = {text->text()};
  return found;
}

}  // namespace drover::prepare
