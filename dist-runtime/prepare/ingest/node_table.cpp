#include "dist-runtime/prepare/ingest/node_table.hpp"

#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"

namespace drover::prepare {

NodeTable::NodeTable(InputGraph& graph, size_t type, const NodeFiles& described, bool zero_missing,
                     Workspace& place)
    : nodes(graph.nodes[type]),
      files(described),
      zero_missing_features(zero_missing),
      workspace(place),
      graph_(graph) {
  nodes.part_sizes = files.part_sizes;
  if (!files.ids) return;
  const auto rows = files.ids->open();
  if (rows->shape().width > 1) rows->refuse("it should be one column of ids");
  while (rows->next()) add_featured_node(*rows, 0);
  settled_by_ = files.ids->name;
  settled_count_ = nodes.ids.size();
}

std::string NodeTable::prefix() const {
  return graph_.nodes.size() > 1 ? nodes.type.name + ": " : "";
}

std::optional<uint32_t> NodeTable::referenced_node(const Rows& rows, size_t column) {
  Cell id = rows.cell(column);
  if (std::holds_alternative<std::monostate>(id)) return std::nullopt;
  if (const auto known = nodes.ids.find(id)) return known;
  // Only a table of the nodes can show that "NA" is not Namibia.
  const bool may_be_id = !settled() && id == Cell(std::string_view("NA"));
  if (is_missing(id) && !may_be_id) return std::nullopt;
  if (may_be_id) {
    workspace.warn(strf("{}: \"NA\" in column {} is taken for a node; leave it empty if it is none",
                        rows.where(), rows.describe_column(column)));
  }
  id = id_in(rows, column);
  // pandas writes a column of integers with gaps as floats.
  if (const auto whole = whole_number_in(id); whole && text_of(id).ends_with(".0")) id = *whole;
  const auto known = nodes.ids.find(id);
  return known ? *known : admit(rows, column, id);
}

void NodeTable::check_first_id(const std::string& edges) const {
  if (!nodes.ids.first() || files.first_id || files.count) return;
  fail(
      "{}{} names no node 0, so its ids may start from 1, and {} has no ids; add --first-id 1 if "
      "the first row there is node 1's, or --first-id 0",
      prefix(), edges, settled_by_);
}

void NodeTable::check_room(uint64_t more_bytes, std::string_view besides) const {
  if (graph_.node_count() > graph::max_nodes) {
    fail("a graph has at most {} nodes", format_count(graph::max_nodes));
  }
  const uint64_t bytes = graph_.least_memory() + more_bytes;
  if (bytes <= workspace.memory()) return;
  workspace.require_memory(bytes, strf("{}{}{}", counted(graph_.node_count(), "node"),
                                       besides.empty() ? "" : " and ", besides));
}

void NodeTable::number(const DeclaredCount& count) {
  try {
    if (count.count > graph::max_nodes) {
      fail("a graph has at most {} nodes, not {}", format_count(graph::max_nodes),
           format_count(count.count));
    }
    nodes.ids = IdTable(files.first_id.value_or(0), static_cast<uint32_t>(count.count));
    check_room();
  } catch (const Error& error) {
    throw error.within(count.origin);
  }
}

void NodeTable::settle(const DeclaredCount& count) {
  if (!settled()) {
    number(count);
    settled_by_ = count.origin;
    settled_count_ = nodes.ids.size();
  } else if (count.count != settled_count_) {
    fail("{} has {}, and {} has {}", count.origin, counted(count.count, "node"), settled_by_,
         format_count(settled_count_));
  }
}

void NodeTable::settle_by_features(std::string table) {
  settled_by_ = std::move(table);
  features_have_ids_ = true;
  settled_count_ = nodes.ids.size();
}

uint32_t NodeTable::node_at(const TableSource& table, const Rows& rows, uint64_t row) const {
  // A layout's own tables are in the order of its list of ids, and a user's in that of the ids.
  if (files.ids && table.by_position && row < nodes.ids.size()) return static_cast<uint32_t>(row);
  const Cell id = files.first_id.value_or(0) + static_cast<int64_t>(row);
  const auto node = nodes.ids.find(id);
  if (features_have_ids_ && !files.first_id && node != row) {
    rows.refuse(
        strf("it has no ids, and those of {} are not 0, 1, 2 and so on, in order; add a column of "
             "ids, or --first-id 0 if its own rows are those nodes, or --first-id 1",
             settled_by_));
  }
  if (!node && !settled())
    rows.refuse(
        strf("this row is node {}'s, which is in no edge; if ids start from 1, add --first-id 1",
             text_of(id)));
  if (!node) refuse_unknown_node(rows, id);
  return *node;
}

Cell NodeTable::id_in(const Rows& rows, size_t column) const {
  const Cell id = rows.cell(column);
  const auto* text = std::get_if<std::string_view>(&id);
  const auto refuse = [&](std::string_view fault) {
    rows.refuse(strf("the node id in column {} {}", rows.describe_column(column), fault));
  };
  if (text == nullptr && is_missing(id)) refuse("is missing");
  if (text == nullptr && !whole_number_in(id)) {
    refuse(
        strf("is {}, and not a whole number; --columns or --id-column names another", text_of(id)));
  }
  if (text == nullptr) return id;
  if (text->size() > max_id_bytes) refuse("is longer than " + format_size(max_id_bytes));
  if (is_spreadsheet_error(*text)) refuse(strf("is a spreadsheet's error, {}", in_quotes(*text)));
  if (text->find_first_of("\r\n") != std::string_view::npos) {
    refuse("has a line break in it; is a quote left open?");
  }
  return id;
}

uint32_t NodeTable::add(const Rows& rows, const Cell& id) {
  const uint64_t bytes = nodes.ids.bytes();
  const uint32_t node = nodes.ids.add(id);
  if (first_text_.empty() && nodes.ids.texts() > 0) {
    first_text_ = strf("{}: the id {}", rows.where(), in_quotes(text_of(id)));
  }
  if (nodes.ids.bytes() != bytes || node % 65536 == 65535 || node == graph::max_nodes) check_room();
  return node;
}

void NodeTable::add_featured_node(const Rows& rows, size_t column) {
  const Cell id = id_in(rows, column);
  const bool quantity = files.id_columns.empty() && !files.ids && number_in(id) &&
                        text_of(id).find_first_of(".+") != std::string::npos;
  if (quantity || nodes.ids.find(id)) {
    rows.refuse(
        strf("node {} {}; say which column has the ids, with --id-column {} or another, or "
             "--id-column none if the rows are the nodes in order",
             in_quotes(text_of(id)),
             quantity ? "looks more like a feature" : "has had a row already", column + 1));
  }
  add(rows, id);
}

void NodeTable::refuse_unknown_node(const Rows& rows, const Cell& id) const {
  const auto first = nodes.ids.first();
  const std::string range =
      first ? strf(", with ids from {} to {}", *first, *first + settled_count_ - 1) : "";
  const std::string node = prefix() + in_quotes(text_of(id));
  const bool off_by_one = first == 0 && consecutive_id(id) == settled_count_;
  const char* advice = off_by_one ? "; if ids start from 1, add --first-id 1" : "";
  if (files.count || files.features.empty()) {
    rows.refuse(strf("there is no node {}: {} has {}{}{}", node, settled_by_,
                     counted(settled_count_, "node"), range, advice));
  }
  if (off_by_one && !files.first_id) {
    rows.refuse(strf("node {} has no features: {} has {}{}{}", node, settled_by_,
                     counted(settled_count_, "row"), range, advice));
  }
  const bool curable = !first || consecutive_id(id) >= *first;
  rows.refuse(strf("node {} has no features: {} has {}{}; {}", node, settled_by_,
                   counted(settled_count_, "row"), range,
                   curable ? "--missing-features zero gives such nodes zeros"
                           : "for other ids, give a table with the ids in its first column"));
}

void NodeTable::refuse_dangling_key(const Rows& rows, size_t column) const {
  rows.refuse(
      strf("column {} names the {} {}, which is not in {}; add it there, or mend this row, "
           "or add --missing-features zero to keep such nodes without features",
           rows.describe_column(column), nodes.type.name, in_quotes(text_of(rows.cell(column))),
           settled_by_));
}

uint32_t NodeTable::admit(const Rows& rows, size_t column, const Cell& id) {
  if (!settled()) return add(rows, id);
  if (files.table && !zero_missing_features) refuse_dangling_key(rows, column);
  if (!zero_missing_features || files.count || (files.features.empty() && !files.table))
    refuse_unknown_node(rows, id);
  const auto first = nodes.ids.first();
  if (!first) return add(rows, id);
  const auto integer = consecutive_id(id);
  if (!integer || *integer < *first) refuse_unknown_node(rows, id);
  number({.count = static_cast<uint64_t>(*integer - *first) + 1, .origin = rows.where()});
  return nodes.ids.size() - 1;
}

void NodeTable::close() {
  const uint32_t count = nodes.ids.size();
  if (files.roles.time) nodes.times.resize(count, graph::timeless);
  check_room();
  if (!nodes.classes.empty()) nodes.classes.resize(count, -1);
  if (!nodes.values.empty()) nodes.values.resize(count * nodes.type.labels.at(0).classes, NAN);
  nodes.splits.resize(count);
  nodes.type.ids = nodes.ids.texts() > 0 ? "string" : "integer";
  if (settled() && count > settled_count_) {
    workspace.note("features", strf("{}zeros for {} that {} lacks", prefix(),
                                    counted(count - settled_count_, "node"), settled_by_));
  }
  if (nodes.ids.texts() > 0) warn_of_odd_ids();
}

void NodeTable::warn_of_odd_ids() const {
  const uint32_t count = nodes.ids.size();
  for (uint32_t node = 0; node < count; ++node) {
    const Cell id = nodes.ids.id(node);
    const auto number = std::holds_alternative<int64_t>(id) ? std::nullopt : whole_number_in(id);
    if (!number || nodes.ids.find(*number).value_or(node) == node) continue;
    return workspace.warn(
        strf("{}{} and {} are different nodes, since ids are kept as they are written", prefix(),
             in_quotes(text_of(id)), *number));
  }
  if (nodes.ids.texts() <= std::max(count / 100, 2U) && count >= 10) {
    workspace.warn(
        strf("{} is a node of its own, although nearly all ids are plain integers", first_text_));
  }
}

}  // namespace drover::prepare
