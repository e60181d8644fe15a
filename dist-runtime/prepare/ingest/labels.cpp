#include "dist-runtime/prepare/ingest/labels.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "dist-runtime/prepare/ingest/classes.hpp"
#include "dist-runtime/prepare/ingest/node_columns.hpp"
#include "dist-runtime/prepare/ingest/readers.hpp"

namespace drover::prepare {
namespace {

void take_class(InputNodes& nodes, const Rows& rows, Classes& classes, uint32_t node) {
  if (node >= nodes.classes.size()) nodes.classes.resize(nodes.ids.size(), -1);
  const int32_t label = classes.take(rows);
  if (label < 0) return;
  const int32_t earlier = std::exchange(nodes.classes[node], label);
  if (earlier >= 0 && earlier != label) {
    rows.refuse(
        strf("node {} has the label {} already; for several labels a node, give a column "
             "of 0 and 1 for each, and --label-kind multi-label",
             in_quotes(text_of(nodes.ids.id(node))), classes.quoted(earlier)));
  }
}

void take_values(NodeTable& node_table, const Rows& rows, std::span<const float> row,
                 uint32_t node) {
  std::vector<float>& values = node_table.nodes.values;
  if (node * row.size() >= values.size()) {
    const uint64_t size = node_table.nodes.ids.size() * row.size();
    node_table.check_room((size - values.size()) * sizeof(float));
    values.resize(size, NAN);
  }
  for (size_t at = 0; at < row.size(); ++at) {
    if (std::isnan(row[at])) continue;
    const float earlier = std::exchange(values[node * row.size() + at], row[at]);
    if (!std::isnan(earlier) && earlier != row[at])
      rows.refuse("this node has other labels already");
  }
}

/// Gives the nodes their classes' final numbers, and returns each class's size.
std::vector<uint32_t> renumber_classes(InputNodes& nodes, const Classes& classes, uint64_t count) {
  std::vector<uint32_t> sizes(count);
  for (int32_t& label : nodes.classes) {
    label = classes.final_number(label);
    if (label >= 0) ++sizes[label];
  }
  return sizes;
}

}  // namespace

void LabelValues::Rounding::add(double exact) {
  least = std::min(least, exact);
  most = std::max(most, exact);
  worst = std::max(worst, std::abs(exact - static_cast<float>(exact)));
}

LabelValues::LabelValues(const LabelOptions& options, std::vector<size_t> columns)
    : options_(options),
      columns_(std::move(columns)),
      binary_(options.kind != LabelKind::value),
      roundings_(columns_.size()),
      values_(columns_.size()) {}

std::span<const float> LabelValues::read(const Rows& rows) {
  std::ranges::fill(values_, NAN);
  for (size_t at = 0; at < columns_.size(); ++at) {
    const Cell cell = rows.cell(columns_[at]);
    if (is_missing(cell) || options_.means_none(cell)) continue;
    const auto truth = binary_ ? boolean_in(cell) : std::nullopt;
    const auto value =
        truth ? static_cast<float>(*truth) : static_cast<float>(number_in(cell).value_or(NAN));
    if (binary_ ? value != 0 && value != 1 : !std::isfinite(value)) {
      rows.refuse(strf("the label {} in column {} is not {}", in_quotes(text_of(cell)),
                       rows.describe_column(columns_[at]),
                       binary_
                           ? "0 or 1; --label-kind value takes quantities"
                           : "a finite number; --missing-label names a text that stands for none"));
    }
    roundings_[at].add(number_in(cell).value_or(value));
    values_[at] = value;
  }
  return values_;
}

graph::LabelSet LabelValues::finish(const TableSource& table, const Rows& rows) const {
  if (const auto lost = std::ranges::find_if(roundings_, &Rounding::matters);
      lost != roundings_.end()) {
    fail(
        "{}: the labels in column {} go from {} to {}, which 32 bits cannot tell apart; subtract "
        "{:.0f} from them",
        table.name, rows.describe_column(columns_[lost - roundings_.begin()]), lost->least,
        lost->most, lost->least);
  }
  graph::LabelSet set{
      .name = "label", .kind = binary_ ? "multi-label" : "value", .classes = columns_.size()};
  if (rows.shape().names.empty()) return set;
  for (const size_t column : columns_) set.class_names.push_back(rows.shape().names[column]);
  if (std::set(set.class_names.begin(), set.class_names.end()).size() < columns_.size())
    set.class_names.clear();
  return set;
}

bool has_labels_by_position(const NodeTable& node_table) {
  if (!node_table.files.labels) return false;
  const auto rows = node_table.files.labels->open();
  // Otherwise the edges may be needed to tell which column has the ids.
  const bool plain =
      node_table.files.labels->by_position || rows->shape().is_array || rows->shape().width == 1;
  return plain || (node_table.settled() && rows->shape().width > 0 &&
                   !choose_id_column(node_table, *node_table.files.labels, *rows));
}

void read_labels(NodeTable& node_table) {
  if (!node_table.files.labels) return;
  const TableSource& table = *node_table.files.labels;
  const auto rows = table.open();
  if (rows->shape().width == 0) rows->refuse("the file has no rows");
  const std::optional<size_t> id = choose_id_column(node_table, table, *rows);
  if (!id && !has_labels_by_position(node_table))
    rows->refuse("no column is named as an id; say which has the ids, with --id-column");
  if (!id) node_table.settle({.count = count_rows(table), .origin = table.name});
  const std::vector<size_t> columns = choose_label_columns(node_table, table, *rows, id);
  const LabelOptions& options = node_table.files.label_options;
  const bool are_classes = options.are_classes(columns.size());

  Classes classes(table, columns[0], options, node_table.workspace,
                  [&](uint64_t bytes, uint32_t count) {
                    node_table.nodes.class_bytes += bytes;
                    node_table.check_room(0, counted(count, "class"));
                  });
  LabelValues values(options, columns);
  const uint32_t known = node_table.nodes.ids.size();
  std::string first_stranger;
  for (uint64_t row = 0; rows->next(); ++row) {
    const uint32_t node = id ? node_table.node(*rows, *id) : node_table.node_at(table, *rows, row);
    if (node == known && first_stranger.empty()) first_stranger = rows->where();
    if (are_classes) {
      take_class(node_table.nodes, *rows, classes, node);
    } else {
      take_values(node_table, *rows, values.read(*rows), node);
    }
  }
  if (node_table.nodes.ids.size() > known) {
    node_table.workspace.warn(
        strf("{}: node {} has a label and is in no edge; {} such are kept, isolated",
             first_stranger, in_quotes(text_of(node_table.nodes.ids.id(known))),
             format_count(node_table.nodes.ids.size() - known)));
  }

  graph::LabelSet set =
      are_classes ? classes.finish(node_table.nodes.ids.size()) : values.finish(table, *rows);
  const std::vector<uint32_t> sizes = renumber_classes(node_table.nodes, classes, set.classes);
  if (set.classes == 0 || (!are_classes && node_table.nodes.values.empty())) {
    node_table.nodes.classes.clear();
    return node_table.workspace.warn(strf("{} gives no node a label", table.name));
  }
  node_table.workspace.note(
      "labels",
      strf("{}{}: {}, and labels in {}", node_table.prefix(), table.name,
           id ? "ids in column " + rows->describe_column(*id) : "a row for each node, in order",
           describe_columns(*rows, columns)));
  if (are_classes)
    node_table.workspace.note("classes",
                              node_table.prefix() + describe_classes(set, sizes, "node"));
  node_table.nodes.type.labels.push_back(std::move(set));
}

}  // namespace drover::prepare
