#include "base/error.hpp"
#include "base/text.hpp"
#include "dist-runtime/ingest/columns.hpp"
#include "dist-runtime/ingest/readers.hpp"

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

void read_mask(Roll& roll, Rows& rows, Split split) {
  for (uint64_t row = 0; rows.next(); ++row) {
    const auto member = whole_number_in(rows.cell(0));
    if (member != 0 && member != 1) rows.refuse("a mask holds only 0 and 1");
    if (member == 1) add_to_split(roll.nodes, rows, roll.node_at(rows, row), split);
  }
}

void read_split(Roll& roll, const Source& table, Split split) {
  const auto rows = table.open();
  const TableShape& shape = rows->shape();
  if (shape.width == 0) return;
  if (shape.width > 1 && shape.names.empty() && table.columns.empty()) {
    rows->refuse(strf("it has {} columns, and a split is one column of ids; {}:1 takes the first",
                      shape.width, table.name));
  }
  if (table.by_position || (shape.is_bytes && shape.rows == roll.settled_count())) {
    return read_mask(roll, *rows, split);
  }
  if (shape.is_bytes && shape.rows > 255U) {
    rows->refuse(roll.settled() ? strf("the mask is not as long as there are nodes, {}",
                                       format_count(roll.settled_count()))
                                : "a mask needs features or labels with a row for each node");
  }
  const size_t column = table.columns.empty() ? find_id_column(roll, table, *rows)
                                              : find_columns(*rows, table.columns)[0];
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
