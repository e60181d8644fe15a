#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "dist-runtime/ingest/columns.hpp"
#include "dist-runtime/ingest/readers.hpp"
#include "dist-runtime/ingest/sources.hpp"

namespace drover {
namespace {

void add_to_split(InputNodes& nodes, const Rows& rows, uint32_t node, Split split) {
  const auto name_of_node = [&] { return in_quotes(text_of(nodes.ids.id(node))); };
  if (const auto earlier = std::exchange(nodes.splits[node], split)) {
    rows.refuse(
        strf("node {} is already in the {} split; mend the files, or draw a split with "
             "--split-ratios{}",
             name_of_node(), name(*earlier),
             earlier == split && rows.shape().is_array ? "; a mask's dtype is bool" : ""));
  }
  if (!nodes.type.labels.empty() && !nodes.has_label(node)) {
    rows.refuse(strf("node {} is in this split, but its label is -1 or missing", name_of_node()));
  }
}

void read_mask(Roll& roll, const Source& table, Rows& rows, Split split) {
  const size_t column = table.columns.empty() ? 0 : find_columns(rows, table.columns)[0];
  if (roll.settled()) roll.settle({.count = count_rows(table), .origin = table.name});
  for (uint64_t row = 0; rows.next(); ++row) {
    const auto member = whole_number_in(rows.cell(column));
    if (member != 0 && member != 1) rows.refuse("a mask holds only 0 and 1");
    if (member == 1) add_to_split(roll.nodes, rows, roll.node_at(table, rows, row), split);
  }
}

void read_split(Roll& roll, const Source& table, Split split) {
  const auto rows = table.open();
  const TableShape& shape = rows->shape();
  if (shape.width == 0) return;
  const auto says_who_is_in = [](const std::string& name) {
    return split_named(name) || contains(column_key(name), "split") ||
           contains(column_key(name), "mask");
  };
  if (shape.width > 1 && table.columns.empty() &&
      (shape.names.empty() || std::ranges::any_of(shape.names, says_who_is_in))) {
    rows->refuse(
        strf("it has {} columns, and a split is one: the ids of its nodes alone, or a mask; "
             "FILE:COLUMN names it",
             shape.width));
  }
  if (table.by_position || shape.is_boolean ||
      (shape.is_bytes && shape.rows == roll.settled_count())) {
    return read_mask(roll, table, *rows, split);
  }
  const size_t column = table.columns.empty() ? find_id_column(roll, table, *rows)
                                              : find_columns(*rows, table.columns)[0];
  if (shape.width > 1) {
    roll.workspace.note(std::string(name(split)), strf("{}: every id in column {}", table.name,
                                                       rows->describe_column(column)));
  }
  while (rows->next()) {
    const auto node = roll.nodes.ids.find(rows->cell(column));
    if (!node) {
      rows->refuse(
          strf("there is no node {}{}", roll.prefix(), in_quotes(text_of(rows->cell(column)))));
    }
    add_to_split(roll.nodes, *rows, *node, split);
  }
}

}  // namespace

void read_splits(Roll& roll) {
  for (const Split split : all_splits) {
    if (const auto& table = roll.files.splits.at(static_cast<size_t>(split))) {
      read_split(roll, *table, split);
    }
  }
}

}  // namespace drover
