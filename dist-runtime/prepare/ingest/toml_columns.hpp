// The keys of a TOML description that name a table's columns.
#pragma once

#include "base/document.hpp"
#include "dist-runtime/prepare/ingest/description.hpp"

namespace drover::prepare {

/// A column's name, or its number from 1.
std::string column_text(const Value& value);
ColumnName column_name(const Value& value);
/// A value, or those of an array.
std::span<const Value> one_or_more(const Value& value);

/// `types` are the node types that references may name.
ColumnRoles read_column_roles(const Value& section, std::span<const std::string> types,
                              bool labels_are_optional);
LabelOptions read_label_options(const Value& section);

}  // namespace drover::prepare
