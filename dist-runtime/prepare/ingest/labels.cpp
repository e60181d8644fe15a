#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"
#include "dist-runtime/prepare/ingest/classes.hpp"
#include "dist-runtime/prepare/ingest/node_columns.hpp"
#include "dist-runtime/prepare/ingest/readers.hpp"

namespace drover::prepare {
namespace {

/// What 32 bits make of one column's quantities.
struct Rounding {
  double least = INFINITY;
  double most = -INFINITY;
  double worst = 0;

  void add(double exact) {
    least = std::min(least, exact);
    most = std::max(most, exact);
    worst = std::max(worst, std::abs(exact - static_cast<float>(exact)));
  }
  bool matters() const { return most > least && worst > (most - least) / 200; }
};

void take_values(NodeTable& node_table, const Rows& rows, std::span<const size_t> columns,
                 bool binary, uint32_t node, std::span<Rounding> roundings) {
  std::vector<float>& values = node_table.nodes.values;
  if (node * columns.size() >= values.size()) {
    const uint64_t size = node_table.nodes.ids.size() * columns.size();
    node_table.check_room((size - values.size()) * sizeof(float));
    values.resize(size, NAN);
  }
  for (size_t at = 0; at < columns.size(); ++at) {
    const Cell cell = rows.cell(columns[at]);
    if (is_missing(cell) || node_table.is_missing_label(cell)) continue;
    const auto truth = binary ? boolean_in(cell) : std::nullopt;
    const auto value =
        truth ? static_cast<float>(*truth) : static_cast<float>(number_in(cell).value_or(NAN));
    if (binary ? value != 0 && value != 1 : !std::isfinite(value)) {
      rows.refuse(strf("the label {} in column {} is not {}", in_quotes(text_of(cell)),
                       rows.describe_column(columns[at]),
                       binary
                           ? "0 or 1; --label-kind value takes quantities"
                           : "a finite number; --missing-label names a text that stands for none"));
    }
    roundings[at].add(number_in(cell).value_or(value));
    const float earlier = std::exchange(values[node * columns.size() + at], value);
    if (!std::isnan(earlier) && earlier != value) rows.refuse("this node has other labels already");
  }
}

/// Describes labels that are quantities, or several to a node. The columns keep their names, if
/// those are distinct.
graph::LabelSet describe_values(const Rows& rows, std::span<const size_t> columns, LabelKind kind) {
  graph::LabelSet set{.name = "label",
                      .kind = label_kind_names.at(static_cast<size_t>(kind)),
                      .classes = columns.size()};
  if (rows.shape().names.empty()) return set;
  for (const size_t column : columns) set.class_names.push_back(rows.shape().names[column]);
  if (std::set(set.class_names.begin(), set.class_names.end()).size() < columns.size())
    set.class_names.clear();
  return set;
}

}  // namespace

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
  LabelKind kind = node_table.files.label_kind;
  const std::vector<size_t> columns = choose_label_columns(node_table, table, *rows, id);
  if (columns.size() > 1 && kind != LabelKind::value) kind = LabelKind::multi_label;
  const bool are_classes = kind == LabelKind::automatic || kind == LabelKind::name;

  Classes classes(node_table, table, columns[0]);
  const uint32_t known = node_table.nodes.ids.size();
  std::string first_stranger;
  std::vector<Rounding> roundings(columns.size());
  for (uint64_t row = 0; rows->next(); ++row) {
    const uint32_t node = id ? node_table.node(*rows, *id) : node_table.node_at(table, *rows, row);
    if (node == known && first_stranger.empty()) first_stranger = rows->where();
    if (are_classes) {
      classes.take(*rows, node);
    } else {
      take_values(node_table, *rows, columns, kind == LabelKind::multi_label, node, roundings);
    }
  }
  if (const auto lost = std::ranges::find_if(roundings, &Rounding::matters);
      lost != roundings.end()) {
    fail(
        "{}: the labels in column {} go from {} to {}, which 32 bits cannot tell apart; subtract "
        "{:.0f} from them",
        table.name, rows->describe_column(columns[lost - roundings.begin()]), lost->least,
        lost->most, lost->least);
  }
  if (node_table.nodes.ids.size() > known) {
    node_table.workspace.warn(
        strf("{}: node {} has a label and is in no edge; {} such are kept, isolated",
             first_stranger, in_quotes(text_of(node_table.nodes.ids.id(known))),
             format_count(node_table.nodes.ids.size() - known)));
  }

  graph::LabelSet set = are_classes ? classes.finish() : describe_values(*rows, columns, kind);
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
    node_table.workspace.note("classes", node_table.prefix() + classes.describe(set));
  node_table.nodes.type.labels.push_back(std::move(set));
}

}  // namespace drover::prepare
